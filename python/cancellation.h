// What stops a call from Python: a token, or a signal handler that raises, as that of Ctrl-C does.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/cpu.h"

namespace openatc::python {

struct CancelToken {
  std::atomic<bool> is_cancelled = false;
};

// Runs Python's signal handlers now and then, during work that has released the GIL. It is made
// and destroyed with the GIL.
class SignalWatch {
 public:
  SignalWatch();
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  // Without the GIL. Cheap enough to ask before every node.
  bool HasRaised();
  // With the GIL. Raises what a handler raised, if any did.
  void Reraise();
  // With the GIL. Has the call that this thread is in raise `error`, once it has stopped.
  static void RaiseLater(const nanobind::python_error& error);

 private:
  SignalWatch* outer_;
  uint64_t callers_float_mode_ = FloatMode();
  int64_t due_ms_ = 0;
  std::optional<nanobind::python_error> raised_;
};

}  // namespace openatc::python
