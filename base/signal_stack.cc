#include "base/signal_stack.h"

#include <atomic>
#include <csignal>
#include <new>

namespace openatc {
namespace {

// The kernel saves up to 12 KiB of registers there, ahead of the handler's own frames.
constexpr size_t kBytes = size_t{1} << 16;

std::atomic<bool> is_enabled = false;

}  // namespace

void SignalStack::Enable() { is_enabled = true; }

SignalStack::SignalStack() noexcept {
  stack_t stack = {};
  // A sanitizer gives each thread one already.
  if (!is_enabled || sigaltstack(nullptr, &stack) != 0 || stack.ss_flags != SS_DISABLE) return;
  memory_.reset(new (std::nothrow) std::byte[kBytes]);
  stack = {.ss_sp = memory_.get(), .ss_size = kBytes};
  if (memory_ != nullptr) sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  const stack_t none = {.ss_flags = SS_DISABLE};
  if (memory_ != nullptr) sigaltstack(&none, nullptr);
}

}  // namespace openatc
