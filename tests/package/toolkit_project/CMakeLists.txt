# A parser plugin, a graph builder and an AI CPU kernel, each with the paths and flags that it would
# have for CANN.
cmake_minimum_required(VERSION 3.16)
set(CMAKE_CXX_COMPILER $ENV{TOOLCHAIN_DIR}/bin/aarch64-target-linux-gnu-g++)
project(ToolkitProject CXX)
add_compile_options(-std=c++11 -Wall -Werror)
set(prototypes $ENV{ASCEND_TENSOR_COMPILER_INCLUDE}/../../opp/built-in/op_proto/inc)

add_library(cust_onnx_parsers SHARED parser_plugin.cc scope_pass.cc)
target_compile_definitions(cust_onnx_parsers PRIVATE google=ascend_private)
target_include_directories(cust_onnx_parsers PRIVATE $ENV{ASCEND_TENSOR_COMPILER_INCLUDE})
target_link_libraries(cust_onnx_parsers $ENV{ASCEND_TENSOR_COMPILER_INCLUDE}/../lib64/libgraph.so)

set(compiler $ENV{ASCEND_INSTALL_PATH}/compiler)
add_executable(graph_builder graph_builder.cc)
target_compile_definitions(graph_builder PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_include_directories(graph_builder PRIVATE ${prototypes} ${compiler}/include
  ${compiler}/include/graph ${compiler}/include/ge ${compiler}/include/parser)
target_link_directories(graph_builder PRIVATE ${compiler}/lib64/stub)
target_link_libraries(graph_builder graph ge_compiler fmk_parser register acl_op_compiler acl_cblas
  ge_runner $ENV{ASCEND_OPP_PATH}/built-in/op_proto/libopsproto.so)

set(aicpu built-in/op_impl/aicpu/aicpu_kernel)
set(archives $ENV{ASCEND_AICPU_PATH}/opp/${aicpu}/lib/Ascend310P)
add_library(cust_aicpu_kernels SHARED kernel.cc)
target_include_directories(cust_aicpu_kernels PRIVATE $ENV{ASCEND_OPP_PATH}/${aicpu}/inc)
target_link_libraries(cust_aicpu_kernels
  -Wl,--whole-archive ${archives}/libascend_protobuf.a ${archives}/libcpu_kernels_context.a
  -Wl,--no-whole-archive -Wl,-Bsymbolic -Wl,--exclude-libs=libascend_protobuf.a)
