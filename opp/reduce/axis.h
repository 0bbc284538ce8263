// What the operators that work along an axis share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/thread_pool.h"
#include "graph/data/dtype.h"
#include "graph/shapes/shape.h"
#include "kernels/vector/reduce.h"

namespace openatc {

// What ONNX lets sums and products take.
inline constexpr TypeSet kAccumulatedTypes{kFloatTypes, kIndexTypes, DType::kU32, DType::kU64};

inline constexpr int64_t kMaxLanes = 256;

// Neighbouring lines along the axis, which a loop can advance together. Element i of line j is at
// `input + i * inner + j`, and its result at `output + j`.
struct Lanes {
  int64_t input;
  int64_t output;
  int64_t count;  // at most kMaxLanes
};

inline AxisSplit SplitAround(DimsRef dims, int axis) {
  return {Product(dims.take_front(axis)), dims[axis], Product(dims.drop_front(axis + 1))};
}

inline void ForEachLanes(const AxisSplit& split, ThreadPool& pool, FunctionRef<void(Lanes)> visit) {
  const int64_t groups = (split.inner + kMaxLanes - 1) / kMaxLanes;
  const int64_t cost = (split.count + 1) * std::min(split.inner, kMaxLanes);
  pool.ParallelFor(split.outer * groups, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / groups;
      const int64_t first = task % groups * kMaxLanes;
      visit({outer * split.count * split.inner + first, outer * split.inner + first,
             std::min(kMaxLanes, split.inner - first)});
    }
  });
}

}  // namespace openatc
