// A few rows are bound by reading the weights, and widen them in registers.
#include "kernels/gemm/half_gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/gemm/paired_weights.h"
#include "kernels/gemm/widened_gemm.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/half_gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/narrow_weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kMaxTileRows = 4;

// Writes the products of kRows rows with the block's columns, kColumnStep apart.
template <FloatFormat kFormat, int kRows>
[[gnu::flatten]] void MultiplyHalves(const GemmArgs& args, const uint16_t* b,
                                     const GemmBlock& block, float* products) {
  constexpr int kVectors = HWY_TARGET == HWY_AVX2 && kRows > 2 ? 2 : 4;
  // The next panels are fetched in their own order, as fast as these are read.
  constexpr int64_t kStepBytes = kVectors * kLanes * sizeof(uint16_t);
  uintptr_t ahead =
      reinterpret_cast<uintptr_t>(b) + ((block.column + kColumnStep) * args.k * sizeof(uint16_t));
  const int64_t depth = args.k;
  const int64_t a_stride = args.a_stride;
  const float* const a = args.a + (block.row * a_stride);
  for (int64_t first = 0; first < block.columns; first += kVectors * kLanes) {
    const uint16_t* weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      // Vectors past the last column repeat the first.
      const int64_t j =
          block.column + first + (first + (v * kLanes) < block.columns ? v * kLanes : 0);
      weights[v] = b + (j / kPanelColumns * depth * kPanelColumns) + (j % kPanelColumns);
    }
    Floats sums[kRows][kVectors];
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
    for (int64_t k = 0; k < depth; ++k, ahead += kStepBytes) {
      PrefetchToL1(ahead);
      if constexpr (kStepBytes > 64) PrefetchToL1(ahead + 64);
      Floats wide[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        wide[v] = LoadHalves<kFormat>(weights[v] + (k * kPanelColumns));
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const Floats x = Splat(a[(r * a_stride) + k]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) Accumulate(x, wide[v], sums[r][v]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) {
      StoreFloats(sums[i / kVectors][i % kVectors],
                  products + (i / kVectors * kColumnStep) + first + (i % kVectors * kLanes));
    }
  }
}

template <FloatFormat kFormat>
constexpr std::array kByRows = {MultiplyHalves<kFormat, 1>, MultiplyHalves<kFormat, 2>,
                                MultiplyHalves<kFormat, 3>, MultiplyHalves<kFormat, 4>};

void MultiplyFewRows(const GemmArgs& args, StoredFloats b, int64_t column) {
  const auto& tiles =
      b.format == FloatFormat::kF16 ? kByRows<FloatFormat::kF16> : kByRows<FloatFormat::kBf16>;
  GemmBlock block{.column = column, .columns = std::min(kColumnStep, args.n - column)};
  for (; block.row < args.m; block.row += block.rows) {
    block.rows = std::min<int64_t>(kMaxTileRows, args.m - block.row);
    HWY_ALIGN float products[kMaxTileRows * kColumnStep];
    tiles[block.rows - 1](args, static_cast<const uint16_t*>(b.data), block, products);
    FinishBlock(args, block, products);
  }
}

// Divides each column by its scale, if there are any. Those are powers of two, or 0.
void WidenHalves(StoredFloats b, int64_t first, int64_t rows, const float* scales, float* to) {
  constexpr int kVectors = kPanelColumns / kLanes;
  Floats factors[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    const Floats scale = scales != nullptr ? LoadFloats(scales + (v * kLanes)) : Splat(1);
    factors[v] = hn::IfThenElseZero(scale > Splat(0), Splat(1) / scale);
  }
  for (int64_t i = 0; i < rows * kPanelColumns; i += kPanelColumns) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      StoreFloats(LoadStored(b, first + i + (v * kLanes)) * factors[v], to + i + (v * kLanes));
    }
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

constexpr int64_t kMaxFewRows = 16;

}  // namespace

int64_t HalfGemmScratch(int64_t m, int threads) {
  return m <= kMaxFewRows ? 0 : WidenedGemmScratch(threads);
}

void HalfGemm(const GemmArgs& args, StoredFloats b, void* scratch, ThreadPool& pool) {
  if (args.m > kMaxFewRows) {
    const GemmArgs::Pairing& pairing = args.pairing;
    const auto widen = [&](int64_t panel, int64_t first_row, int64_t rows, float* to) {
      const float* scales = pairing.columns;
      if (scales != nullptr) {
        const int64_t slice = first_row / PairedShape{args.k, args.n, args.k}.slices()[0].run;
        scales += (slice * pairing.slice_stride) + (panel * kPanelColumns);
      }
      SIMD_DISPATCH(WidenHalves)(b, ((panel * args.k) + first_row) * kPanelColumns, rows, scales,
                                 to);
    };
    GemmArgs product = args;
    product.stored_b = b.data;
    product.stored_row_bytes = kPanelColumns * b.ElementBytes();
    return WidenedGemm(product, widen, scratch, pool);
  }
  const auto multiply = SIMD_DISPATCH(MultiplyFewRows);
  const double work =
      static_cast<double>(std::max<int64_t>(args.m, 4) * args.n) * static_cast<double>(args.k);
  RunTasks(&pool, ThreadsWorthUsing(&pool, work), DivideUp(args.n, kColumnStep),
           [&](int64_t task, int /*worker*/) { multiply(args, b, task * kColumnStep); });
}

}  // namespace openatc
#endif
