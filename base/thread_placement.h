// The scheduler may wake a worker on the core of the thread that woke it, and leave both there for
// milliseconds while other cores idle. Pinning would prevent that, but fights every other program.
#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>

namespace openatc {

// Any thread may use it.
class ThreadMover {
 public:
  // Moves `thread` off that core if it is there, and leaves its affinity as it was. It does so at
  // most once in a while, since with more threads than cores some must share.
  void MoveOff(pthread_t thread, int core);

 private:
  std::atomic<bool> is_moving_{false};
  std::chrono::steady_clock::time_point last_move_;
};

}  // namespace openatc
