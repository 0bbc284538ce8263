// Locks that a child process never inherits held. All of OpenATC's process-wide locks are of this
// kind, and a plugin's may be too. There is no order among them to keep, as with pthread_atfork.
#pragma once

extern "C" {
// From the first call to the second, on one thread, a fork on any other thread waits. Pairs nest.
// In between, wait for nothing that the forking thread may hold, such as Python's GIL.
void openatc_delay_fork() noexcept;
void openatc_allow_fork() noexcept;
}

namespace openatc {

// For work that a child must not inherit half done.
class ForkDelay {
 public:
  ForkDelay() { openatc_delay_fork(); }
  ~ForkDelay() { openatc_allow_fork(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
};

// Wraps std::mutex or std::recursive_mutex, for std::lock_guard and std::unique_lock.
template <typename Mutex>
class ForkSafe {
 public:
  void lock() {
    openatc_delay_fork();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    openatc_allow_fork();
  }

 private:
  Mutex mutex_;
};

}  // namespace openatc
