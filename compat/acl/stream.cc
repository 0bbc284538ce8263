#include "compat/acl/stream.h"

#include <exception>
#include <new>
#include <thread>
#include <utility>

#include "openatc/fork_safe.h"

namespace openatc::acl {
namespace {

thread_local const Stream* stream_in_turn = nullptr;

// An exception would end the process, so without memory the failure has no text.
Failure FailureOfJob(const char* function) noexcept try {
  return CurrentFailure(function);
} catch (const std::bad_alloc&) {
  return {ACL_ERROR_BAD_ALLOC};
}

}  // namespace

Stream::Turn::Turn(const Stream* stream) : outer_(std::exchange(stream_in_turn, stream)) {}
Stream::Turn::~Turn() { stream_in_turn = outer_; }

// A forked child finds the stream empty: the work and the thread are the parent's. What that
// thread was using cannot be destroyed, so it is overwritten.
std::unique_lock<std::mutex> Stream::Lock() {
  static constinit ForkSafe<std::mutex> renewal;
  if (const std::lock_guard lock(renewal); process_ != getpid()) {
    std::construct_at(&mutex_);
    std::construct_at(&changed_);
    std::construct_at(&jobs_);
    std::construct_at(&failure_);
    submitted_ = finished_ = 0;
    process_ = getpid();
  }
  return std::unique_lock(mutex_);
}

void Stream::Submit(const char* function, std::function<void()> work) {
  if (is_immediate_) return work();
  const std::unique_lock lock = Lock();
  if (is_closed_) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the stream was destroyed"}, "pass a live stream");
  }
  // The thread owns a share, so that a callback may destroy its own stream.
  jobs_.push_back({function, std::move(work)});
  try {
    if (submitted_ == 0) std::thread(&Stream::Work, shared_from_this()).detach();
  } catch (const std::exception&) {
    jobs_.pop_back();
    throw Refusal(ACL_ERROR_BAD_ALLOC, {"the stream's thread cannot be started"},
                  "raise the limits on the process's memory and threads");
  }
  ++submitted_;
  changed_.notify_all();
}

void Stream::Work() {
  const Turn turn(this);
  std::unique_lock lock = Lock();
  while (true) {
    changed_.wait(lock, [&] { return is_closed_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::optional<Failure> failure;
    try {
      job.work();
    } catch (...) {
      failure = FailureOfJob(job.function);
    }
    job.work = nullptr;
    lock.lock();
    if (!failure_) failure_ = std::move(failure);
    ++finished_;
    changed_.notify_all();
  }
}

bool Stream::Drain(std::unique_lock<std::mutex>& lock, int32_t milliseconds) {
  const uint64_t goal = submitted_;
  return stream_in_turn == this ||
         WaitFor(changed_, lock, milliseconds, [&] { return finished_ >= goal; });
}

void Stream::Synchronize(int32_t milliseconds) {
  std::unique_lock lock = Lock();
  if (!Drain(lock, milliseconds)) {
    throw Refusal(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
                  {"the stream is still busy after ", milliseconds, " ms"}, "wait longer");
  }
  if (failure_) throw *std::exchange(failure_, std::nullopt);
}

void Stream::Close() {
  DropCallbacks(*this);
  std::unique_lock lock = Lock();
  is_closed_ = true;
  changed_.notify_all();
  Drain(lock, kForever);
}

}  // namespace openatc::acl
