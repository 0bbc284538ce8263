// Resampling along one axis: each output is a weighted sum of a few inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "base/thread_pool.h"

namespace openatc {

// Output i reads the entries [i * taps, (i + 1) * taps) of both lists.
template <typename T>
struct ResampleTable {
  int64_t input_size = 0;
  int64_t output_size = 0;
  int64_t taps = 0;  // even, if there are weights
  std::vector<int64_t> positions;
  std::vector<T> weights;
};

// From x[outer, input_size, inner] to y[outer, output_size, inner]. Floats have resampler.h.
void Resample(const double* x, double* y, int64_t outer, int64_t inner,
              const ResampleTable<double>& table, ThreadPool& pool);

}  // namespace openatc
