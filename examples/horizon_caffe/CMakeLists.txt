# A Horizon layer in a package, and an application that knows nothing of it.
cmake_minimum_required(VERSION 3.16)
project(HorizonCaffe LANGUAGES CXX)
find_package(OpenATC REQUIRED)

add_library(shrink_layer SHARED shrink_layer.cc)
target_link_libraries(shrink_layer PRIVATE OpenATC::openatc)
install(TARGETS shrink_layer DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})

add_executable(classify classify.cc)
target_link_libraries(classify PRIVATE OpenATC::openatc)
