// A process-wide mutex that needs no home of its own.
#pragma once

#include <mutex>

#include "openatc/fork_safe.h"

namespace openatc {

// One for each `Tag`.
template <typename Tag>
ForkSafe<std::mutex>& ForkSafeMutex() {
  static constinit ForkSafe<std::mutex> mutex;
  return mutex;
}

}  // namespace openatc
