// Packs the right operand of the matrix product into panels.
#include <algorithm>
#include <cstdint>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm_pack.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/bf16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Rows `first_k` and later of one panel, for any strides and any number of columns.
void PackElements(const StridedMatrix& b, int64_t first_k, float scale, float* panel) {
  for (int64_t k = first_k; k < b.k; ++k) {
    for (int64_t j = 0; j < kPanelColumns; ++j) {
      panel[(k * kPanelColumns) + j] =
          j < b.n ? scale * b.data[(k * b.k_stride) + (j * b.n_stride)] : 0.0F;
    }
  }
}

// Whole panels from contiguous rows. A few rows at a time, so that both sides are read in order.
void PackRows(const StridedMatrix& b, float scale, float* packed) {
  constexpr int64_t kRowsAtOnce = 8;
  const StridedMatrix source = b;
  for (int64_t first = 0; first < source.k; first += kRowsAtOnce) {
    const int64_t end = std::min(source.k, first + kRowsAtOnce);
    for (int64_t column = 0; column < source.n; column += kPanelColumns) {
      for (int64_t k = first; k < end; ++k) {
        const float* from = source.data + (k * source.k_stride) + column;
        float* to = packed + (column * source.k) + (k * kPanelColumns);
        for (int64_t j = 0; j < kPanelColumns; j += kLanes) {
          StoreFloats(LoadFloats(from + j) * Splat(scale), to + j);
        }
      }
    }
  }
}

// One whole panel from contiguous columns. Returns the number of rows that it has packed.
int64_t PackColumns([[maybe_unused]] const StridedMatrix& b, [[maybe_unused]] float scale,
                    [[maybe_unused]] float* panel) {
#if HWY_TARGET <= HWY_AVX2
  // Each half of a register transposes 4 x 4 elements.
  const hn::FixedTag<float, 8> tag;
  const hn::FixedTag<float, 4> half;
  const int64_t stride = b.n_stride;
  const int64_t rows = b.k / 4 * 4;
  for (int64_t j = 0; j < kPanelColumns; j += 8) {
    const float* from = b.data + (j * stride);
    for (int64_t k = 0; k < rows; k += 4) {
      const auto load = [&](int64_t i) HWY_ATTR {
        return hn::Set(tag, scale) * hn::Combine(tag,
                                                 hn::LoadU(half, from + ((i + 4) * stride) + k),
                                                 hn::LoadU(half, from + (i * stride) + k));
      };
      const auto store = [&](auto even, auto odd, int64_t row) HWY_ATTR {
        float* to = panel + (row * kPanelColumns) + j;
        hn::StoreU(hn::InterleaveLower(tag, even, odd), tag, to);
        hn::StoreU(hn::InterleaveUpper(tag, even, odd), tag, to + kPanelColumns);
      };
      const auto x0 = load(0);
      const auto x1 = load(1);
      const auto x2 = load(2);
      const auto x3 = load(3);
      store(hn::InterleaveLower(tag, x0, x2), hn::InterleaveLower(tag, x1, x3), k);
      store(hn::InterleaveUpper(tag, x0, x2), hn::InterleaveUpper(tag, x1, x3), k + 2);
    }
  }
  return rows;
#else
  return 0;
#endif
}

}  // namespace

void PackPanels(const StridedMatrix& b, float scale, float* packed) {
  int64_t column = 0;
  if (b.n_stride == 1) {
    column = b.n / kPanelColumns * kPanelColumns;
    PackRows({b.data, b.k, column, b.k_stride, 1}, scale, packed);
  }
  for (; column < b.n; column += kPanelColumns) {
    const StridedMatrix part{b.data + (column * b.n_stride), b.k,
                             std::min(kPanelColumns, b.n - column), b.k_stride, b.n_stride};
    float* panel = packed + (column * b.k);
    const bool is_transposed = b.k_stride == 1 && part.n == kPanelColumns;
    PackElements(part, is_transposed ? PackColumns(part, scale, panel) : 0, scale, panel);
  }
}

void NarrowPanels(const float* packed, int64_t k, int64_t n, float* words) {
  for (int64_t column = 0; column < n; column += kPanelColumns) {
    for (int64_t row = 0; row < k; row += 2, words += kPanelColumns) {
      const float* even = packed + (column * k) + (row * kPanelColumns);
      for (int64_t j = 0; j < kPanelColumns; j += kLanes) {
        const Floats odd = row + 1 < k ? LoadFloats(even + kPanelColumns + j) : Splat(0);
        StoreFloats(JoinHalves(RoundToBf16(LoadFloats(even + j)), RoundToBf16(odd)), words + j);
      }
    }
  }
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void PackB(const StridedMatrix& b, float* packed, float scale, ThreadPool* pool) {
  if (b.k == 0 || b.n == 0) return;
  const auto pack = [&](int64_t first_panel, int64_t end_panel) {
    const int64_t column = first_panel * kPanelColumns;
    StridedMatrix part = b;
    part.data += column * b.n_stride;
    part.n = std::min(b.n, end_panel * kPanelColumns) - column;
    SIMD_DISPATCH(PackPanels)(part, scale, packed + (column * b.k));
  };
  ForRanges(pool, DivideUp(b.n, kPanelColumns), b.k * kPanelColumns, pack);
}

void NarrowPanels(const float* packed, int64_t k, int64_t n, float* words) {
  SIMD_DISPATCH(NarrowPanels)(packed, k, n, words);
}

}  // namespace openatc
#endif
