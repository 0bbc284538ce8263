#include "kernels/gemm/row_product.h"

#include <algorithm>
#include <array>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/row_product.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kMaxRows = 4;
// The lines of `b`, its rows or columns, that are read side by side.
constexpr int kLines = HWY_TARGET == HWY_AVX2 ? 2 : 4;
// A line is fetched this many lines ahead, where lines are too short for the hardware to do it.
constexpr int64_t kLinesAhead = 24;
// Few enough rows at a time that long ones are still read nearly in order.
constexpr int64_t kRowsAtOnce = 32;

HWY_INLINE void PrefetchAhead(const float* place, int64_t stride) {
  PrefetchToL1(reinterpret_cast<uintptr_t>(place) + (kLinesAhead * stride * sizeof(float)));
}

// For each row, the products with kColumns contiguous columns, added up until each column has an
// equal share of the lanes.
template <int kRows, int kColumns>
HWY_INLINE std::array<Floats, kRows> Dots(const FewRows& rows, const StridedMatrix& b,
                                          const float* column) {
  std::array<Floats, kRows> totals;
  if constexpr (kColumns > kLines) {
    totals = Dots<kRows, kColumns / 2>(rows, b, column);
    const auto later = Dots<kRows, kColumns / 2>(rows, b, column + (kColumns / 2 * b.n_stride));
    for (int r = 0; r < kRows; ++r) totals[r] = PairSums(totals[r], later[r]);
  } else {
    Floats sums[kRows][kColumns];
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kColumns; ++i) sums[i / kColumns][i % kColumns] = Splat(0);
    ForVectors(b.k, [&](int64_t i, auto lanes) HWY_ATTR {
      Floats weights[kColumns];
#pragma GCC unroll 4
      for (int j = 0; j < kColumns; ++j) {
        PrefetchAhead(column + (j * b.n_stride) + i, b.n_stride);
        weights[j] = lanes.Load(column + (j * b.n_stride) + i);
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const Floats x = lanes.Load(rows.a + (r * rows.a_stride) + i);
#pragma GCC unroll 4
        for (int j = 0; j < kColumns; ++j) sums[r][j] = hn::MulAdd(x, weights[j], sums[r][j]);
      }
    });
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      totals[r] = sums[r][0];
      if constexpr (kColumns > 1) totals[r] = PairSums(totals[r], sums[r][1]);
      if constexpr (kColumns > 2) totals[r] = PairSums(totals[r], PairSums(sums[r][2], sums[r][3]));
    }
  }
  return totals;
}

template <int kRows>
[[gnu::flatten]] void MultiplyByColumns(FewRows rows, StridedMatrix b) {
  int64_t j = 0;
  for (; j + kLanes <= b.n; j += kLanes) {
    const auto sums = Dots<kRows, kLanes>(rows, b, b.data + (j * b.n_stride));
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      float* c = rows.c + (r * rows.c_stride) + j;
      StoreFloats(rows.adds ? LoadFloats(c) + sums[r] : sums[r], c);
    }
  }
  for (; j < b.n; ++j) {
    const auto sums = Dots<kRows, 1>(rows, b, b.data + (j * b.n_stride));
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      float& c = rows.c[(r * rows.c_stride) + j];
      c = rows.adds ? c + SumLanes(sums[r]) : SumLanes(sums[r]);
    }
  }
}

// Adds the products with the rows of `b` from `first` to `end`, for kVectors from `column`.
template <int kRows, int kVectors, typename Lanes>
HWY_INLINE void AddScaledRows(const FewRows& rows, const StridedMatrix& b, int64_t first,
                              int64_t end, int64_t column, Lanes lanes) {
  Floats sums[kRows][kVectors];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
  for (int64_t k = first; k < end; ++k) {
    Floats weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const float* from = b.data + (k * b.k_stride) + column + (v * kLanes);
      PrefetchAhead(from, b.k_stride);
      weights[v] = lanes.Load(from);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      const Floats x = Splat(rows.a[(r * rows.a_stride) + k]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* c = rows.c + (i / kVectors * rows.c_stride) + column + (i % kVectors * kLanes);
    lanes.Store(lanes.Load(c) + sums[i / kVectors][i % kVectors], c);
  }
}

template <int kRows>
[[gnu::flatten]] void MultiplyByRows(FewRows rows, StridedMatrix b) {
  for (int r = 0; r < kRows && !rows.adds; ++r) {
    std::fill_n(rows.c + (r * rows.c_stride), b.n, 0.0F);
  }
  for (int64_t first = 0; first < b.k; first += kRowsAtOnce) {
    const int64_t end = std::min(b.k, first + kRowsAtOnce);
    int64_t column = 0;
    for (; column + (kLines * kLanes) <= b.n; column += kLines * kLanes) {
      AddScaledRows<kRows, kLines>(rows, b, first, end, column, AllLanes());
    }
    ForVectors(b.n - column, [&](int64_t j, auto lanes) HWY_ATTR {
      AddScaledRows<kRows, 1>(rows, b, first, end, column + j, lanes);
    });
  }
}

void MultiplyByElements(FewRows rows, StridedMatrix b) {
  for (int64_t i = 0; i < rows.count * b.n; ++i) {
    const int64_t r = i / b.n;
    const int64_t j = i % b.n;
    float& c = rows.c[(r * rows.c_stride) + j];
    if (!rows.adds) c = 0;
    for (int64_t k = 0; k < b.k; ++k) {
      c += rows.a[(r * rows.a_stride) + k] * b.data[(k * b.k_stride) + (j * b.n_stride)];
    }
  }
}

void MultiplyRows(const FewRows& rows, const StridedMatrix& b) {
  static constexpr std::array kByColumns = {MultiplyByColumns<1>, MultiplyByColumns<2>,
                                            MultiplyByColumns<3>, MultiplyByColumns<4>};
  static constexpr std::array kByRows = {MultiplyByRows<1>, MultiplyByRows<2>, MultiplyByRows<3>,
                                         MultiplyByRows<4>};
  const bool has_whole_columns = b.k_stride == 1 && (b.n_stride != 1 || b.n == 1);
  if (!has_whole_columns && b.n_stride != 1) return MultiplyByElements(rows, b);
  for (int64_t first = 0; first < rows.count; first += kMaxRows) {
    FewRows part = rows;
    part.a += first * rows.a_stride;
    part.c += first * rows.c_stride;
    const int64_t count = std::min<int64_t>(kMaxRows, rows.count - first);
    (has_whole_columns ? kByColumns : kByRows)[count - 1](part, b);
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void MultiplyRows(const FewRows& rows, const StridedMatrix& b) {
  SIMD_DISPATCH(MultiplyRows)(rows, b);
}

}  // namespace openatc
#endif
