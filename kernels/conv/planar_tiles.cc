#include "kernels/conv/planar_tiles.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/planar_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/shuffle-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kMaxOutputs = HWY_TARGET == HWY_AVX2 ? 4 : 8;
constexpr int kOutputsInFlight = 8;

constexpr int RunsOfTile(int outputs) {
  if (outputs == 1) return 8;
  return outputs <= kMaxOutputs / 2 ? 4 : 3;
}

// The outputs lie in one panel.
template <int kOutputs, int kRuns = RunsOfTile(kOutputs)>
[[gnu::flatten]] HWY_NOINLINE void RunTiles(PlanarProduct& shared, int64_t first,
                                            std::span<const PixelRun> runs) {
  const PlanarProduct p = shared;  // a copy, which the stores cannot change
  const int64_t column = p.column + first;
  const float* panel = p.weights + (column / kPanelColumns * PackedSize(std::ssize(p.offsets), 1)) +
                       (column % kPanelColumns);
  for (const PixelRun* run = runs.data(); run < runs.data() + runs.size(); run += kRuns) {
    Floats sums[kOutputs][kRuns];
    const float* x[kRuns];
#pragma GCC unroll 8
    for (int v = 0; v < kRuns; ++v) {
      x[v] = p.x + run[v].from;
      Opaque(x[v]);
#pragma GCC unroll 8
      for (int r = 0; r < kOutputs; ++r)
        sums[r][v] = Splat(p.bias != nullptr ? p.bias[first + r] : 0);
    }
    for (int64_t i = 0; first == 0 && i < kRuns * p.upcoming_lines; ++i) {
      PrefetchToL2(shared.upcoming += kPanelColumns * sizeof(float));
    }
    // The next tile's results.
    auto ahead = reinterpret_cast<uintptr_t>(p.y + (first * p.y_plane) + run->to);
#pragma GCC unroll 8
    for (int r = 0; r < kOutputs; ++r, ahead += p.y_plane * sizeof(float)) {
#pragma GCC unroll 8
      for (int64_t i = kRuns * kLanes; i < 2 * kRuns * kLanes; i += kPanelColumns) {
        PrefetchToL1(ahead + ((i + kPanelColumns) * sizeof(float)));
      }
    }
    const float* weights = panel;
#pragma GCC unroll 1
    for (const int64_t offset : p.offsets) {
      Floats values[kRuns];
#pragma GCC unroll 8
      for (int v = 0; v < kRuns; ++v) values[v] = LoadFloats(x[v] + offset);
#pragma GCC unroll 8
      for (int r = 0; r < kOutputs; ++r) {
        const Floats weight = Splat(weights[r]);
#pragma GCC unroll 8
        for (int v = 0; v < kRuns; ++v) Accumulate(values[v], weight, sums[r][v]);
      }
      weights += kPanelColumns;
    }
#pragma GCC unroll 8
    for (int v = 0; v < kRuns; ++v) {
      const EdgeVector lanes(run[v].count);
      float* y = p.y + (first * p.y_plane) + run[v].to;
#pragma GCC unroll 8
      for (int r = 0; r < kOutputs; ++r, y += p.y_plane) {
        lanes.Store(Clip(sums[r][v], Splat(p.low), Splat(p.high)), y);
      }
    }
  }
}

void Multiply(PlanarProduct& p) {
  static constexpr auto kByOutputs = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{RunTiles<kIndex + 1>...};
  }(std::make_integer_sequence<int, kMaxOutputs>());
  // All outputs pass over some runs while their inputs are near.
  const size_t step = p.outputs <= kMaxOutputs ? p.runs.size() : kPixelRunStep;
  for (size_t run = 0; run < p.runs.size(); run += step) {
    for (int64_t first = 0, count = 0; first < p.outputs; first += count) {
      const int64_t left =
          std::min(p.outputs - first, kPanelColumns - ((p.column + first) % kPanelColumns));
      count = left > kMaxOutputs && left < 2 * kMaxOutputs ? DivideUp(left, 2)
                                                           : std::min<int64_t>(left, kMaxOutputs);
      const auto runs = p.runs.subspan(run, std::min(step, p.runs.size() - run));
      // So many outputs fill the pipeline with one run, so the last tile needs no spare ones.
      const size_t single =
          count == kOutputsInFlight ? runs.size() % RunsOfTile(kOutputsInFlight) : 0;
      if (single < runs.size()) kByOutputs[count - 1](p, first, runs.first(runs.size() - single));
      if (single > 0) RunTiles<kOutputsInFlight, 1>(p, first, runs.last(single));
    }
  }
}

HWY_INLINE void WriteZeros(float* to, int64_t begin, int64_t end) {
  // Otherwise this becomes a call of memset.
  for (int64_t i = begin; i < end; i += kLanes, Opaque(i)) StoreFloats(Splat(0), to + i);
}

// Every kStep-th of the values from `at` on. Those from `end` on are not read, and count as zero.
template <int kStep, bool kIsWhole>
HWY_INLINE Floats LoadEvery(const float* from, int64_t at, int64_t end) {
  if constexpr (kStep > 1) {
    return Evens(LoadEvery<kStep / 2, kIsWhole>(from, at, end),
                 LoadEvery<kStep / 2, kIsWhole>(from, at + (kStep / 2 * kLanes), end));
  } else if constexpr (kIsWhole) {
    return LoadFloats(from + at);
  } else {
    return at < end ? LoadFirst(from + at, std::min(end - at, kLanes)) : Splat(0);
  }
}

// Returns how many it writes, which are whole vectors. `count` is positive.
template <int kStep>
HWY_INLINE int64_t CopyEvery(const float* from, int64_t count, float* to) {
  const int64_t end = ((count - 1) * kStep) + 1;
  int64_t i = 0;
  for (; (i + kLanes) * kStep <= end; i += kLanes, Opaque(i)) {
    StoreFloats(LoadEvery<kStep, true>(from, i * kStep, end), to + i);
  }
  if (i == count) return i;
  StoreFloats(LoadEvery<kStep, false>(from, i * kStep, end), to + i);
  return i + kLanes;
}

[[gnu::flatten]] void CopyRows(const RowCopy& shared) {
  const RowCopy c = shared;
  const int64_t count = c.inside.size();
  for (int64_t row = 0; row < c.rows; ++row) {
    float* to = c.to + (row * c.to_stride);
    WriteZeros(to, 0, c.inside.begin);
    int64_t written = 0;
    if (count > 0) {
      const float* from = c.from + (row * c.from_stride);
      float* inside = to + c.inside.begin;
      for (int64_t i = 0; c.ahead != 0 && i < count * c.step; i += kPanelColumns) {
        PrefetchToL2(reinterpret_cast<uintptr_t>(from + i) + (c.ahead * sizeof(float)));
      }
      if (!CopiesByVectors(c.step)) {
        for (; written < count; ++written) inside[written] = from[written * c.step];
      } else if (c.step == 1) {
        written = CopyEvery<1>(from, count, inside);
      } else {
        written =
            c.step == 2 ? CopyEvery<2>(from, count, inside) : CopyEvery<4>(from, count, inside);
      }
    }
    WriteZeros(to, c.inside.begin + written, c.width);
  }
}

const PlanarTiles& TargetsPlanarTiles() {
  static constexpr PlanarTiles kTiles{kLanes, kMaxOutputs, Multiply, CopyRows};
  return kTiles;
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

const PlanarTiles& ActivePlanarTiles() { return SIMD_DISPATCH(TargetsPlanarTiles)(); }

}  // namespace openatc
#endif
