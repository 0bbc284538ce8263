# An application in Horizon's style, which registers its own layers.
cmake_minimum_required(VERSION 3.16)
project(HorizonOnnx LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_executable(run_network run_network.cc layers.cc)
target_link_libraries(run_network PRIVATE OpenATC::openatc)
