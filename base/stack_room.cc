#include "base/stack_room.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <tuple>
#include <utility>

namespace openatc {
namespace {

struct Bounds {
  uintptr_t low = 0;
  size_t bytes = 0;
};

// Of the stack that this thread is on.
thread_local std::optional<Bounds> bounds;

Bounds BoundsOfOwnStack() {
  pthread_attr_t attributes;
  const int error = pthread_getattr_np(pthread_self(), &attributes);
  if (error == ENOMEM) throw std::bad_alloc();
  if (error != 0) return {};
  void* low = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(low), bytes};
}

size_t RoomLeft() {
  if (!bounds) bounds = BoundsOfOwnStack();
  const size_t room = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - bounds->low;
  // Elsewhere, as on an application's coroutine, count only on what any thread has.
  return room < bounds->bytes ? room : kStackForKernels;
}

// A second stack, and not a second thread: the work needs this thread's scopes and locks.
class SpareStack {
 public:
  SpareStack()
      : mapping_(static_cast<char*>(mmap(nullptr, kGuardBytes + kBytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0))) {
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    mprotect(mapping_, kGuardBytes, PROT_NONE);
  }
  ~SpareStack() { munmap(mapping_, kGuardBytes + kBytes); }
  SpareStack(const SpareStack&) = delete;
  SpareStack& operator=(const SpareStack&) = delete;

  Status Run(FunctionRef<Status()> work) {
    getcontext(&inner_);
    inner_.uc_stack = {.ss_sp = mapping_ + kGuardBytes, .ss_size = kBytes};
    inner_.uc_link = &outer_;
    makecontext(&inner_, Enter, 0);
    work_ = work;
    entering_ = this;
    const auto outer_bounds =
        std::exchange(bounds, Bounds{reinterpret_cast<uintptr_t>(inner_.uc_stack.ss_sp), kBytes});
    swapcontext(&outer_, &inner_);
    bounds = outer_bounds;
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    return std::move(status_);
  }

 private:
  // What a main thread usually has. Only the pages that are reached take memory.
  static constexpr size_t kBytes = size_t{8} << 20;
  static constexpr size_t kGuardBytes = size_t{1} << 20;

  // An exception cannot unwind from one stack to another.
  static void Enter() {
    SpareStack& self = *entering_;
    try {
      self.status_ = self.work_();
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
  }

  static inline thread_local SpareStack* entering_ = nullptr;
  char* mapping_;
  ucontext_t outer_{};
  ucontext_t inner_{};
  FunctionRef<Status()> work_;
  Status status_;
  std::exception_ptr thrown_;
};

// A thread's idle spare stack. Not a thread_local: the C library ends the process if it has no
// memory to note the destructor of one.
const std::optional<pthread_key_t> kIdleStack = []() -> std::optional<pthread_key_t> {
  pthread_key_t key = 0;
  const auto destroy = [](void* stack) { delete static_cast<SpareStack*>(stack); };
  return pthread_key_create(&key, destroy) == 0 ? std::optional(key) : std::nullopt;
}();

// Puts `stack` in the place of the idle one. Returns that, or `stack` itself if it cannot be kept.
std::unique_ptr<SpareStack> ExchangeIdle(std::unique_ptr<SpareStack> stack) {
  if (!kIdleStack) return stack;
  auto* const idle = static_cast<SpareStack*>(pthread_getspecific(*kIdleStack));
  if (pthread_setspecific(*kIdleStack, stack.get()) != 0) return stack;
  std::ignore = stack.release();
  return std::unique_ptr<SpareStack>(idle);
}

}  // namespace

Status WithStackRoom(size_t bytes, FunctionRef<Status()> work) {
  if (bytes == 0 || RoomLeft() >= bytes) return work();
  std::unique_ptr<SpareStack> stack = ExchangeIdle(nullptr);
  if (stack == nullptr) stack = std::make_unique<SpareStack>();
  Status status = stack->Run(work);
  ExchangeIdle(std::move(stack));
  return status;
}

}  // namespace openatc
