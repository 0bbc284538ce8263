# An application that loads and runs an offline model.
cmake_minimum_required(VERSION 3.16)
project(RunModel LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_executable(run_model run_model.cc)
target_link_libraries(run_model PRIVATE OpenATC::openatc)
