# OPENATC_SANITIZE=address (with UBSan, and libFuzzer's coverage) or thread. Both need Clang.
set(OPENATC_SANITIZE "" CACHE STRING "Build with a sanitizer: address or thread")
if(NOT OPENATC_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT OPENATC_SANITIZE MATCHES "^(address|thread)$")
  message(FATAL_ERROR "OPENATC_SANITIZE takes address or thread, and needs Clang")
endif()

if(OPENATC_SANITIZE STREQUAL "address")
  # The check of vtables needs type information, which a plugin may be built without.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr)
else()
  set(sanitizers -fsanitize=thread)
endif()
add_compile_options(${sanitizers} -gline-tables-only -fno-omit-frame-pointer -w)

# Shared, so that Python and programs from g++ can load the libraries.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET asan_runtime PARENT_PATH runtime_folder)
add_link_options(${sanitizers} -shared-libsan "LINKER:-rpath,${runtime_folder}")
# The flags with which another compiler's program loads the runtime first.
string(SUBSTRING "${OPENATC_SANITIZE}" 0 1 initial)
set(OPENATC_SANITIZER_RUNTIME "-Wl,-rpath,${runtime_folder},--push-state,--no-as-needed,\
${runtime_folder}/libclang_rt.${initial}san-${CMAKE_SYSTEM_PROCESSOR}.so,--pop-state")

# The optimisation and coverage options of FOLDER, which replace those of a plain build.
function(openatc_sanitized_options folder result)
  set(options -O1)
  if(folder STREQUAL "kernels")
    # On each access of an unrolled tile, these checks take longer to compile than all the rest.
    # ASan still sees every access that they lead to.
    list(APPEND options -ffp-contract=fast -fno-sanitize=null,object-size,pointer-overflow)
  elseif(OPENATC_SANITIZE STREQUAL "address" AND folder STREQUAL "opp")
    # Tracing each comparison would slow its inner loops too much.
    list(APPEND options -fsanitize-coverage=inline-8bit-counters,pc-table)
  elseif(OPENATC_SANITIZE STREQUAL "address")
    list(APPEND options -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endif()
  set(${result} ${options} PARENT_SCOPE)
endfunction()
