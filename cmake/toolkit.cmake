# The folders and library names under which CANN's build files look for things. All are relative
# links to include/ and lib/, so a program records the name libopenatc.so and loads one copy.
set(runtime_names
  openatc ascendcl ascend_hal acl_op_compiler acl_cblas acl_rtc graph graph_base register exe_graph)
set(compiler_names openatc_compiler ge_compiler ge_runner fmk_parser fmk_onnx_parser)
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
  openatc_link(${folder}/libacl_dvpp.so lib/libacl_dvpp.so)
  foreach(name IN LISTS compiler_names)
    openatc_link(${folder}/lib${name}.so lib/libopenatc_compiler.so)
  endforeach()
endforeach()
# Projects climb out of a component's include/ with "..", so that is a real folder of links. Where
# an older build or install has a link instead, the new links would land among the headers.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" include/[a-z]*)
foreach(component IN LISTS components)
  if(IS_SYMLINK "${PROJECT_BINARY_DIR}/${component}/include")
    file(REMOVE "${PROJECT_BINARY_DIR}/${component}/include")
  endif()
  install(CODE "set(old \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${component}/include\")
                if(IS_SYMLINK \"\${old}\")
                  file(REMOVE \"\${old}\")
                endif()")
  foreach(part bin lib64 ${headers})
    openatc_link(${component}/${part} ${part})
  endforeach()
endforeach()
openatc_link(opp/built-in/op_proto/libopsproto.so lib/libopenatc.so)
openatc_link(opp/built-in/op_proto/inc include/ops)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/opp/vendors")

openatc_link(${aicpu}/inc include/aicpu)
# An AI CPU kernel links two archives whole. One is empty, and the other is the shared library:
# linkers go by a file's contents.
foreach(soc Ascend Ascend310 Ascend310P Ascend310RC Ascend910)
  file(CONFIGURE OUTPUT ${aicpu}/lib/${soc}/libascend_protobuf.a CONTENT "!<arch>\n")
  openatc_link(${aicpu}/lib/${soc}/libcpu_kernels_context.a lib/libopenatc.so)
endforeach()
# Its cross compilers are the host's.
foreach(compiler gcc g++)
  foreach(target aarch64-target-linux-gnu aarch64-linux-gnu)
    configure_file(cmake/package/host_compiler.sh.in
                   toolkit/toolchain/hcc/bin/${target}-${compiler} @ONLY)
  endforeach()
endforeach()
foreach(version 3.7 3.7.5)
  configure_file(cmake/package/python_by_version.sh toolkit/bin/python${version} COPYONLY)
endforeach()

foreach(folder IN LISTS components ITEMS lib64 opp toolkit)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/${folder}" DESTINATION . USE_SOURCE_PERMISSIONS)
endforeach()
