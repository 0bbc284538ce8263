# An ACL program, which finds its headers and library through CANN's variables.
cmake_minimum_required(VERSION 3.16)
project(AclClassify LANGUAGES C)

add_executable(acl_classify classify.c)
set_target_properties(acl_classify PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_include_directories(acl_classify PRIVATE "$ENV{DDK_PATH}/runtime/include")
target_link_directories(acl_classify PRIVATE "$ENV{NPU_HOST_LIB}")
target_link_libraries(acl_classify PRIVATE ascendcl)
