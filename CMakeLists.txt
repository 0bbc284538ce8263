cmake_minimum_required(VERSION 3.25)
project(OpenATC VERSION 0.1.0 DESCRIPTION "Offline compiler and runtime for ONNX models" LANGUAGES CXX)

option(OPENATC_DEVELOPER "Treat warnings as errors, and define the tests" OFF)
option(OPENATC_COMPILER "Build everything, not only libopenatc.so and omtool" ON)
option(OPENATC_PYTHON "Build the Python package" ON)

include(cmake/toolchain.cmake)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
include(cmake/python_worker.cmake)
include(cmake/view_page.cmake)
include(cmake/scaffold_templates.cmake)

# Code that runs during inference is optimised harder than code that runs once.
openatc_folder(base OPTIONS -O2 EXCLUDE "/(llvm_bad_alloc|program_log)\\.cc$")
openatc_folder(graph OPTIONS -O2)
openatc_folder(kernels OPTIONS -O3 -ffp-contract=fast)
openatc_folder(device OPTIONS -O1)
openatc_folder(register OPTIONS -O1)
openatc_folder(plugin OPTIONS -O1)
openatc_folder(opp OPTIONS -O2)
openatc_folder(io OPTIONS -O1)
openatc_folder(feeds OPTIONS -O1)
openatc_folder(om OPTIONS -O1)
openatc_folder(runtime OPTIONS -O2)
openatc_folder(compat OPTIONS -O1 EXCLUDE "/compat/acl/dvpp/")

openatc_library(openatc FOLDERS base graph kernels device register plugin opp io om runtime compat)
target_link_libraries(openatc PRIVATE runtime_dependencies)
# A thread frees its spare stack as it ends, which may be after a dlclose.
target_link_options(openatc PRIVATE LINKER:-z,nodelete)
# See runtime/static_guards.cc.
set(static_guard_options
  LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)
target_link_options(openatc PRIVATE ${static_guard_options})

openatc_program(omtool tools/omtool)
# It runs without the compiler's library, and the runtime's should not load what only this needs.
target_link_libraries(omtool PRIVATE feeds_objects "${MINIZIP_LIBRARY}")
# Once for all, and unoptimised, since CLI11 is slow to compile.
file(GLOB cli_sources CONFIGURE_DEPENDS tools/cli/*.cc)
add_library(cli_objects OBJECT ${cli_sources})
target_link_libraries(cli_objects PRIVATE project_options common_dependencies)
target_link_libraries(omtool PRIVATE cli_objects)

if(NOT OPENATC_COMPILER)
  if(OPENATC_DEVELOPER)
    add_subdirectory(tests/aarch64)
  endif()
  return()
endif()

openatc_folder(parser OPTIONS -O1)
openatc_folder(passes OPTIONS -O1)
openatc_folder(atc OPTIONS -O1 EXCLUDE "/atc/(main\\.cc|cli/.*)$")
openatc_library(openatc_compiler FOLDERS feeds parser passes atc)
target_link_libraries(openatc_compiler PRIVATE openatc compiler_dependencies)

include(cmake/dvpp.cmake)

openatc_program(atc atc/cli atc/main.cc)
openatc_program(opptool tools/opptool tools/omtool/inputs.cc)
openatc_program(hb_mapper tools/hb_mapper)
target_link_libraries(opptool PRIVATE cli_objects)
target_link_libraries(hb_mapper PRIVATE cli_objects)

if(OPENATC_PYTHON)
  add_subdirectory(python)
endif()
if(OPENATC_DEVELOPER AND NOT SKBUILD)
  add_subdirectory(tests)
  include(cmake/lint.cmake)
endif()
include(cmake/install.cmake)
