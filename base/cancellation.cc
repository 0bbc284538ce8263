#include "base/cancellation.h"

#include <utility>

namespace openatc {
namespace {

thread_local const CancelScope* current = nullptr;

}  // namespace

CancelScope::CancelScope(FunctionRef<bool()> is_cancelled)
    : is_cancelled_(is_cancelled), outer_(std::exchange(current, this)) {}

CancelScope::~CancelScope() { current = outer_; }

const CancelScope* CancelScope::Current() { return current; }

Status Cancelled() {
  return Error(Code::kCancelled, "the call was cancelled")
      .Fix("allow it more time, or check the trip counts and conditions of the model's loops");
}

}  // namespace openatc
