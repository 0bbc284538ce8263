// Runs Python operators in the interpreter that has loaded the library.
#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "plugin/python/host.h"
#include "plugin/resolver.h"
#include "python/bindings.h"
#include "python/cancellation.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

class InterpreterHost final : public PythonHost {
 public:
  Result<std::vector<std::string>> Exchange(ArrayRef<std::string_view> request) override {
    ++num_calls_;
    Result<std::vector<std::string>> reply =
        is_open_ ? Ask(request) : Error(Code::kCancelled, "Python is shutting down");
    --num_calls_;
    return reply;
  }

  void Open(nb::handle answer) {
    answer_ = answer.inc_ref();  // for good, since an operator may run until the process ends
    is_open_ = true;
  }

  // A finalising interpreter ends any thread that asks for the GIL, without regard to its stack.
  // So running calls get a moment to finish, and no further one starts.
  void Close() {
    is_open_ = false;
    const nb::gil_scoped_release release;
    for (int waited = 0; num_calls_ > 0 && waited < kMaxWaitMs; ++waited) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // The threads that were making them do not exist in a child.
  void ForgetCalls() { num_calls_ = 0; }

 private:
  static constexpr int kMaxWaitMs = 5000;

  Result<std::vector<std::string>> Ask(ArrayRef<std::string_view> request) const {
    const nb::gil_scoped_acquire gil;
    try {
      // Copies, since an operator may change its inputs or keep them.
      nb::list parts;
      for (const std::string_view part : request) {
        parts.append(nb::bytearray(part.data(), part.size()));
      }
      const nb::object answer = answer_(parts);
      Borrower borrower;
      std::vector<std::string> reply;
      for (const nb::handle part : answer) reply.emplace_back(borrower.BorrowBytes(part));
      return reply;
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) return Error(Code::kPlugin, "{}", error.what());
      SignalWatch::RaiseLater(error);
      return Error(Code::kCancelled, "the operator was interrupted");
    }
  }

  nb::handle answer_;
  std::atomic<bool> is_open_ = false;
  std::atomic<int> num_calls_ = 0;
};

const std::shared_ptr<InterpreterHost>& TheHost() {
  static const auto* const host = new auto(std::make_shared<InterpreterHost>());
  return *host;
}

void PublishNewOperators() {
  for (const OpDef* def : ValueOrRaise(FetchPythonOperators(TheHost()))) PublishPythonForm(*def);
}

PYTHON_BINDINGS(module) {
  TheHost();
  pthread_atfork(nullptr, nullptr, [] { TheHost()->ForgetCalls(); });
  module.def("open_python_host", [](nb::handle answer) { TheHost()->Open(answer); });
  module.def("close_python_host", [] { TheHost()->Close(); });
  module.def("publish_python_operators", &PublishNewOperators);
}

}  // namespace
}  // namespace openatc::python
