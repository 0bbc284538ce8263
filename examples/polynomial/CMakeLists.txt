# A package with a parser plugin and an operator. `cmake --install` lays it out.
cmake_minimum_required(VERSION 3.16)
project(Polynomial LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(cust_opapi SHARED polynomial_op.cc)
target_link_libraries(cust_opapi PRIVATE OpenATC::openatc)

add_library(onnx_parser_plugin SHARED parser_plugin.cc)
target_link_libraries(onnx_parser_plugin PRIVATE OpenATC::openatc)

install(TARGETS cust_opapi DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
install(FILES polynomial.h DESTINATION op_graph/include)
install(TARGETS onnx_parser_plugin DESTINATION framework/onnx)
