// A second stack for a thread, on which a signal handler can run once the first has overflowed.
#pragma once

#include <cstddef>
#include <memory>

namespace openatc {

// Serves the thread that made it. It does nothing until a program has called Enable.
class SignalStack {
 public:
  static void Enable();

  SignalStack() noexcept;
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace openatc
