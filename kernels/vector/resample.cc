#include "kernels/vector/resample.h"

namespace openatc {

void Resample(const double* x, double* y, int64_t outer, int64_t inner,
              const ResampleTable<double>& table, ThreadPool& pool) {
  const int64_t taps = table.taps;
  pool.ParallelFor(outer * table.output_size, inner * taps, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const double* line = x + (row / table.output_size * table.input_size * inner);
      const int64_t first = row % table.output_size * taps;
      double* __restrict to = y + (row * inner);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const double* from = line + (table.positions[first + tap] * inner);
        const double weight = table.weights[first + tap];
        for (int64_t i = 0; i < inner; ++i) to[i] = (tap == 0 ? -0.0 : to[i]) + (from[i] * weight);
      }
    }
  });
}

}  // namespace openatc
