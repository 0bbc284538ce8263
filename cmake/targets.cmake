# The three kinds of target. Sources are found by folder, so a new file needs no edit here.

add_custom_target(generated_sources)

# Compiles the .proto files under FOLDER into TARGET.
function(openatc_add_protos target folder)
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${folder}/*.proto")
  foreach(proto IN LISTS protos)
    string(REGEX REPLACE "\\.proto$" ".pb" stem "${OPENATC_GENERATED_DIR}/${proto}")
    add_custom_command(
      OUTPUT "${stem}.cc" "${stem}.h"
      COMMAND protobuf::protoc "--cpp_out=${OPENATC_GENERATED_DIR}" "${proto}"
      DEPENDS "${proto}"
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
      VERBATIM)
    set_source_files_properties("${stem}.cc" PROPERTIES COMPILE_OPTIONS -w)
    list(APPEND generated "${stem}.cc")
  endforeach()
  if(generated)
    target_sources(${target} PRIVATE ${generated})
    add_custom_target(${target}_protos DEPENDS ${generated})
    add_dependencies(${target} ${target}_protos)
    add_dependencies(generated_sources ${target}_protos)
  endif()
endfunction()

file(MAKE_DIRECTORY "${OPENATC_GENERATED_DIR}")
file(CONFIGURE OUTPUT "${OPENATC_GENERATED_DIR}/empty.cc" CONTENT "")

# The object library NAME_objects, where NAME is the last part of FOLDER.
function(openatc_folder folder)
  cmake_parse_arguments(arg "" EXCLUDE OPTIONS ${ARGN})
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cc")
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  if(NOT sources)
    set(sources "${OPENATC_GENERATED_DIR}/empty.cc")
  endif()
  add_library(${name}_objects OBJECT ${sources})
  openatc_add_protos(${name}_objects ${folder})
  if(OPENATC_SANITIZE)
    openatc_sanitized_options(${folder} arg_OPTIONS)
  endif()
  # Fused multiply-add changes rounding, so a folder has to ask for it.
  target_compile_options(${name}_objects PRIVATE -ffp-contract=off ${arg_OPTIONS})
  target_link_libraries(${name}_objects PRIVATE project_options common_dependencies)
endfunction()

# For everything that links LLVM's containers.
add_library(llvm_bad_alloc OBJECT base/llvm_bad_alloc.cc)
target_link_libraries(llvm_bad_alloc PRIVATE project_options common_dependencies)

# A shared library of whole folders, which exports what cmake/exports.map lists.
function(openatc_library name)
  cmake_parse_arguments(arg "" "" FOLDERS ${ARGN})
  list(TRANSFORM arg_FOLDERS REPLACE "(.+)" "$<TARGET_OBJECTS:\\1_objects>")
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  add_library(${name} SHARED ${arg_FOLDERS} $<TARGET_OBJECTS:llvm_bad_alloc>)
  target_link_options(${name} PRIVATE
    "LINKER:--version-script=${exports}" LINKER:-Bsymbolic-functions LINKER:--no-undefined
    LINKER:--build-id)
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CXX LINK_DEPENDS "${exports}" INSTALL_RPATH "$ORIGIN")
  set_property(GLOBAL APPEND PROPERTY OPENATC_LIBRARIES ${name})
endfunction()

add_library(program_log OBJECT base/program_log.cc)
target_link_libraries(program_log PRIVATE project_options common_dependencies)

# A program from FOLDER and any further sources. It loads only the libraries that it calls.
function(openatc_program name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cc" ${ARGN})
  if(NOT sources)
    return()
  endif()
  add_executable(${name} ${sources} $<TARGET_OBJECTS:llvm_bad_alloc>)
  openatc_add_protos(${name} ${folder})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE
    project_options program_log $<TARGET_NAME_IF_EXISTS:openatc_compiler> openatc
    runtime_dependencies)
  set_property(GLOBAL APPEND PROPERTY OPENATC_PROGRAMS ${name})
endfunction()
