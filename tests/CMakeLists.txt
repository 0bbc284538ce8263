# One googletest program for each folder that has *_test.cc files. The target `tests` builds all.
pkg_check_modules(GOOGLETEST REQUIRED IMPORTED_TARGET gtest_main gmock)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(test_options INTERFACE)
target_compile_options(test_options INTERFACE -O0 -ffp-contract=off)
target_link_libraries(test_options INTERFACE project_options PkgConfig::GOOGLETEST)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC EXCLUDE_FROM_ALL ${support_sources} "${OPENATC_GENERATED_DIR}/empty.cc")
target_link_libraries(test_support PUBLIC test_options common_dependencies)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cc)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)

add_custom_target(tests)
foreach(folder IN LISTS folders)
  set(sources ${test_sources})
  list(FILTER sources INCLUDE REGEX "^${folder}/")
  add_executable(${folder}_test EXCLUDE_FROM_ALL ${sources})
  add_dependencies(tests ${folder}_test)
  # The lower a folder is, the less its tests wait for.
  if(folder STREQUAL "base")
    set(product base_objects)
  elseif(folder STREQUAL "kernels")
    set(product base_objects kernels_objects)
  elseif(folder STREQUAL "graph")
    set(product base_objects graph_objects)
  elseif(folder STREQUAL "om")
    set(product base_objects graph_objects om_objects runtime_dependencies)
  else()
    set(product openatc_compiler openatc compiler_dependencies)
  endif()
  target_link_libraries(${folder}_test PRIVATE test_support ${product})
endforeach()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(kernels_test PRIVATE kernels/amx_emulator.cc)
  set_source_files_properties(kernels/amx_emulator.cc PROPERTIES COMPILE_OPTIONS -O3)
  target_link_options(kernels_test PRIVATE LINKER:--wrap=syscall,--wrap=_ZN7openatc7ThisCpuEv)
endif()

# The runtime's tests call the whole product, and CI has no time to compile all of it twice. So
# quick_runtime_test has ASan in these folders, and takes the others from the plain build.
set(checked base_objects graph_objects kernels_objects om_objects runtime_objects)
if(NOT OPENATC_SANITIZE)
  get_property(others DIRECTORY "${PROJECT_SOURCE_DIR}" PROPERTY BUILDSYSTEM_TARGETS)
  list(FILTER others INCLUDE REGEX "_objects$")
  list(REMOVE_ITEM others ${checked})
  list(TRANSFORM others REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
  add_library(unchecked_folders STATIC EXCLUDE_FROM_ALL ${others})
  set_target_properties(unchecked_folders PROPERTIES LINKER_LANGUAGE CXX)
elseif(OPENATC_SANITIZE STREQUAL "address")
  get_target_property(sources runtime_test SOURCES)
  add_executable(quick_runtime_test EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(quick_runtime_test PRIVATE test_support ${checked} llvm_bad_alloc
    "$<LINK_LIBRARY:WHOLE_ARCHIVE,${PROJECT_BINARY_DIR}/../tests/libunchecked_folders.a>"
    runtime_dependencies compiler_dependencies)
  target_link_options(quick_runtime_test PRIVATE ${static_guard_options})
endif()

add_subdirectory(aarch64)
add_subdirectory(fuzz)
if(OPENATC_SANITIZE)
  set_source_files_properties(runtime/allocation_test.cc runtime/small_stack_test.cc
    faults/out_of_memory_test.cc PROPERTIES COMPILE_DEFINITIONS IS_SANITIZED)
  add_subdirectory(sanitizers)
endif()

# What tests/load/test_load.py runs. Like an application, it sees only the public interface.
add_executable(many_calls load/many_calls.cc)
target_compile_definitions(many_calls PRIVATE $<$<BOOL:${OPENATC_SANITIZE}>:IS_SANITIZED>)
add_executable(forks load/forks.cc)
add_library(rendezvous MODULE load/rendezvous.cc)
foreach(target many_calls forks rendezvous)
  target_link_libraries(${target} PRIVATE project_options openatc)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()

add_executable(list_stored_operators compatibility/list_stored_operators.cc)
target_link_libraries(list_stored_operators PRIVATE project_options openatc runtime_dependencies)
