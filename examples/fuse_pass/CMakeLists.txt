# A package with a custom operator, and a graph pass that puts it in place of a pattern.
cmake_minimum_required(VERSION 3.16)
project(FusePass LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(add_relu_op SHARED add_relu_op.cc)
add_library(add_relu_pass SHARED add_relu_pass.cc)
target_link_libraries(add_relu_op PRIVATE OpenATC::openatc)
target_link_libraries(add_relu_pass PRIVATE OpenATC::openatc)

install(TARGETS add_relu_op DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
install(TARGETS add_relu_pass DESTINATION custom_fusion_passes)
