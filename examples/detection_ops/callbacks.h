// What the callbacks of the package's operators share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/custom_op.h"

namespace detection {

// A shape rule sees this for a free dim, and is called again with real sizes before Execute. So
// Execute can rely on all that the rule has checked.
constexpr int64_t kFree = -1;

inline bool MayEqual(int64_t a, int64_t b) { return a == kFree || b == kFree || a == b; }

inline bool MayEqual(const gert::Shape& a, const gert::Shape& b) {
  if (a.GetDimNum() != b.GetDimNum()) return false;
  for (size_t axis = 0; axis < a.GetDimNum(); ++axis) {
    if (!MayEqual(a[axis], b[axis])) return false;
  }
  return true;
}

inline ge::graphStatus Refuse(const gert::ExtendedKernelContext* context, const char* reason) {
  context->SetErrorMessage(reason);
  return ge::GRAPH_FAILED;
}

// Null on failure.
template <typename T>
T* AllocateOutput(gert::EagerOpExecutionContext* context, size_t index, const gert::Shape& shape,
                  ge::DataType type) {
  gert::Tensor* tensor = context->MallocOutputTensor(index, {shape, shape}, {}, type);
  return tensor != nullptr ? tensor->GetData<T>() : nullptr;
}

}  // namespace detection
