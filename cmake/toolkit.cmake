# The folders and library names under which CANN's build files look for things. All are relative
# links to include/ and lib/, so a program records the name libopenatc.so and loads one copy.
set(runtime_names openatc ascendcl acl_op_compiler acl_dvpp acl_rtc graph graph_base register exe_graph)
set(compiler_names openatc_compiler ge_compiler fmk_parser fmk_onnx_parser)
set(components runtime compiler acllib fwkacllib)
set(aicpu opp/built-in/op_impl/aicpu/aicpu_kernel)

# Both paths are relative to the prefix.
function(openatc_link path target)
  get_filename_component(folder "${PROJECT_BINARY_DIR}/${path}" DIRECTORY)
  file(RELATIVE_PATH relative "${folder}" "${PROJECT_BINARY_DIR}/${target}")
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${relative}" "${PROJECT_BINARY_DIR}/${path}" SYMBOLIC)
endfunction()

foreach(folder lib64 lib64/stub)
  foreach(name IN LISTS runtime_names)
    openatc_link(${folder}/lib${name}.so lib/libopenatc.so)
  endforeach()
  foreach(name IN LISTS compiler_names)
    openatc_link(${folder}/lib${name}.so lib/libopenatc_compiler.so)
  endforeach()
endforeach()
foreach(component IN LISTS components)
  foreach(part bin include lib64)
    openatc_link(${component}/${part} ${part})
  endforeach()
endforeach()
openatc_link(opp/built-in/op_proto/inc include/ops)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/opp/vendors")

openatc_link(${aicpu}/inc include/aicpu)
# An AI CPU kernel links two archives whole. One is empty, and the other is the shared library:
# linkers go by a file's contents.
file(CONFIGURE OUTPUT ${aicpu}/lib/Ascend/libascend_protobuf.a CONTENT "!<arch>\n")
openatc_link(${aicpu}/lib/Ascend/libcpu_kernels_context.a lib/libopenatc.so)
# Its cross compiler is the host's.
foreach(compiler gcc g++)
  configure_file(cmake/package/host_compiler.sh.in
                 toolkit/toolchain/hcc/bin/aarch64-target-linux-gnu-${compiler} @ONLY)
endforeach()

foreach(folder IN LISTS components ITEMS lib64 opp toolkit)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/${folder}" DESTINATION . USE_SOURCE_PERMISSIONS)
endforeach()
