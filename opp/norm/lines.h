// Plain loops along an axis, for the types and cases that have no tuned kernel.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/thread_pool.h"
#include "graph/shapes/shape.h"
#include "kernels/vector/reduce.h"

namespace openatc {

// An axis past the last has one element.
inline AxisSplit SplitAtAxis(DimsRef dims, size_t axis) {
  if (axis >= dims.size()) return {.outer = Product(dims)};
  return {Product(dims.take_front(axis)), dims[axis], Product(dims.drop_front(axis + 1))};
}

// Calls `visit` with the position of each line's first element. The others follow `inner` apart.
inline void ForEachLine(ThreadPool& pool, const AxisSplit& split,
                        FunctionRef<void(int64_t)> visit) {
  pool.ParallelFor(split.outer * split.inner, 4 * split.count, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      visit((line / split.inner * split.count * split.inner) + (line % split.inner));
    }
  });
}

// Its range holds any sum of squares of finite Ts.
template <typename T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

struct Statistics {
  double InverseDeviation(double epsilon) const { return 1 / std::sqrt(variance + epsilon); }

  double mean = 0;
  double variance = 0;
};

// Of element(0) to element(count - 1). Without `centers` the mean counts as 0.
template <typename Element>
Statistics StatisticsOf(int64_t count, Element element, bool centers = true) {
  const auto size = static_cast<double>(count);
  double sum = 0;
  for (int64_t i = 0; centers && i < count; ++i) sum += element(i);
  const double mean = sum / size;
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += (element(i) - mean) * (element(i) - mean);
  return {mean, squares / size};
}

}  // namespace openatc
