# The programs that the tests here run. The cross build has only this folder of the tests.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

if(NOT CMAKE_CROSSCOMPILING)
  add_executable(products products.cc)
  target_link_libraries(products PRIVATE
    project_options common_dependencies base_objects kernels_objects)
  return()
endif()

# CI has time to cross-compile only what the matrix products need.
set(root "${PROJECT_SOURCE_DIR}")
file(GLOB kernels CONFIGURE_DEPENDS "${root}/kernels/gemm/*.cc" "${root}/kernels/int/int_gemm*.cc"
  "${root}/kernels/simd/cpu_features.cc" "${root}/kernels/simd/isa.cc"
  "${root}/kernels/simd/amx.cc"
  "${root}/kernels/vector/activation.cc")
list(FILTER kernels EXCLUDE REGEX "/(coded|half)_gemm\\.cc$")
set(base cgroup cpu log printable progress signal_stack status thread_placement thread_pool)
list(TRANSFORM base REPLACE ".+" "${root}/base/\\0.cc")
get_target_property(kernel_options kernels_objects COMPILE_OPTIONS)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${kernel_options}")
add_executable(products EXCLUDE_FROM_ALL products.cc ${kernels} ${base})
target_link_libraries(products PRIVATE project_options common_dependencies)

add_executable(run_models EXCLUDE_FROM_ALL run_models.cc)
target_link_libraries(run_models PRIVATE project_options openatc)

# The references of these tests are slow under qemu unless they are optimised.
pkg_check_modules(GOOGLETEST REQUIRED IMPORTED_TARGET gtest_main gmock)
file(GLOB kernel_tests CONFIGURE_DEPENDS ../kernels/*_test.cc)
add_executable(kernels_test EXCLUDE_FROM_ALL ${kernel_tests})
target_compile_options(kernels_test PRIVATE -Og)
target_link_libraries(kernels_test PRIVATE
  project_options common_dependencies PkgConfig::GOOGLETEST base_objects kernels_objects)
