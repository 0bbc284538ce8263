# One operator with kernels for the CPU, OpenCL and CUDA. Each device has a library of its own, so
# the others still load on a machine that lacks its libraries.
cmake_minimum_required(VERSION 3.18)
project(DeviceAxpy LANGUAGES CXX)
find_package(OpenATC REQUIRED)

function(add_kernels name source)
  add_library(${name} SHARED ${source})
  target_link_libraries(${name} PRIVATE OpenATC::openatc ${ARGN})
  install(TARGETS ${name} DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
endfunction()

add_kernels(axpy axpy.cc)

find_package(OpenCL)
if(OpenCL_FOUND)
  add_kernels(axpy_opencl axpy_opencl.cc OpenCL::OpenCL)
endif()

# The CUDA runtime is linked statically, and looks for the driver only when it is first called.
find_program(CMAKE_CUDA_COMPILER nvcc)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_kernels(axpy_cuda axpy_cuda.cu)
endif()
