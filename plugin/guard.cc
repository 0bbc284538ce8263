#include "plugin/guard.h"

#include <llvm/ADT/ScopeExit.h>

#include <exception>
#include <utility>

#include "plugin/plugin_activity.h"

namespace openatc {
namespace {

struct RunningCallback {
  ThreadPool* pool;
  std::string reasons;
  std::string job_failure;
};

thread_local RunningCallback* running = nullptr;

// Empty on success.
std::string Attempt(FunctionRef<uint32_t()> call) {
  try {
    const uint32_t result = call();
    return result == 0 ? "" : fmt::format("failed with status {:#x}", result);
  } catch (const std::exception& exception) {
    return fmt::format("threw an exception: {}", exception.what());
  } catch (...) {
    return "threw an exception";
  }
}

}  // namespace

Status CallPlugin(const PluginCallback& callback, FunctionRef<uint32_t()> call, ThreadPool* pool) {
  RunningCallback current{pool};
  RunningCallback* const outer = std::exchange(running, &current);
  const auto restore = llvm::make_scope_exit([&] { running = outer; });
  const PluginActivity activity(callback);
  std::string failure = Attempt(call);
  if (!current.job_failure.empty()) failure = "ran a parallel job that " + current.job_failure;
  return failure.empty() ? OkStatus() : PluginFault(callback, failure + current.reasons);
}

Status PluginFault(const PluginCallback& callback, std::string_view what) {
  return Error(Code::kPlugin, "{} of {}, in {}, {}", callback.name, callback.type,
               callback.library.empty() ? "the application" : callback.library, what)
      .Fix(
          "check the node's inputs and attributes against what the plugin accepts, or correct "
          "the plugin");
}

bool ExplainToCaller(std::string_view reason) {
  constexpr size_t kEnough = 1 << 14;
  if (running == nullptr) return false;
  if (running->reasons.size() < kEnough) running->reasons.append("\n         ").append(reason);
  return true;
}

ThreadPool* CallbackPool() { return running == nullptr ? nullptr : running->pool; }

void JobGuard::Run(FunctionRef<void()> job) {
  std::string failure = Attempt([&] {
    job();
    return 0U;
  });
  if (!failure.empty() && !has_failed_.exchange(true)) failure_ = std::move(failure);
}

bool JobGuard::Finish() {
  if (has_failed_ && running != nullptr) running->job_failure = failure_;
  return !has_failed_;
}

}  // namespace openatc
