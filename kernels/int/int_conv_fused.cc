// The tile of an integer convolution that ends in levels, whose sums never leave the registers.
#include <algorithm>
#include <array>
#include <bit>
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
// So many columns repay looking for zeros, if no more of the steps remain.
constexpr int64_t kMinListedColumns = 256;
constexpr double kMostListedShare = 0.92;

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
  const int32_t* terms;  // null, or what ListTerms has written for the first strip
};

// Writes the steps in which any row of a strip has a byte other than zero: for each run their
// count, and then their offsets. Returns the new end, past which it may write one vector.
int32_t* ListTerms(const ByteRuns& runs, int64_t row, int64_t rows, int32_t* to) {
  const int64_t steps = runs.run / kIntStep;
  for (int64_t segment = 0; segment < runs.segments; ++segment) {
    const uint8_t* const* a = runs.table + (segment * runs.table_stride) + row;
    int32_t* const count = to++;
    Ints offsets = hn::ShiftLeft<2>(hn::Iota(IntTag(), 0));
    for (int64_t step = 0; step < steps; step += kLanes) {
      const EdgeVector edge(steps - step);
      __m512i any = _mm512_setzero_si512();
#pragma GCC unroll 6
      for (int64_t r = 0; r < kTileRows; ++r) {
        any |= _mm512_maskz_loadu_epi32(edge.mask,
                                        a[std::min(r, rows - 1)] + runs.offset + (step * kIntStep));
      }
      const __mmask16 marks = _mm512_test_epi32_mask(any, any);
      _mm512_storeu_si512(to, _mm512_maskz_compress_epi32(marks, offsets.raw));
      to += std::popcount(marks);
      offsets += hn::Set(IntTag(), kLanes * kIntStep);
    }
    *count = static_cast<int32_t>(to - count - 1);
  }
  return to;
}

// The lists of a block's strips, of which the first `tall` have a row more.
struct TermLists {
  TermLists() = default;
  // They stay null where they would skip too little.
  TermLists(const ByteRuns& runs, int64_t count, int64_t tall, int32_t* memory) {
    const auto entries = static_cast<double>(runs.segments * (1 + (runs.run / kIntStep)));
    int32_t* end = memory;
    const int32_t* after_tall = memory;
    for (int64_t i = 0, row = 0; i < count; ++i) {
      const int64_t rows = i < tall ? kTileRows : kTileRows - 1;
      end = ListTerms(runs, row, rows, end);
      row += rows;
      if (i < tall) after_tall = end;
      // The first strip lies at an edge, and tells little.
      if (i > 0 && static_cast<double>(end - memory) >
                       kMostListedShare * entries * static_cast<double>(i + 1))
        return;
    }
    share = static_cast<double>(end - memory) / (entries * static_cast<double>(count));
    of_tall = memory;
    of_short = after_tall;
  }

  double share = 1;
  const int32_t* of_tall = nullptr;
  const int32_t* of_short = nullptr;
};

// Moves `terms` on to the next run's, and `ahead` with them.
template <int kRows, int kVectors>
HWY_INLINE void AddListedSteps(const IntStrip& s, const uint8_t* const (&a)[kRows], const int8_t* b,
                               const int32_t*& terms, uintptr_t& ahead,
                               Ints (&sums)[kRows][kVectors]) {
  const int64_t panel_bytes = s.panel_bytes;
  const auto add = [&](int64_t at) HWY_ATTR {
    const int8_t* step = b + (at * kPanelColumns);
    Opaque(step);
    AddStepOfDots(a, at, step, panel_bytes, sums);
  };
  const int32_t count = *terms++;
  const int32_t* const end = terms + count;
  if (count % 2 != 0) add(*terms++);
#pragma GCC unroll 1
  for (; terms < end; terms += 2, ahead += s.prefetch_step) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) PrefetchToL2(ahead + (v * panel_bytes));
    add(terms[0]);
    add(terms[1]);
  }
}

// With kIsListed, it moves `terms` on to the next strip's.
template <bool kIsListed, int kRows, int kVectors>
HWY_INLINE void AddRuns(const IntStrip& s, const ByteRuns& runs, const int32_t*& terms,
                        Ints (&sums)[kRows][kVectors]) {
  const int8_t* b = s.b;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
  const uint8_t* const* rows = runs.table;
#pragma GCC unroll 1
  for (int64_t left = runs.segments; left > 0; --left, rows += runs.table_stride) {
    const uint8_t* a[kRows];
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) a[r] = rows[r];
    if constexpr (kIsListed) {
#pragma GCC unroll 6
      for (const uint8_t*& row : a) Opaque(row += runs.offset);
      AddListedSteps(s, a, b, terms, ahead, sums);
      b += runs.run * kPanelColumns;
    } else if (a[0] == runs.padding && std::equal(rows + 1, rows + kRows, rows)) [[unlikely]] {
      b += runs.run / kIntStep * kStepBytes;
      ahead += runs.run / (2 * kIntStep) * s.prefetch_step;
    } else {
      AddRunOfDots(s, a, runs.offset, runs.offset + runs.run, b, ahead, sums);
    }
  }
}

template <bool kHasResidual, bool kIsListed, int kRows, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void RunStrips(const IntConvEpilogue& epilogue,
                                             const Strips& shared) {
  // Copies, which no store of a byte can change.
  const IntConvEpilogue e = epilogue;
  const Strips strips = shared;
  IntStrip s = strips.first;
  ByteRuns runs = strips.runs;
  const int32_t* terms = strips.terms;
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
    AddRuns<kIsListed>(s, runs, terms, sums);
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
    const auto store = [&](const auto& sum) HWY_ATTR {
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
    };
    if (kHasResidual && e.affine_sum) {
      store(AffineResidualSum(e));
    } else {
      store(ResidualSum<IntConvEpilogue::Kind::kLevels>(e));
    }
  }
}

template <bool kHasResidual, bool kIsListed, int kRows>
constexpr std::array kByVectors = {
    RunStrips<kHasResidual, kIsListed, kRows, 1>, RunStrips<kHasResidual, kIsListed, kRows, 2>,
    RunStrips<kHasResidual, kIsListed, kRows, 3>, RunStrips<kHasResidual, kIsListed, kRows, 4>};

template <bool kHasResidual, int kRows>
void Run(const IntConvEpilogue& e, const Strips& strips) {
  (strips.terms != nullptr
       ? kByVectors<kHasResidual, true, kRows>
       : kByVectors<kHasResidual, false, kRows>)[DivideUp(strips.channels, kPanelColumns) - 1](
      e, strips);
}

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
  const TermLists lists =
      args.n >= kMinListedColumns
          ? TermLists(runs, count, tall, reinterpret_cast<int32_t*>(args.scratch))
          : TermLists();
  const int64_t end = block.column + block.columns;
  for (int64_t column = block.column; column < end; column += IntSums::kStride) {
    const int64_t columns = std::min(IntSums::kStride, end - column);
    const int64_t panels = DivideUp(columns, kPanelColumns);
    Strips strips{
        .first = {.b = args.packed_b + layout.PanelAt(column / kPanelColumns),
                  .panel_bytes = layout.PanelAt(1),
                  .prefetch_distance = layout.PanelAt(panels),
                  .prefetch_step = std::min(
                      std::max(kStepBytes, prefetch_step),
                      static_cast<int64_t>(static_cast<double>(prefetch_step) / lists.share))},
        .runs = runs,
        .count = tall,
        .prefetch_share = layout.steps * prefetch_step / 2,
        .channel = first_channel + column,
        .channels = columns,
        .at = (block.row * channels) + first_channel + column,
        .stride = channels,
        .terms = lists.of_tall};
    Run<kHasResidual, kTileRows>(e, strips);
    if (tall == count) continue;
    strips.runs.table += tall * kTileRows;
    strips.first.prefetch_distance += tall * strips.prefetch_share;
    strips.at += tall * kTileRows * channels;
    strips.count = count - tall;
    strips.terms = lists.of_short;
    Run<kHasResidual, kTileRows - 1>(e, strips);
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
