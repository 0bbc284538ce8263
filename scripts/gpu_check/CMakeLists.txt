# The package of the first case, built as the examples are.
cmake_minimum_required(VERSION 3.18)
project(Copies LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(copies SHARED copies.cc)
target_link_libraries(copies PRIVATE OpenATC::openatc)

install(TARGETS copies DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
