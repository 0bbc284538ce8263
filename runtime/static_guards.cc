// A function's static is initialised under a lock of the C++ runtime, and a child that is forked
// meanwhile would wait on it for ever. The linker's --wrap sends the library's calls here.
#include <cxxabi.h>

#include "openatc/fork_safe.h"

extern "C" {

int __real___cxa_guard_acquire(abi::__guard* guard);
void __real___cxa_guard_release(abi::__guard* guard) noexcept;
void __real___cxa_guard_abort(abi::__guard* guard) noexcept;

int __wrap___cxa_guard_acquire(abi::__guard* guard) {
  openatc_delay_fork();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) openatc_allow_fork();
  return must_initialise;
}

void __wrap___cxa_guard_release(abi::__guard* guard) noexcept {
  __real___cxa_guard_release(guard);
  openatc_allow_fork();
}

void __wrap___cxa_guard_abort(abi::__guard* guard) noexcept {
  __real___cxa_guard_abort(guard);
  openatc_allow_fork();
}

}  // extern "C"
