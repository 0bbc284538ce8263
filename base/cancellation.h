// Stopping long work at the caller's wish.
#pragma once

#include "base/status.h"
#include "base/thread_pool.h"

namespace openatc {

// While it lives, this thread's work asks `is_cancelled` between its steps, such as nodes and
// iterations. So that has to be cheap, and must outlive the scope. Scopes nest, and each is asked.
class CancelScope {
 public:
  explicit CancelScope(FunctionRef<bool()> is_cancelled);
  ~CancelScope();
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;

  static const CancelScope* Current();  // null if there is none

  bool IsCancelled() const { return is_cancelled_() || (outer_ && outer_->IsCancelled()); }

 private:
  FunctionRef<bool()> is_cancelled_;
  const CancelScope* outer_;
};

[[gnu::cold]] Status Cancelled();

// A loop looks `scope` up once.
inline Status CheckCancellation(const CancelScope* scope = CancelScope::Current()) {
  return scope != nullptr && scope->IsCancelled() ? Cancelled() : OkStatus();
}

}  // namespace openatc
