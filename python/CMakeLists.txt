# The `openatc` package: in build/python for development, or in a wheel through `pip install .`.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(nanobind CONFIG REQUIRED)
set(OPENATC_PYTHON_INCLUDE_DIRS ${Python_INCLUDE_DIRS} "${nanobind_DIR}/../include" PARENT_SCOPE)

set(package_dir "${PROJECT_BINARY_DIR}/python/openatc")
file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources} $<TARGET_OBJECTS:llvm_bad_alloc>)
target_compile_options(_core PRIVATE -O1)
target_compile_options(nanobind-static PRIVATE -O1 -DNDEBUG)
target_link_libraries(_core PRIVATE project_options openatc_compiler openatc common_dependencies)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package_dir}")
# The module uses the libraries' internals, so LD_LIBRARY_PATH must not give it those of another build.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)
# With those of the two libraries, it is part of the compile cache's key.
target_link_options(_core PRIVATE LINKER:--build-id)

# Stand-ins for other toolchains' packages. They are on no search path: see openatc/vendors.py.
install(DIRECTORY vendors DESTINATION share/openatc PATTERN __pycache__ EXCLUDE)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/openatc")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/vendors" "${PROJECT_BINARY_DIR}/share/openatc/vendors"
     SYMBOLIC)

if(SKBUILD)
  # The package's folder is the prefix.
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS _core LIBRARY DESTINATION .)
  install(FILES _openatc_commands.py DESTINATION "${SKBUILD_PLATLIB_DIR}")
  return()
endif()

set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib")
install(TARGETS _core LIBRARY DESTINATION python/openatc)
install(DIRECTORY openatc DESTINATION python PATTERN __pycache__ EXCLUDE)

# Links, so that an edit needs no build.
set(patterns openatc/*.py openatc/*.pyi openatc/py.typed)
list(TRANSFORM patterns PREPEND "${CMAKE_CURRENT_BINARY_DIR}/" OUTPUT_VARIABLE link_patterns)
file(GLOB_RECURSE links ${link_patterns})
foreach(link IN LISTS links)
  if(NOT EXISTS "${link}")
    file(REMOVE "${link}")
  endif()
endforeach()
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns})
foreach(file IN LISTS files)
  set(link "${CMAKE_CURRENT_BINARY_DIR}/${file}")
  cmake_path(GET link PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${link}" SYMBOLIC)
endforeach()
