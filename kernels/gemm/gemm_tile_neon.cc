// NEON has no broadcast from memory inside a multiplication, but it can multiply by one lane of a
// register. So a tile loads four values of each row of A at once, and goes through their lanes.
#include "kernels/gemm/gemm_tile_neon.h"

#ifdef __aarch64__
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/vector/activation-inl.h"

namespace openatc::HWY_NAMESPACE {
namespace {

// A full tile is one panel wide. It takes all 32 registers: 24 for sums, 6 for A and 2 for B.
constexpr int kMaxRows = 6;
constexpr int kPanelVectors = kPanelColumns / kLanes;

// sum += b * a[kLane]. With the intrinsic, g++ moves the loads of B ahead until it spills.
template <int kLane>
HWY_INLINE void AccumulateLane(Floats a, Floats b, Floats& sum) {
  auto raw = sum.raw;
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(raw) : "w"(b.raw), "w"(a.raw), "i"(kLane));
  sum.raw = raw;
}

template <int kRows, int kVectors>
class Tile {
 public:
  // `column` is the first of a panel.
  [[gnu::flatten]] static void Run(const GemmStrip& s, int64_t column) {
    Tile tile;
    tile.ForEach([&](Floats& sum, int64_t /*row*/, int64_t j) {
      sum = s.bias != nullptr ? LoadFloats(s.bias + column + j) : Splat(0);
    });
    tile.Multiply(s, s.b + (column / kPanelColumns * s.panel_stride));
    tile.Finish(s, column);
  }

 private:
  HWY_INLINE void Multiply(const GemmStrip& s, const float* b) {
    uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
    const int64_t step = s.prefetch_step;
    const int64_t end = s.a.offset + s.a.run;
    for (int64_t segment = 0; segment < s.a.segments; ++segment) {
      const float* const* rows = s.a.table + (segment * s.a.table_stride);
      Floats a[kRows];
      int64_t k = s.a.offset;
#pragma GCC unroll 1
      for (; k + kLanes <= end; k += kLanes, b += kLanes * kPanelColumns, ahead += 2 * step) {
        PrefetchToL2(ahead);
        PrefetchToL2(ahead + step);
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r) a[r] = LoadFloats(rows[r] + k);
        AddProducts<0>(a, b);
        AddProducts<1>(a, b);
        AddProducts<2>(a, b);
        AddProducts<3>(a, b);
      }
#pragma GCC unroll 1
      for (; k < end; ++k, b += kPanelColumns) {
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r) a[r] = Splat(rows[r][k]);
        AddProducts<0>(a, b);
      }
    }
  }

  template <int kLane>
  HWY_INLINE void AddProducts(const Floats (&a)[kRows], const float* b) {
    b += kLane * kPanelColumns;
#pragma GCC unroll 2
    for (int first = 0; first < kVectors; first += 2) {
      const int count = std::min(2, kVectors - first);
      Floats weights[2];
#pragma GCC unroll 2
      for (int v = 0; v < count; ++v) weights[v] = LoadFloats(b + ((first + v) * kLanes));
#pragma GCC unroll 2
      for (int v = 0; v < count; ++v) {
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r)
          AccumulateLane<kLane>(a[r], weights[v], sums_[r][first + v]);
      }
    }
  }

  HWY_INLINE void Finish(const GemmStrip& s, int64_t column) {
    if (const float* addend = s.addend; addend != nullptr) {
      const int64_t stride = s.addend_stride;
      ForEach([&](Floats& sum, int64_t row, int64_t j) {
        sum += LoadFloats(addend + (row * stride) + column + j);
        // Otherwise all the loads come first, and find no registers.
        asm volatile("" : "+w"(sum.raw));
      });
    }
    if (s.activation.clamps) {
      const Floats low = Splat(s.activation.low);
      const Floats high = Splat(s.activation.high);
      ForEach([&](Floats& sum, int64_t, int64_t) {
        sum = Clip(sum, low, high);
        asm volatile("" : "+w"(sum.raw));
      });
    }
    float* const c = s.c + column;
    const int64_t stride = s.c_stride;
    ForEach([&](Floats& sum, int64_t row, int64_t j) { StoreFloats(sum, c + (row * stride) + j); });
  }

  template <typename Visit>
  HWY_INLINE void ForEach(const Visit& visit) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      visit(sums_[i / kVectors][i % kVectors], i / kVectors, i % kVectors * kLanes);
    }
  }

  Floats sums_[kRows][kVectors];
};

using TileFunction = void (*)(const GemmStrip&, int64_t);

template <int kRows>
constexpr std::array<TileFunction, kPanelVectors> kByVectors = {
    Tile<kRows, 1>::Run, Tile<kRows, 2>::Run, Tile<kRows, 3>::Run, Tile<kRows, 4>::Run};

TileFunction TileFor(int64_t rows, int64_t columns) {
  static constexpr std::array kByRows = {kByVectors<1>, kByVectors<2>, kByVectors<3>,
                                         kByVectors<4>, kByVectors<5>, kByVectors<kMaxRows>};
  return kByRows[rows - 1][DivideUp(columns, kLanes) - 1];
}

// The last columns, where they end inside a vector, go through padded copies.
void RunRaggedTile(const GemmStrip& s, int64_t column) {
  const int64_t columns = s.columns - column;
  float bias[kPanelColumns] = {};
  float c[kMaxRows * kPanelColumns] = {};
  GemmStrip padded = s;
  padded.b += column / kPanelColumns * s.panel_stride;
  padded.c = c;
  padded.c_stride = padded.addend_stride = kPanelColumns;
  if (s.bias != nullptr) {
    std::copy_n(s.bias + column, columns, bias);
    padded.bias = bias;
  }
  if (s.addend != nullptr) {
    for (int64_t r = 0; r < s.rows; ++r) {
      std::copy_n(s.addend + (r * s.addend_stride) + column, columns, c + (r * kPanelColumns));
    }
    padded.addend = c;
  }
  TileFor(s.rows, columns)(padded, 0);
  for (int64_t r = 0; r < s.rows; ++r) {
    std::copy_n(c + (r * kPanelColumns), columns, s.c + (r * s.c_stride) + column);
  }
}

void RunStrip(const GemmStrip& s) {
  for (int64_t column = 0; column < s.columns; column += kPanelColumns) {
    const int64_t columns = std::min(kPanelColumns, s.columns - column);
    (columns % kLanes == 0 ? TileFor(s.rows, columns) : RunRaggedTile)(s, column);
  }
  if (s.activation.rest.kind != Activation::Kind::kNone) {
    ActivateTile(s.activation.rest, s.c, s.rows, s.columns, s.c_stride);
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE

namespace openatc {

void RunNeonStrip(const GemmStrip& strip) { HWY_NAMESPACE::RunStrip(strip); }

}  // namespace openatc
#endif
