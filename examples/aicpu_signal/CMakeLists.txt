# A package of two AI CPU operators. `cmake --install` lays it out.
cmake_minimum_required(VERSION 3.16)
project(AiCpuSignal LANGUAGES CXX)
find_package(OpenATC REQUIRED)
link_libraries(OpenATC::openatc)

add_library(cust_op_proto SHARED prototypes.cc)
add_library(cust_aicpu_kernels SHARED kernels.cc)
add_library(cust_onnx_parsers SHARED parser_plugin.cc)

install(TARGETS cust_op_proto DESTINATION op_proto)
install(TARGETS cust_aicpu_kernels DESTINATION op_impl/cpu/aicpu_kernel/impl)
install(TARGETS cust_onnx_parsers DESTINATION framework/onnx)
