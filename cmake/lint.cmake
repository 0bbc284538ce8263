# The flags that scripts/lint.py gives to clang-tidy, one a line.
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/lint_flags.txt" CONTENT "\
-std=c++20
-I$<JOIN:$<TARGET_PROPERTY:project_options,INTERFACE_INCLUDE_DIRECTORIES>,\n-I>
-I${PROJECT_SOURCE_DIR}/include/aicpu
-isystem$<JOIN:${OPENATC_GENERATED_DIR};${llvm_include_dir};${SMALL_LIBRARIES_INCLUDE_DIRS};${OPENATC_PYTHON_INCLUDE_DIRS},\n-isystem>
-D$<JOIN:$<TARGET_PROPERTY:base_objects,COMPILE_DEFINITIONS>,\n-D>
")
