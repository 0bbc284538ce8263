// A mutex that a child process never inherits locked.
#pragma once

#include <pthread.h>

#include <mutex>

namespace openatc {

// One for each `Tag`. fork waits for it, so hold it briefly, and take no other lock under it.
template <typename Tag>
std::mutex& ForkSafeMutex() {
  static std::mutex mutex;
  constexpr auto kUnlock = [] { mutex.unlock(); };
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, kUnlock, kUnlock);
  return mutex;
}

}  // namespace openatc
