# A package of one ITEX operator on oneDNN (Debian's libdnnl-dev). `cmake --install` lays it out.
cmake_minimum_required(VERSION 3.18)
project(ItexGelu LANGUAGES CXX)
find_package(OpenATC REQUIRED)
find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

add_library(gelu SHARED definition.cc kernel.cc)
target_include_directories(gelu PRIVATE "${DNNL_INCLUDE_DIR}")
target_link_libraries(gelu PRIVATE OpenATC::openatc "${DNNL_LIBRARY}")

install(TARGETS gelu DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
