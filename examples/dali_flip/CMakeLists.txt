# A package of one current DALI operator, with its CUDA kernel where there is a compiler.
cmake_minimum_required(VERSION 3.18)
project(DaliFlip LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(flip_rows SHARED flip.cc)
target_link_libraries(flip_rows PRIVATE OpenATC::openatc)
target_compile_definitions(flip_rows PRIVATE OPENATC_DALI_CURRENT)
set_target_properties(flip_rows PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17)

find_program(CMAKE_CUDA_COMPILER nvcc)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  target_sources(flip_rows PRIVATE flip.cu)
endif()

install(TARGETS flip_rows DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
