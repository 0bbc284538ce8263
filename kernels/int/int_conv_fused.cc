// The tile of an integer convolution that ends in levels, whose sums never leave the registers.
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/int/int_conv_parts.h"
#include "kernels/simd/amx.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_conv_fused.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/dot_tile-inl.h"
#include "kernels/int/int_conv_epilogue-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kTileRows = 6;

// Some strips of equal height, of up to 64 channels.
struct Strips {
  IntStrip first;
  ByteRuns runs;
  int64_t count;
  int64_t prefetch_share;  // of each
  int64_t channel;
  int64_t channels;
  int64_t at;  // in the output
  int64_t stride;
};

template <int kRows, int kVectors>
HWY_INLINE void AddRuns(const IntStrip& s, const ByteRuns& runs, Ints (&sums)[kRows][kVectors]) {
  const int8_t* b = s.b;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
  const uint8_t* const* rows = runs.table;
#pragma GCC unroll 1
  for (int64_t left = runs.segments; left > 0; --left, rows += runs.table_stride) {
    const uint8_t* a[kRows];
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) a[r] = rows[r];
    if (a[0] == runs.padding && std::equal(rows + 1, rows + kRows, rows)) [[unlikely]] {
      b += runs.run / kIntStep * kStepBytes;
      ahead += runs.run / (2 * kIntStep) * s.prefetch_step;
      continue;
    }
    AddRunOfDots(s, a, runs.offset, runs.offset + runs.run, b, ahead, sums);
  }
}

template <bool kHasResidual, int kRows, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void RunStrips(const IntConvEpilogue& epilogue,
                                             const Strips& shared) {
  // Copies, which no store of a byte can change.
  const IntConvEpilogue e = epilogue;
  const Strips strips = shared;
  IntStrip s = strips.first;
  ByteRuns runs = strips.runs;
  const __mmask64 bytes = _bzhi_u64(~uint64_t{0}, strips.channels);
  const auto lanes = [&](int v) {
    return static_cast<__mmask16>(v + 1 < kVectors ? ~0 : bytes >> (v * kLanes));
  };
  const auto load = [&](const void* array, int v) HWY_ATTR {
    return Floats{_mm512_maskz_loadu_ps(
        lanes(v), static_cast<const float*>(array) + strips.channel + (v * kLanes))};
  };
  uint8_t* const y = static_cast<uint8_t*>(e.y);
  for (int64_t left = strips.count, at = strips.at; left > 0; --left) {
    Ints sums[kRows][kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Ints offsets = hn::BitCast(IntTag(), load(e.offsets, v));
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) sums[r][v] = offsets;
    }
#pragma GCC unroll 6
    for (int r = kRows; r < 2 * kRows; ++r) {
      PrefetchToL1(reinterpret_cast<uintptr_t>(y) + at + (r * strips.stride));
      if (kHasResidual)
        PrefetchToL1(reinterpret_cast<uintptr_t>(e.residual) + at + (r * strips.stride));
    }
    AddRuns(s, runs, sums);
    runs.table += kRows;
    s.prefetch_distance += strips.prefetch_share;

    Floats values[kRows][kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Floats scales = load(e.scales, v);
      const Floats bias = load(e.bias, v);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) values[r][v] = Rescaled(sums[r][v], scales, bias);
    }
    const LevelWriter writer(kHasResidual ? e.sum.y : OwnLevels(e));
    const ResidualSum<IntConvEpilogue::Kind::kLevels> sum(e);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r, at += strips.stride) {
#pragma GCC unroll 4
      for (int v = 0; kHasResidual && v < kVectors; ++v) {
        const __m128i residual = _mm_maskz_loadu_epi8(lanes(v), e.residual + at + (v * kLanes));
        values[r][v] = sum.Quotient(values[r][v], Ints{_mm512_cvtepu8_epi32(residual)});
      }
      const auto value = [&](int64_t v, int64_t)
                             HWY_ATTR { return values[r][std::min<int64_t>(v, kVectors - 1)]; };
      _mm512_mask_storeu_epi8(y + at, bytes, writer.Narrow(value).raw);
    }
  }
}

template <bool kHasResidual, int kRows>
constexpr std::array kByVectors = {
    RunStrips<kHasResidual, kRows, 1>, RunStrips<kHasResidual, kRows, 2>,
    RunStrips<kHasResidual, kRows, 3>, RunStrips<kHasResidual, kRows, 4>};

// For each four panels, sweeps over all rows, and meanwhile prefetches the next four.
template <bool kHasResidual>
void MultiplyFused(const IntGemmArgs& args, const ByteRuns& given, const GemmBlock& block,
                   const IntConvEpilogue& e, int64_t first_channel, int64_t channels) {
  const IntLayout layout(args.k, args.n);
  const uint8_t* plain_rows[GemmPartition::kMaxRows];
  ByteRuns runs = given;
  if (runs.table == nullptr) {
    for (int64_t i = 0; i < block.rows; ++i) plain_rows[i] = args.a + (i * args.a_stride);
    runs = {.table = plain_rows, .run = layout.steps * kIntStep};
  }
  const int64_t count = DivideUp(block.rows, kTileRows);
  const int64_t tall = block.rows - (count * (kTileRows - 1));
  const int64_t prefetch_step = DivideUp(2 * kStepBytes, count);
  const int64_t end = block.column + block.columns;
  for (int64_t column = block.column; column < end; column += IntSums::kStride) {
    const int64_t columns = std::min(IntSums::kStride, end - column);
    const int64_t panels = DivideUp(columns, kPanelColumns);
    Strips strips{.first = {.b = args.packed_b + layout.PanelAt(column / kPanelColumns),
                            .panel_bytes = layout.PanelAt(1),
                            .prefetch_distance = layout.PanelAt(panels),
                            .prefetch_step = prefetch_step},
                  .runs = runs,
                  .count = tall,
                  .prefetch_share = layout.steps * prefetch_step / 2,
                  .channel = first_channel + column,
                  .channels = columns,
                  .at = (block.row * channels) + first_channel + column,
                  .stride = channels};
    kByVectors<kHasResidual, kTileRows>[panels - 1](e, strips);
    if (tall == count) continue;
    strips.runs.table += tall * kTileRows;
    strips.first.prefetch_distance += tall * strips.prefetch_share;
    strips.at += tall * kTileRows * channels;
    strips.count = count - tall;
    kByVectors<kHasResidual, kTileRows - 1>[panels - 1](e, strips);
  }
}

}  // namespace

FusedIntProduct* FusedProductFor(const IntConvEpilogue& e, int64_t rows) {
  if (rows < DivideUp(rows, kTileRows) * (kTileRows - 1)) return nullptr;
  return e.residual != nullptr ? MultiplyFused<true> : MultiplyFused<false>;
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace openatc {

FusedIntProduct* SelectFusedProduct([[maybe_unused]] const IntConvEpilogue& e,
                                    [[maybe_unused]] int64_t rows) {
#if HWY_TARGETS & HWY_AVX3
  if (e.kind == IntConvEpilogue::Kind::kLevels && ActiveIsa() >= Isa::kAvx512 && HasVnni() &&
      !HasAmx()) {
    return N_AVX3::FusedProductFor(e, rows);
  }
#endif
  return nullptr;
}

}  // namespace openatc
#endif
