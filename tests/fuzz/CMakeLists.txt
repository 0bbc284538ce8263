# The fuzzer links only in the build with AddressSanitizer. Every other build compiles its sources.
file(GLOB fuzzer_sources CONFIGURE_DEPENDS *.cc)
list(FILTER fuzzer_sources EXCLUDE REGEX "_test\\.cc$")
add_library(fuzzer_objects OBJECT EXCLUDE_FROM_ALL ${fuzzer_sources})
target_compile_options(fuzzer_objects PRIVATE -O1)
target_link_libraries(fuzzer_objects PUBLIC project_options compiler_dependencies)
add_dependencies(tests fuzzer_objects)

if(OPENATC_SANITIZE STREQUAL "address")
  set(protos io/onnx_data.proto om/schema.proto parser/caffe/caffemodel.proto)
  list(TRANSFORM protos PREPEND "${PROJECT_SOURCE_DIR}/")
  set(schemas "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/schemas.pb")
  add_custom_target(fuzzer_schemas VERBATIM
    COMMAND protobuf::protoc "-I${PROJECT_SOURCE_DIR}" "-o${schemas}" ${protos})
  # The library does not export its reader of spec strings.
  add_executable(fuzzer EXCLUDE_FROM_ALL
    "$<FILTER:$<TARGET_OBJECTS:compat_objects>,INCLUDE,/op_spec\\.>")
  add_dependencies(fuzzer fuzzer_schemas)
  # -fsanitize=fuzzer would put libstdc++ ahead of ASan's runtime, which must be loaded first.
  target_link_libraries(fuzzer PRIVATE fuzzer_objects openatc_compiler openatc
    "$<LINK_LIBRARY:WHOLE_ARCHIVE,${runtime_folder}/libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a>")
  # The libraries call libFuzzer's counters, which therefore cannot be hidden.
  get_target_property(options fuzzer LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "exclude-libs")
  set_target_properties(fuzzer PROPERTIES LINK_OPTIONS "${options}")
endif()
