# A package with only a parser plugin. Models compiled with it run without it.
cmake_minimum_required(VERSION 3.16)
project(Swish LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(onnx_parser_plugin SHARED swish_plugin.cc)
target_link_libraries(onnx_parser_plugin PRIVATE OpenATC::openatc)

install(TARGETS onnx_parser_plugin DESTINATION framework/onnx)
