# find_package(OpenATC) defines OpenATC::openatc, for plugins and applications, and
# OpenATC::compiler, for programs that also compile models.
if(TARGET OpenATC::openatc)
  return()
endif()
get_filename_component(OpenATC_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(OpenATC::openatc SHARED IMPORTED)
set_target_properties(OpenATC::openatc PROPERTIES
  IMPORTED_LOCATION "${OpenATC_PREFIX}/lib/libopenatc.so"
  IMPORTED_SONAME libopenatc.so
  INTERFACE_INCLUDE_DIRECTORIES
    "${OpenATC_PREFIX}/include;${OpenATC_PREFIX}/include/ops;${OpenATC_PREFIX}/include/aicpu")
# Without it, a plugin with the class names of another is loaded as a copy, which debuggers miss.
set_property(TARGET OpenATC::openatc PROPERTY INTERFACE_COMPILE_OPTIONS
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>"
  "$<$<AND:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,$<CXX_COMPILER_ID:GNU>>:-Xcompiler=-fno-gnu-unique>")

add_library(OpenATC::compiler SHARED IMPORTED)
set_target_properties(OpenATC::compiler PROPERTIES
  IMPORTED_LOCATION "${OpenATC_PREFIX}/lib/libopenatc_compiler.so"
  IMPORTED_SONAME libopenatc_compiler.so
  INTERFACE_LINK_LIBRARIES OpenATC::openatc)
