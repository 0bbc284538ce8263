# A program that compiles models through the build API.
cmake_minimum_required(VERSION 3.16)
project(GraphBuilder LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_executable(graph_builder graph_builder.cc)
target_link_libraries(graph_builder PRIVATE OpenATC::compiler)
