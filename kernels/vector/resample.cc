#include "kernels/vector/resample.h"

#include <algorithm>

namespace openatc {
namespace {

// The loops over `inner` vectorise. Taps come in pairs, which halves the passes over `y`.
template <typename T>
void BlendRows(const T* x, T* __restrict y, int64_t inner, const int64_t* positions,
               const T* weights, int64_t taps) {
  for (int64_t tap = 0; tap < taps; tap += 2) {
    const T* a = x + (positions[tap] * inner);
    const T* b = x + (positions[tap + 1] * inner);
    const T a_weight = weights[tap];
    const T b_weight = weights[tap + 1];
    if (tap == 0) {
      for (int64_t i = 0; i < inner; ++i) y[i] = (a[i] * a_weight) + (b[i] * b_weight);
    } else {
      for (int64_t i = 0; i < inner; ++i) y[i] += (a[i] * a_weight) + (b[i] * b_weight);
    }
  }
}

// `kTaps` is `taps`, or 0 for any number.
template <int64_t kTaps, typename T>
void BlendElements(const T* x, T* __restrict y, int64_t count, const int64_t* positions,
                   const T* weights, int64_t taps) {
  if (kTaps != 0) taps = kTaps;
  for (int64_t i = 0; i < count; ++i, positions += taps, weights += taps) {
    T sum = x[positions[0]] * weights[0];
    for (int64_t tap = 1; tap < taps; ++tap) sum += x[positions[tap]] * weights[tap];
    y[i] = sum;
  }
}

}  // namespace

template <typename T>
void Resample(const T* x, T* y, int64_t outer, int64_t inner, const ResampleTable<T>& table,
              ThreadPool& pool) {
  const int64_t size = table.output_size;
  const int64_t taps = table.taps;
  const auto blend = taps == 2   ? BlendElements<2, T>
                     : taps == 4 ? BlendElements<4, T>
                                 : BlendElements<0, T>;
  pool.ParallelFor(outer * size, inner * taps, [&](int64_t begin, int64_t end) {
    int64_t first = begin % size;
    for (int64_t plane = begin / size; begin < end; ++plane, first = 0) {
      const int64_t count = std::min(size - first, end - begin);
      const T* from = x + (plane * table.input_size * inner);
      const int64_t* positions = &table.positions[first * taps];
      const T* weights = &table.weights[first * taps];
      if (inner == 1) {
        blend(from, y + begin, count, positions, weights, taps);
      } else {
        for (int64_t i = 0; i < count; ++i) {
          BlendRows(from, y + ((begin + i) * inner), inner, positions + (i * taps),
                    weights + (i * taps), taps);
        }
      }
      begin += count;
    }
  });
}

template void Resample(const float*, float*, int64_t, int64_t, const ResampleTable<float>&,
                       ThreadPool&);
template void Resample(const double*, double*, int64_t, int64_t, const ResampleTable<double>&,
                       ThreadPool&);

}  // namespace openatc
