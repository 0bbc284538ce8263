// The one way in which the library calls a plugin's code.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/thread_pool.h"

namespace openatc {

struct PluginCallback {
  std::string_view name;     // "Execute"
  std::string_view type;     // of the operator
  std::string_view library;  // empty for the application's own code
};

// Turns an exception, or a result other than zero, into an error that names the callback and the
// plugin. `pool`, if there is one, runs the kernels that the callback launches.
Status CallPlugin(const PluginCallback& callback, FunctionRef<uint32_t()> call,
                  ThreadPool* pool = nullptr);

// An error for a callback that succeeded, but broke its contract as `what` says.
Status PluginFault(const PluginCallback& callback, std::string_view what);

// Keeps the reason that one of the library's calls refused, for the error of the callback that is
// running on this thread. Returns false if none is.
bool ExplainToCaller(std::string_view reason);

// The pool of the callback that is running on this thread, or null.
ThreadPool* CallbackPool();

// Runs a plugin's code on the pool's workers, which no exception may reach.
class JobGuard {
 public:
  // From any thread.
  void Run(FunctionRef<void()> job);
  // On the callback's thread. False if a job threw, which also fails the callback.
  bool Finish();

 private:
  std::atomic<bool> has_failed_ = false;
  std::string failure_;
};

}  // namespace openatc
