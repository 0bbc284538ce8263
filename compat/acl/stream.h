// A queue of work with a thread of its own.
#pragma once

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "compat/acl/call.h"

namespace openatc::acl {

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static constexpr char kKind[] = "stream";
  static constexpr int32_t kForever = -1;

  // An immediate stream does its work in the call that submits it.
  explicit Stream(bool is_immediate = false) : is_immediate_(is_immediate) {}

  // A failure of `work` is reported in the name of `function`.
  void Submit(const char* function, std::function<void()> work);
  // Waits for the work so far, and throws its first failure.
  void Synchronize(int32_t milliseconds = kForever);
  // Waits for the work, without its callbacks, and ends the thread.
  void Close();

  // While it lives, the stream is waiting for this thread, which therefore does not wait for it.
  class Turn {
   public:
    explicit Turn(const Stream* stream);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    const Stream* outer_;
  };

 private:
  struct Job {
    const char* function;
    std::function<void()> work;
  };

  void Work();
  std::unique_lock<std::mutex> Lock();
  bool Drain(std::unique_lock<std::mutex>& lock, int32_t milliseconds);

  const bool is_immediate_;
  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  bool is_closed_ = false;
  std::optional<Failure> failure_;
};

// False if the time ran out.
template <typename Condition>
bool WaitFor(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
             int32_t milliseconds, Condition condition) {
  if (milliseconds >= 0) {
    return changed.wait_for(lock, std::chrono::milliseconds(milliseconds), condition);
  }
  changed.wait(lock, condition);
  return true;
}

// Ends the stream's subscription, if it has one, and drops its callbacks that have not begun.
void DropCallbacks(const Stream& stream);

}  // namespace openatc::acl
