// The register tiles of the matrix product.
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/gemm/gemm_core.h"
#include "kernels/gemm/gemm_tile_neon.h"
#include "kernels/simd/cpu_features.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm_tile.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/bf16-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The vectors in a row of a full tile: AVX2 has 16 registers, and AVX-512 has 32. The portable
// target takes the shape of AVX-512, so that every machine tests it.
constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
// A tile of one or two rows is wider, to keep eight sums in flight.
constexpr int kWideVectors = std::min<int64_t>(8, kColumnStep / kLanes);

// Where a column starts in a packed matrix.
HWY_INLINE int64_t ColumnOffset(uint64_t column, int64_t panel_stride) {
  return static_cast<int64_t>((column / kPanelColumns * panel_stride) + (column % kPanelColumns));
}

// What a word of B holds, and how it is multiplied.
enum class Words : uint8_t {
  kFloats,
  kPairs,         // by the CPU's bfloat16 dot product; A holds pairs too
  kWidenedPairs,  // its twin, which adds the same products in the same order; A holds floats
};

template <Words kWords, int kRows, int kVectors>
class Tile {
 public:
  static constexpr int64_t kColumns = kVectors * kLanes;

  HWY_INLINE void Start(const GemmStrip& s, int64_t column) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const Floats bias = s.bias != nullptr ? LoadFloats(s.bias + column + (v * kLanes)) : Splat(0);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) sums_[r][v] = bias;
    }
  }

  HWY_INLINE void Multiply(const GemmStrip& s, int64_t column) {
    const int64_t panel_stride = s.panel_stride;
    const int64_t step = s.prefetch_step;
    const float* b = s.b + ColumnOffset(column, panel_stride);
    uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
    for (int64_t segment = 0; segment < s.a.segments; ++segment) {
      const float* const* rows = s.a.table + (segment * s.a.table_stride);
      const float* a[kRows];
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) a[r] = rows[r];
      int64_t k = s.a.offset;
      const int64_t end = k + s.a.run;
      const int64_t unrolled_end = end - kUnroll;
#pragma GCC unroll 1
      for (; k <= unrolled_end; k += kUnroll, b += kUnroll * kPanelColumns) {
        Opaque(k);
        Opaque(b);
        Opaque(ahead);
#pragma GCC unroll 4
        for (int i = 0; i < kUnroll; ++i) {
          if (kRows > 2 && i % 2 == 0) {
            Prefetch(ahead, panel_stride);
            ahead += step;
          }
          Step(a, k + i, b + (i * kPanelColumns), panel_stride);
        }
      }
#pragma GCC unroll 1
      for (; k < end; ++k, b += kPanelColumns) {
        Opaque(k);
        Step(a, k, b, panel_stride);
      }
    }
  }

  HWY_INLINE void Finish(const GemmStrip& s, int64_t column) {
    if (const float* addend = s.addend; addend != nullptr) {
      const int64_t stride = s.addend_stride;
      ForEach([&](Floats& sum, int64_t r, int64_t j)
                  HWY_ATTR { sum += LoadFloats(addend + (r * stride) + column + j); });
    }
    if (s.activation.clamps) {
      const Floats low = Splat(s.activation.low);
      const Floats high = Splat(s.activation.high);
      ForEach([&](Floats& sum, int64_t, int64_t) HWY_ATTR { sum = Clip(sum, low, high); });
    }
    float* c = s.c + column;
    const int64_t stride = s.c_stride;
    ForEach([&](Floats& sum, int64_t r, int64_t j)
                HWY_ATTR { StoreFloats(sum, c + (r * stride) + j); });
  }

  // Rows of C are far apart, which the hardware's prefetchers follow badly.
  static HWY_INLINE void PrefetchRows(const float* first, int64_t stride) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r, first += stride) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < kColumns; j += kPanelColumns) __builtin_prefetch(first + j);
    }
  }

 private:
  static constexpr int kUnroll =
      kRows * kVectors > 12 || kLanes < 8 || kWords == Words::kWidenedPairs ? 2 : 4;

  static HWY_INLINE void Prefetch(uintptr_t ahead, int64_t panel_stride) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < kColumns; j += kPanelColumns) {
      PrefetchToL2(ahead + (ColumnOffset(j, panel_stride) * sizeof(float)));
    }
  }

  HWY_INLINE void Step(const float* const (&a)[kRows], int64_t k, const float* b,
                       int64_t panel_stride) {
    if constexpr (kWords == Words::kWidenedPairs) {
      AddProducts(a, (2 * k) + 1, b, panel_stride, HighHalves);
      // Loading again takes no register.
      Opaque(b);
      AddProducts(a, 2 * k, b, panel_stride, LowHalves);
    } else {
      AddProducts(a, k, b, panel_stride, [](Floats words) HWY_ATTR { return words; });
    }
  }

  template <typename Unpack>
  HWY_INLINE void AddProducts(const float* const (&a)[kRows], int64_t k, const float* b,
                              int64_t panel_stride, const Unpack& unpack) {
    Floats weights[kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      weights[v] = unpack(LoadFloats(b + ColumnOffset(v * kLanes, panel_stride)));
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Floats x = Splat(a[r][k]);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kWords == Words::kPairs) {
          AccumulatePairs(x, weights[v], sums_[r][v]);
        } else {
          Accumulate(x, weights[v], sums_[r][v]);
        }
      }
    }
  }

  template <typename Visit>
  HWY_INLINE void ForEach(const Visit& visit) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) visit(sums_[r][v], r, v * kLanes);
    }
  }

  Floats sums_[kRows][kVectors];
};

// Whole tiles, from column `begin` to `end`.
template <Words kWords, int kRows, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void RunTiles(const GemmStrip& s, int64_t begin, int64_t end) {
  using ThisTile = Tile<kWords, kRows, kVectors>;
  for (int64_t column = begin; column < end; column += ThisTile::kColumns) {
    ThisTile::PrefetchRows(s.c + column, s.c_stride);
    if (s.addend != nullptr && s.addend != s.c) {
      ThisTile::PrefetchRows(s.addend + column, s.addend_stride);
    }
    ThisTile tile;
    tile.Start(s, column);
    tile.Multiply(s, column);
    tile.Finish(s, column);
  }
}

using TileFunction = void (*)(const GemmStrip&, int64_t, int64_t);

template <Words kWords, int kVectors>
constexpr std::array<TileFunction, kTileRows> kTilesByRows = {
    RunTiles<kWords, 1, kVectors>, RunTiles<kWords, 2, kVectors>, RunTiles<kWords, 3, kVectors>,
    RunTiles<kWords, 4, kVectors>, RunTiles<kWords, 5, kVectors>, RunTiles<kWords, 6, kVectors>};

template <Words kWords, int kMaxVectors = kTileVectors>
TileFunction TileFor(int64_t rows, int64_t vectors) {
  if constexpr (kMaxVectors > 1) {
    if (vectors < kMaxVectors) return TileFor<kWords, kMaxVectors - 1>(rows, vectors);
  }
  return kTilesByRows<kWords, kMaxVectors>[rows - 1];
}

// The last columns, where they end inside a vector. A whole tile computes them into a buffer.
template <Words kWords>
void RunRaggedTile(const GemmStrip& s, int64_t column) {
  constexpr int64_t kStride = kTileVectors * kLanes;
  const int64_t columns = s.columns - column;
  const int64_t vectors = DivideUp(columns, kLanes);
  HWY_ALIGN float bias[kStride];
  HWY_ALIGN float sums[kTileRows * kStride];
  GemmStrip whole = s;
  whole.b += ColumnOffset(column, s.panel_stride);
  whole.c = sums;
  whole.c_stride = kStride;
  whole.addend = nullptr;
  whole.activation.clamps = false;
  if (s.bias != nullptr) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      StoreFloats(LoadFirst(s.bias + column + j, std::min(kLanes, columns - j)), bias + j);
    }
    whole.bias = bias;
  }
  TileFor<kWords>(s.rows, vectors)(whole, 0, vectors * kLanes);

  for (int64_t r = 0; r < s.rows; ++r) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      const int64_t count = std::min(kLanes, columns - j);
      Floats sum = LoadFloats(sums + (r * kStride) + j);
      if (s.addend != nullptr)
        sum += LoadFirst(s.addend + (r * s.addend_stride) + column + j, count);
      sum = Clip(sum, Splat(s.activation.low), Splat(s.activation.high));
      StoreFirst(sum, s.c + (r * s.c_stride) + column + j, count);
    }
  }
}

// Runs tiles of `vectors` from `column` for as long as they fit, and returns the next column.
int64_t RunWhileFits(TileFunction run, int64_t vectors, const GemmStrip& s, int64_t column) {
  const int64_t end = s.columns - ((s.columns - column) % (vectors * kLanes));
  if (end > column) run(s, column, end);
  return end;
}

template <Words kWords>
[[gnu::flatten]] void RunStrip(const GemmStrip& s) {
  int64_t column = 0;
  if (s.rows == 1)
    column = RunWhileFits(RunTiles<kWords, 1, kWideVectors>, kWideVectors, s, column);
  if (s.rows == 2) column = RunWhileFits(RunTiles<kWords, 2, 4>, 4, s, column);
  column = RunWhileFits(TileFor<kWords>(s.rows, kTileVectors), kTileVectors, s, column);
  if (const int64_t left = s.columns - column; left % kLanes != 0) {
    RunRaggedTile<kWords>(s, column);
  } else if (left > 0) {
    TileFor<kWords>(s.rows, left / kLanes)(s, column, s.columns);
  }
  if (s.activation.rest.kind != Activation::Kind::kNone) {
    ActivateTile(s.activation.rest, s.c, s.rows, s.columns, s.c_stride);
  }
}

#ifndef __aarch64__
void RunGemmStrip(const GemmStrip& s) { RunStrip<Words::kFloats>(s); }
#endif

Bf16Strips SelectBf16Strips() {
#if HWY_TARGET <= HWY_AVX3
  if (ThisCpu().avx512_bf16) return {RunStrip<Words::kPairs>, RoundToPairs};
#endif
  return {RunStrip<Words::kWidenedPairs>, RoundToFloats};
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

#ifdef __aarch64__
GemmStripFunction* SelectGemmStrip() { return RunNeonStrip; }
#else
GemmStripFunction* SelectGemmStrip() { return SIMD_DISPATCH(RunGemmStrip); }
#endif

Bf16Strips SelectBf16Strips() { return SIMD_DISPATCH(SelectBf16Strips)(); }

}  // namespace openatc
#endif
