// openatc._core: the thin native part of the Python package.
#include <unistd.h>

#include <vector>

#include "base/cancellation.h"
#include "base/exceptions.h"
#include "base/log.h"
#include "python/bindings.h"
#include "python/cancellation.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

std::vector<Binder>& Binders() {
  static std::vector<Binder> binders;
  return binders;
}

nb::object ErrorsAttribute(const char* name) {
  return nb::module_::import_("openatc._errors").attr(name);
}

// A finalising interpreter ends a daemon thread that asks for the GIL by unwinding its stack, which
// aborts in a destructor. Such a thread waits here instead, until the process has ended.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace

bool AddBinder(Binder binder) {
  Binders().push_back(binder);
  return true;
}

std::string FromBytes(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

void RaiseIfError(const Status& status) {
  if (status.ok()) return;
  ErrorsAttribute("raise_error")(ToText(CodeName(status.code())), ToText(status.ToString()),
                                 ToText(status.place()), ToText(status.cause()),
                                 ToText(status.fix()));
}

// Messages wait until the work is done, because reporting one can raise an exception.
void RunWithoutGil(FunctionRef<Status()> work, size_t stack_bytes) {
  std::vector<std::pair<Severity, std::string>> messages;
  Status status;
  SignalWatch signals;
  const auto is_interrupted = [&] { return signals.HasRaised(); };
  {
    const ReleasedGil released;
    const MessageCapture capture(
        [&](Severity severity, std::string_view text) { messages.emplace_back(severity, text); });
    const CancelScope cancel(is_interrupted);
    status = CatchingExceptions(work, stack_bytes);
  }
  signals.Reraise();
  for (const auto& [severity, text] : messages) {
    ErrorsAttribute(severity == Severity::kWarning ? "warn" : "note")(ToText(text));
  }
  RaiseIfError(status);
}

NB_MODULE(_core, module) {
  // A model that a global still holds at exit is no leak worth a report.
  nb::set_leak_warnings(false);
  module.attr("version") = OPENATC_VERSION;
  for (const Binder binder : Binders()) binder(module);
}

}  // namespace openatc::python
