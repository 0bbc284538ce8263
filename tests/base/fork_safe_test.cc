#include "openatc/fork_safe.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace openatc {
namespace {

template <typename Check>
bool HoldsInChild(Check check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(ForkSafe, AChildSeesNoChangeHalfMadeThoughALockIsAlwaysHeld) {
  ForkSafe<std::mutex> outer;
  ForkSafe<std::recursive_mutex> inner;
  std::atomic<int> halves = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::lock_guard lock(outer);
        ++halves;
        usleep(200);
        const std::lock_guard nested(inner);
        ++halves;
      }
    });
  }
  while (halves == 0) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(HoldsInChild([&] {
      const std::lock_guard lock(outer);
      const std::lock_guard nested(inner);
      return halves % 2 == 0;
    }));
  }
}

TEST(ForkSafe, AThreadMayForkUnderItsOwnLock) {
  ForkSafe<std::mutex> mutex;
  std::unique_lock lock(mutex);
  EXPECT_TRUE(HoldsInChild([&] {
    lock.unlock();
    return HoldsInChild([&] { return std::unique_lock(mutex).owns_lock(); });
  }));
}

}  // namespace
}  // namespace openatc
