# A package of one TensorFlow operator, with its CUDA kernel where there is a compiler.
cmake_minimum_required(VERSION 3.18)
project(TensorFlowBias LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(add_bias SHARED bias.cc)
target_link_libraries(add_bias PRIVATE OpenATC::openatc)

find_program(CMAKE_CUDA_COMPILER nvcc)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  target_sources(add_bias PRIVATE bias.cu)
endif()

install(TARGETS add_bias DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
