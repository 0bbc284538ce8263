#include "python/cancellation.h"

#include <unistd.h>

#include <ctime>
#include <utility>

#include "python/bindings.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms, so it is done seldom, and never in a short call.
constexpr int64_t kIntervalMs = 200;

// A few nanoseconds, since it reads no hardware clock.
int64_t CoarseMs() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
}

PYTHON_BINDINGS(module) {
  nb::class_<CancelToken>(module, "CancelToken",
                          "Stops the runs that it is given to, once any thread calls cancel().")
      .def(nb::init<>())
      .def("cancel", [](CancelToken& token) { token.is_cancelled = true; })
      .def_prop_ro("cancelled", [](const CancelToken& token) { return token.is_cancelled.load(); });
}

thread_local SignalWatch* innermost = nullptr;

}  // namespace

SignalWatch::SignalWatch() : outer_(std::exchange(innermost, this)) {}

SignalWatch::~SignalWatch() { innermost = outer_; }

void SignalWatch::RaiseLater(const nb::python_error& error) {
  if (innermost != nullptr) innermost->raised_.emplace(error);
}

bool SignalWatch::HasRaised() {
  if (raised_) return true;
  const int64_t now = CoarseMs();
  if (due_ms_ == 0) due_ms_ = now + kIntervalMs;
  if (now < due_ms_) return false;
  // Handlers run only on the main thread.
  if (gettid() != getpid()) {
    due_ms_ = INT64_MAX;
    return false;
  }
  const nb::gil_scoped_acquire gil;
  const uint64_t float_mode = FloatMode();
  SetFloatMode(callers_float_mode_);
  const bool has_raised = PyErr_CheckSignals() != 0;
  SetFloatMode(float_mode);
  if (has_raised) raised_.emplace();
  due_ms_ = CoarseMs() + kIntervalMs;
  return has_raised;
}

void SignalWatch::Reraise() {
  if (raised_) throw nb::python_error(*std::move(raised_));
}

}  // namespace openatc::python
