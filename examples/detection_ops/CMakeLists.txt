# A package for detection models that were exported for MMDeploy or TensorRT. detection_ops.h lists
# its operators. `cmake --install` lays it out.
cmake_minimum_required(VERSION 3.16)
project(DetectionOps LANGUAGES CXX)
find_package(OpenATC REQUIRED)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(detection_ops SHARED deform_conv.cc efficient_nms.cc grid_sampler.cc)
target_link_libraries(detection_ops PRIVATE OpenATC::openatc)

add_library(detection_parser SHARED parser_plugin.cc)
target_link_libraries(detection_parser PRIVATE OpenATC::openatc)

install(TARGETS detection_ops DESTINATION op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
install(FILES detection_ops.h DESTINATION op_graph/include)
install(TARGETS detection_parser DESTINATION framework/onnx)
