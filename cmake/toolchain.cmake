# Compiler and linker settings, and the layout of the build folder, which is the install's.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
# A shared library that changes inside does not relink its users.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

find_program(CCACHE ccache)
if(CCACHE AND OPENATC_DEVELOPER AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${PROJECT_SOURCE_DIR}/scripts/cached_compile.sh")
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
# Every needless shared library would slow the start of a process.
add_link_options(LINKER:--as-needed LINKER:--gc-sections LINKER:--exclude-libs,ALL)

set(OPENATC_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")
add_library(project_options INTERFACE)
target_include_directories(project_options INTERFACE
  "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/include/ops")
target_include_directories(project_options SYSTEM INTERFACE "${OPENATC_GENERATED_DIR}")
target_compile_definitions(project_options INTERFACE NDEBUG OPENATC_VERSION="${PROJECT_VERSION}")
target_compile_options(project_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi
  # g++ 12 raises these two inside std::optional and std::string.
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>"
  $<$<BOOL:${OPENATC_DEVELOPER}>:-Werror>
  # A large frame must not jump over the guard page of a small stack.
  -fstack-clash-protection
  -fno-semantic-interposition -fno-math-errno -pipe)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  # As on x86-64, a char is signed, and only a folder that asks for it gets fused multiply-adds.
  string(APPEND CMAKE_CXX_FLAGS " -fsigned-char -ffp-contract=off")
  # Otherwise Highway asks for +crypto, which implicit constructors lack, and they fail to compile.
  target_compile_definitions(project_options INTERFACE TOOLCHAIN_MISS_SYS_AUXV_H)
  # Linux on Arm has pages of 4, 16 or 64 KiB.
  add_link_options(LINKER:-z,max-page-size=65536)
endif()
