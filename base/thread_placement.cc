#include "base/thread_placement.h"

#include <sched.h>

namespace openatc {
namespace {

constexpr auto kPause = std::chrono::milliseconds(2);

}  // namespace

void ThreadMover::MoveOff(pthread_t thread, int core) {
  if (core < 0 || core >= CPU_SETSIZE || is_moving_.exchange(true)) return;
  const auto now = std::chrono::steady_clock::now();
  cpu_set_t allowed;
  if (now - last_move_ >= kPause &&
      pthread_getaffinity_np(thread, sizeof(allowed), &allowed) == 0) {
    last_move_ = now;
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    if (CPU_COUNT(&others) > 0 && pthread_setaffinity_np(thread, sizeof(others), &others) == 0) {
      pthread_setaffinity_np(thread, sizeof(allowed), &allowed);
    }
  }
  is_moving_ = false;
}

}  // namespace openatc
