# Third-party libraries, all from the system.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED)
pkg_check_modules(SMALL_LIBRARIES REQUIRED IMPORTED_TARGET
  fmt gflags libexif libgif libglog libhwy libjpeg libwebp libxxhash nlohmann_json re2 stb)

# Only LLVM's containers are used. They are linked statically and stay hidden, because a plugin may
# load another LLVM into the process.
find_program(LLVM_CONFIG llvm-config REQUIRED)
execute_process(COMMAND "${LLVM_CONFIG}" --includedir OUTPUT_VARIABLE llvm_include_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${LLVM_CONFIG}" --link-static --libfiles support
                OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries UNIX_COMMAND "${llvm_libraries}")
list(TRANSFORM llvm_libraries PREPEND "${CMAKE_SYSROOT}")
find_library(TINFO_LIBRARY tinfo)
if(TINFO_LIBRARY)
  list(APPEND llvm_libraries "${TINFO_LIBRARY}")
endif()

find_library(ELF_LIBRARY elf REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)

add_library(common_dependencies INTERFACE)
target_include_directories(common_dependencies SYSTEM INTERFACE "${llvm_include_dir}")
target_compile_definitions(common_dependencies INTERFACE
  LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1 ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(common_dependencies INTERFACE
  PkgConfig::SMALL_LIBRARIES ${llvm_libraries} Threads::Threads ${CMAKE_DL_LIBS})

# The runtime has to start fast, so it gets protobuf without reflection.
add_library(runtime_dependencies INTERFACE)
target_link_libraries(runtime_dependencies INTERFACE
  common_dependencies protobuf::libprotobuf-lite "${ELF_LIBRARY}")

if(NOT OPENATC_COMPILER)
  return()
endif()
find_package(ONNX CONFIG REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)
add_library(compiler_dependencies INTERFACE)
target_link_libraries(compiler_dependencies INTERFACE
  common_dependencies onnx onnx_proto protobuf::libprotobuf PkgConfig::YAML "${MINIZIP_LIBRARY}")
