#include "base/thread_pool.h"

#include <linux/futex.h>
#include <llvm/ADT/ScopeExit.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/cpu.h"
#include "base/signal_stack.h"
#include "base/thread_placement.h"

namespace openatc {
namespace {

using Job = FunctionRef<void(int64_t, int)>;
using Clock = std::chrono::steady_clock;

// A waiter spins, then offers its core to other threads between polls, then sleeps. The last span
// bridges the serial stretches between a model's layers, since waking costs tens of microseconds.
constexpr auto kYieldAfter = std::chrono::microseconds(20);
constexpr auto kSleepAfter = std::chrono::microseconds(500);
// A worker that has not come by then is probably queued behind the caller.
constexpr auto kMoveAfter = std::chrono::microseconds(80);
// ParallelFor: the least operations in a range, and the most ranges for each thread. More ranges
// than threads let a fast thread relieve a slow one.
constexpr double kRangeCost = 16384;
constexpr int64_t kRangesPerThread = 4;
// Adjacent-line prefetch couples cache lines in pairs.
constexpr size_t kApart = 128;

void FutexWait(std::atomic<uint32_t>& word, uint32_t expected) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, nullptr, nullptr, 0);
}

void FutexWake(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Polls `ready`, and returns false once it is time to sleep instead.
template <typename Ready>
bool SpinUntil(Ready ready) {
  std::optional<Clock::time_point> start;
  while (true) {
    for (int poll = 0; poll < 128; ++poll) {
      if (ready()) return true;
      Pause();
    }
    const Clock::time_point now = Clock::now();
    if (!start) start = now;
    if (now - *start > kSleepAfter) return false;
    if (now - *start > kYieldAfter) sched_yield();
  }
}

// Grows in a child process, which inherits a pool's memory but none of its threads.
std::atomic<uint32_t> forks_so_far = 0;
[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });
uint32_t ForkDepth() { return forks_so_far.load(std::memory_order_relaxed); }

// One worker's tasks. The owner takes from the front and others from the back, so that the owner
// keeps the same rows in the next layer.
class Share {
 public:
  static constexpr int64_t kMaxTasks = INT32_MAX;

  void Assign(int64_t begin, int64_t end) {
    range_.store((static_cast<uint64_t>(end) << 32) | static_cast<uint64_t>(begin),
                 std::memory_order_relaxed);
  }

  std::optional<int64_t> Take(bool front) {
    uint64_t range = range_.load(std::memory_order_relaxed);
    while (true) {
      const auto begin = static_cast<int64_t>(range & UINT32_MAX);
      const auto end = static_cast<int64_t>(range >> 32);
      if (begin == end) return std::nullopt;
      const uint64_t rest = front ? range + 1 : range - (uint64_t{1} << 32);
      if (range_.compare_exchange_weak(range, rest, std::memory_order_relaxed)) {
        return front ? begin : end - 1;
      }
    }
  }

 private:
  std::atomic<uint64_t> range_{0};
};

// The threads of one process. A worker joins a job only while it is open, and the caller waits
// only for those that joined: one that is asleep, or has lost its core, delays nobody.
class Crew {
 public:
  explicit Crew(int size) : seats_(size) {
    threads_.reserve(size - 1);
    try {
      for (int worker = 1; worker < size; ++worker) {
        threads_.emplace_back([this, worker] { Serve(worker); });
      }
    } catch (const std::exception&) {
      seats_taken_ = static_cast<int>(threads_.size()) + 1;  // The system allows no more.
    }
  }

  ~Crew() {
    stopping_ = true;
    WakeWorkers(seats_taken_);
    for (std::thread& thread : threads_) thread.join();
  }

  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  bool inherited() const { return fork_depth_ != ForkDepth(); }

  void Run(int64_t tasks, Job job) {
    // Each other caller occupies a core, so a worker stays out for it.
    const int others = callers_.fetch_add(1, std::memory_order_relaxed);
    const int team = static_cast<int>(std::min<int64_t>(seats_taken_ - others, tasks));
    const auto leave =
        llvm::make_scope_exit([&] { callers_.fetch_sub(1, std::memory_order_relaxed); });
    if (team > 1 && !busy_.exchange(true, std::memory_order_acquire)) {
      const auto release =
          llvm::make_scope_exit([&] { busy_.store(false, std::memory_order_release); });
      Lead(tasks, team, job);
    } else {
      for (int64_t task = 0; task < tasks; ++task) job(task, 0);
    }
  }

 private:
  struct alignas(kApart) Seat {
    Share share;
    std::atomic<uint32_t> asleep{0};
    std::atomic<uint64_t> last_job{0};
    ThreadMover mover;
    // For the caller: since when the worker has come to no job, and its last one before that.
    std::optional<Clock::time_point> missed_since;
    uint64_t job_before_missing = 0;
  };

  // `state_` holds, from the top: the job's number, the size of its team (0 once it is closed),
  // and the count of workers inside it.
  static constexpr int kFieldBits = 16;
  static constexpr uint64_t kField = (uint64_t{1} << kFieldBits) - 1;
  static uint64_t Number(uint64_t state) { return state >> (2 * kFieldBits); }
  static int Team(uint64_t state) { return static_cast<int>((state >> kFieldBits) & kField); }
  static uint64_t Inside(uint64_t state) { return state & kField; }

  void Lead(int64_t tasks, int team, Job job) {
    for (int worker = 0; worker < team; ++worker) {
      seats_[worker].share.Assign(tasks * worker / team, tasks * (worker + 1) / team);
    }
    job_ = job;
    float_mode_ = FloatMode();
    callers_core_ = sched_getcpu();
    state_ = ((++jobs_ << kFieldBits) | static_cast<uint64_t>(team)) << kFieldBits;
    WakeWorkers(team);
    Work(0, team);
    state_ &= ~(kField << kFieldBits);
    Await(0, [&] { return Inside(state_) == 0; });
    if (!has_thrown_) return;
    has_thrown_ = false;
    std::rethrow_exception(std::exchange(thrown_, nullptr));
  }

  void Serve(int worker) {
    pthread_setname_np(pthread_self(), "openatc");
    const SignalStack signal_stack;
    uint64_t served = 0;
    while (true) {
      uint64_t state = 0;
      Await(worker, [&] {
        state = state_;
        return (Number(state) != served && worker < Team(state)) || stopping_;
      });
      if (stopping_) return;
      if (!state_.compare_exchange_strong(state, state + 1)) continue;
      served = Number(state);
      seats_[worker].last_job.store(served, std::memory_order_relaxed);
      if (sched_getcpu() == callers_core_)
        seats_[worker].mover.MoveOff(pthread_self(), callers_core_);
      SetFloatMode(float_mode_);
      Work(worker, Team(state));
      const uint64_t left = --state_;
      if (Inside(left) == 0 && Team(left) == 0) Wake(0);
    }
  }

  // Any job may run out of memory. The first exception waits for the caller.
  void Work(int worker, int team) try {
    const Job job = job_;
    for (int step = 0; step < team; ++step) {
      Share& share = seats_[(worker + step) % team].share;
      while (const std::optional<int64_t> task = share.Take(step == 0)) {
        if (worker == 0 && step > 0) LookFor(step);
        job(*task, worker);
      }
    }
  } catch (...) {
    if (!has_thrown_.exchange(true)) thrown_ = std::current_exception();
  }

  // Called as the caller takes over one of that worker's tasks.
  void LookFor(int worker) {
    Seat& seat = seats_[worker];
    const uint64_t last_job = seat.last_job.load(std::memory_order_relaxed);
    if (last_job == jobs_) return;
    if (!seat.missed_since || std::exchange(seat.job_before_missing, last_job) != last_job) {
      seat.missed_since = Clock::now();
    } else if (Clock::now() - *seat.missed_since > kMoveAfter) {
      seat.mover.MoveOff(threads_[worker - 1].native_handle(), sched_getcpu());
    }
  }

  // No wake-up is lost: the sleeper sets its flag and then reads the state, and the waker writes
  // the state and then reads the flag, all in one total order.
  template <typename Ready>
  void Await(int worker, Ready ready) {
    std::atomic<uint32_t>& asleep = seats_[worker].asleep;
    while (!SpinUntil(ready)) {
      asleep = 1;
      if (!ready()) FutexWait(asleep, 1);
      asleep = 0;
    }
  }

  void Wake(int worker) {
    std::atomic<uint32_t>& asleep = seats_[worker].asleep;
    if (asleep != 0 && asleep.exchange(0) != 0) FutexWake(asleep);
  }

  void WakeWorkers(int team) {
    for (int worker = 1; worker < team; ++worker) Wake(worker);
  }

  // All that a worker needs to start arrives in one cache line.
  alignas(kApart) std::atomic<uint64_t> state_{0};
  std::atomic<bool> stopping_{false};
  Job job_;
  uint64_t float_mode_ = 0;
  int callers_core_ = -1;
  std::vector<Seat> seats_;

  alignas(kApart) std::atomic<int> callers_{0};
  std::atomic<bool> busy_{false};
  std::atomic<bool> has_thrown_{false};
  std::exception_ptr thrown_;
  uint64_t jobs_ = 0;
  int seats_taken_ = static_cast<int>(seats_.size());
  uint32_t fork_depth_ = ForkDepth();
  std::vector<std::thread> threads_;
};

}  // namespace

// A crew inherited through fork is abandoned: its threads can be neither joined nor destroyed.
struct ThreadPool::Workers {
  explicit Workers(int size) : crew(new Crew(size)) {}
  ~Workers() {
    if (!crew.load()->inherited()) delete crew.load();
  }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  Crew& OfThisProcess(int size) {
    Crew* present = crew.load(std::memory_order_acquire);
    if (!present->inherited()) return *present;
    auto fresh = std::make_unique<Crew>(size);
    return crew.compare_exchange_strong(present, fresh.get()) ? *fresh.release() : *present;
  }

  std::atomic<Crew*> crew;
};

ThreadPool::ThreadPool(int threads) {
  constexpr int kMaxThreads = 1024;
  size_ = std::min(threads > 0 ? threads : DefaultThreadCount(), kMaxThreads);
  if (size_ > 1) workers_ = std::make_unique<Workers>(size_);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::Run(int64_t tasks, Job job) {
  if (size_ == 1 || tasks <= 1) {
    for (int64_t task = 0; task < tasks; ++task) job(task, 0);
    return;
  }
  Crew& crew = workers_->OfThisProcess(size_);
  crew.Run(std::min(tasks, Share::kMaxTasks), job);
  for (int64_t first = Share::kMaxTasks; first < tasks; first += Share::kMaxTasks) {
    crew.Run(std::min(tasks - first, Share::kMaxTasks),
             [&](int64_t task, int worker) { job(first + task, worker); });
  }
}

void ThreadPool::ParallelFor(int64_t count, int64_t cost,
                             FunctionRef<void(int64_t begin, int64_t end)> job) {
  if (count <= 0) return;
  const double affordable = static_cast<double>(count) * static_cast<double>(cost) / kRangeCost;
  if (size_ == 1 || affordable < 2) {
    job(0, count);
    return;
  }
  const auto most = static_cast<double>(std::min(count, size_ * kRangesPerThread));
  auto ranges = static_cast<int64_t>(std::min(affordable, most));
  if (ranges > size_) ranges -= ranges % size_;
  const auto start = [&](int64_t range) {
    return (count / ranges * range) + (count % ranges * range / ranges);
  };
  Run(ranges, [&](int64_t range, int) { job(start(range), start(range + 1)); });
}

int DefaultThreadCount() {
  static const std::optional<double> quota = CgroupCpuQuota();
  return UsableCores(quota);
}

}  // namespace openatc
