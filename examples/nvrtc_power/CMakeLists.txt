# A GE custom operator whose CUDA code NVRTC builds while atc runs. That needs no GPU.
cmake_minimum_required(VERSION 3.18)
project(NvrtcPower LANGUAGES CXX CUDA)
find_package(OpenATC REQUIRED)
find_package(CUDAToolkit 12.8 REQUIRED)

add_library(power SHARED power.cu)
target_link_libraries(power PRIVATE OpenATC::openatc CUDA::nvrtc)
set_target_properties(power PROPERTIES INSTALL_RPATH "${CUDAToolkit_LIBRARY_DIR}")

install(TARGETS power DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
