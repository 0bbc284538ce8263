# libacl_dvpp.so. It is apart from the runtime, so that only its users load its image libraries.
openatc_folder(compat/acl/dvpp OPTIONS -O3)
openatc_library(acl_dvpp FOLDERS dvpp)
find_library(YUV_LIBRARY yuv REQUIRED)
target_link_libraries(acl_dvpp PRIVATE openatc common_dependencies "${YUV_LIBRARY}")
# A stream's thread may still be running its code after a dlclose.
target_link_options(acl_dvpp PRIVATE LINKER:-z,nodelete)
