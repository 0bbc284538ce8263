# A package of one DALI operator, with its CUDA kernel where there is a compiler for it.
cmake_minimum_required(VERSION 3.18)
project(DaliNormalize LANGUAGES CXX)
find_package(OpenATC REQUIRED)

set(sources normalize.cc)
find_program(CMAKE_CUDA_COMPILER nvcc)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  list(APPEND sources normalize.cu)
endif()

add_library(normalize_image SHARED ${sources})
target_link_libraries(normalize_image PRIVATE OpenATC::openatc)
target_compile_features(normalize_image PRIVATE cxx_std_14)

install(TARGETS normalize_image DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
