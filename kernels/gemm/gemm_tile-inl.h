// The register tile of the matrix product.
#if defined(OPENATC_KERNELS_GEMM_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_GEMM_TILE_INL_H_
#undef OPENATC_KERNELS_GEMM_TILE_INL_H_
#else
#define OPENATC_KERNELS_GEMM_TILE_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/gemm/float_tiles.h"
#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/gemm/paired_weights.h"
#include "kernels/simd/bf16-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// What a word of B holds, and how it is multiplied.
enum class Words : uint8_t {
  kFloats,
  kPairedFloats,  // two of every three rows share one multiplication
  kBf16,          // by the CPU's bfloat16 dot product; A holds such words too
  kWidenedBf16,   // its twin, which adds the same products in the same order; A holds floats
};

// AVX2 has 16 registers, and AVX-512 has 32. The portable target takes the shapes of AVX-512, so
// that every machine tests them.
inline constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;

// A narrower tile is taller, to keep at least eight sums in flight.
constexpr int TileRows(Words words, int vectors) {
  if (words == Words::kPairedFloats) return 5;
  if (HWY_TARGET == HWY_NEON) return 6;  // Each row takes a register too.
  return words != Words::kWidenedBf16 && vectors < kTileVectors ? 8 : 6;
}

// From one staged row to the next: an odd number of cache lines.
inline constexpr int64_t kPairedRowFloats = kPairedSliceDepth + kPanelColumns;

Bf16Tiles TargetsBf16Tiles();
PairedTiles TargetsPairedTiles();
SparseTiles TargetsSparseTiles(bool is_bf16);

// Where a column starts in a packed matrix.
HWY_INLINE int64_t ColumnOffset(uint64_t column, int64_t panel_stride) {
  return static_cast<int64_t>((column / kPanelColumns * panel_stride) + (column % kPanelColumns));
}

// a + b or a - b. Like Accumulate, this stays where it is written.
HWY_INLINE Floats AddInOrder(Floats a, Floats b, bool subtracts) {
#if HWY_TARGET <= HWY_AVX2
  Floats sum;
  if (subtracts) {
    asm volatile("vsubps %2, %1, %0" : "=v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
  } else {
    asm volatile("vaddps %2, %1, %0" : "=v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
  }
  return sum;
#else
  return subtracts ? a - b : a + b;
#endif
}

// Only AVX-512 folds tiles.
template <bool kUpper>
HWY_INLINE Floats HalfTwice(Floats x) {
#if HWY_TARGET == HWY_AVX3
  x.raw = _mm512_shuffle_f32x4(x.raw, x.raw, kUpper ? 0xee : 0x44);
#endif
  return x;
}

// Each moves on by its step for every two rows of B.
struct TilePrefetches {
  uintptr_t next_b;
  int64_t next_b_step;
  uintptr_t upcoming;
  int64_t upcoming_step;
};

// With kIsFolded, the last vector has at most half its lanes in use. Two rows then share one
// register for it while they multiply.
template <Words kWords, int kRows, int kVectors, bool kIsFolded>
class Tile {
 public:
  static constexpr int64_t kColumns = kVectors * kLanes;

  HWY_INLINE Tile(const GemmSweep& s, int64_t row, int64_t column)
      : s_(s), row_(row), column_(column), edge_(s.columns - column - kColumns + kLanes) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      Floats start = Splat(0);
      if constexpr (kWords == Words::kPairedFloats) {
        start = LoadFloats(s.column_terms + column + (v * kLanes));
      } else if (s.column_scales == nullptr) {
        start = Bias(v) + start;  // A plain sum starts at +0, so a bias of -0 does not show.
      }
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) sums_[r][v] = start;
    }
  }

  HWY_INLINE void Multiply(TilePrefetches& ahead) {
    if constexpr (kWords == Words::kPairedFloats) return MultiplyPaired(ahead);
    if constexpr (kIsFolded) Fold();
    const int64_t panel_stride = s_.panel_stride;
    const float* b = s_.b + ColumnOffset(column_, panel_stride);
    uintptr_t next_b = reinterpret_cast<uintptr_t>(b) + ahead.next_b;
    uintptr_t upcoming = ahead.upcoming;
    const float* const* rows = s_.a.table + row_;
    for (int64_t left = s_.a.segments; left > 0; --left, rows += s_.a.table_stride) {
      const float* a[kRows];
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) a[r] = rows[r];
      if (kWords == Words::kFloats && a[0] == s_.a.padding && AddsNothing(rows, b)) [[unlikely]] {
        b += s_.a.run * kPanelColumns;
        continue;
      }
      int64_t k = s_.a.offset;
      const int64_t end = k + s_.a.run;
      const int64_t unrolled_end = end - kUnroll;
#pragma GCC unroll 1
      for (; k <= unrolled_end; k += kUnroll, b += kUnroll * kPanelColumns) {
        Opaque(k);
        Opaque(b);
        Opaque(next_b);
        Opaque(upcoming);
        if constexpr (kMultipliesByLanes) {
          PrefetchToL2(next_b);
          PrefetchToL2(next_b + ahead.next_b_step);
          next_b += 2 * ahead.next_b_step;
          AddByLanes(a, k, b);
          continue;
        }
#pragma GCC unroll 4
        for (int i = 0; i < kUnroll; i += 2) {
          if (kRows > 2) {
            // A narrow tile has no loads to spare, and so few weights that they stay in a cache.
            if (kVectors > 1 || kLanes < kPanelColumns) PrefetchPanels(next_b, panel_stride);
            if (i == 0) PrefetchToL2(upcoming);
            next_b += ahead.next_b_step;
            upcoming += ahead.upcoming_step;
          }
          Step(a, k + i, b + (i * kPanelColumns), panel_stride);
          Step(a, k + i + 1, b + ((i + 1) * kPanelColumns), panel_stride);
        }
      }
#pragma GCC unroll 1
      for (; k < end; ++k, b += kPanelColumns) {
        Opaque(k);
        Step(a, k, b, panel_stride);
      }
    }
    ahead.upcoming = upcoming;
    if constexpr (kIsFolded) Unfold();
    ClearSignsOfZeros();
  }

  // The same terms in the same order, less those that the strip does not list.
  // `place_of` turns `ahead.next_b` into an offset in the next block.
  template <typename PlaceOf>
  HWY_INLINE void MultiplyListed(const SparseRows::Strip& strip, TilePrefetches& ahead,
                                 const PlaceOf& place_of) {
    const int64_t panel_stride = s_.panel_stride;
    const float* b = s_.b + ColumnOffset(column_, panel_stride);
    const uintptr_t origin = reinterpret_cast<uintptr_t>(b) + s_.next_b_distance;
    uintptr_t next_b = ahead.next_b;
    uintptr_t upcoming = ahead.upcoming;
    const int32_t* term = strip.terms.data();
    for (int64_t segment = 0; segment < s_.a.segments; ++segment, b += s_.a.run * kPanelColumns) {
      const float* a[kRows];
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        a[r] = s_.a.table[(segment * s_.a.table_stride) + s_.places[row_ + r]] + s_.a.offset;
        Opaque(a[r]);
      }
      const auto add = [&](int64_t k) HWY_ATTR {
        Opaque(k);
        const float* row = b + (k * kPanelColumns);
        Opaque(row);
        Step(a, k, row, panel_stride);
      };
      const int32_t* const end = strip.terms.data() + strip.ends[segment];
      if ((end - term) % 2 != 0) add(*term++);
#pragma GCC unroll 1
      for (; term < end; term += 2) {
        PrefetchPanels(origin + place_of(next_b), panel_stride);
        PrefetchToL2(upcoming);
        Opaque(next_b += ahead.next_b_step);
        Opaque(upcoming += ahead.upcoming_step);
        add(term[0]);
        add(term[1]);
      }
    }
    ahead.upcoming = upcoming;
    ClearSignsOfZeros();
  }

  HWY_INLINE void Finish() {
    if (kWords == Words::kPairedFloats || (kWords == Words::kFloats && s_.column_scales)) Unscale();
    int64_t places[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) places[r] = row_ + r;
    if (s_.places != nullptr) std::copy_n(s_.places + row_, kRows, places);
    if (const float* addend = s_.addend; addend != nullptr) {
      const int64_t stride = s_.addend_stride;
      ForEach([&](Floats& sum, int r, int v)
                  HWY_ATTR { sum += Load(addend + (places[r] * stride) + column_, v); });
    }
    if (s_.activation.clamps) {
      const Floats low = Splat(s_.activation.low);
      ForEach([&](Floats& sum, int, int) HWY_ATTR { sum = AtLeast(sum, low); });
      if (s_.activation.high != kInfinity) {
        const Floats high = Splat(s_.activation.high);
        ForEach([&](Floats& sum, int, int) HWY_ATTR { sum = AtMost(sum, high); });
      }
    }
    float* c = s_.c + column_;
    const int64_t stride = s_.c_stride;
    ForEach([&](Floats& sum, int r, int v) HWY_ATTR {
      float* to = c + (places[r] * stride) + (v * kLanes);
      v + 1 < kVectors ? StoreFloats(sum, to) : edge_.Store(sum, to);
    });
  }

  // Rows of C are far apart, which the hardware's prefetchers follow badly.
  static HWY_INLINE void PrefetchRows(const float* origin, int64_t first, int64_t stride) {
    uintptr_t at = reinterpret_cast<uintptr_t>(origin) + (first * sizeof(float));
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r, at += stride * sizeof(float)) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < kColumns; j += kPanelColumns) PrefetchToL1(at + (j * sizeof(float)));
    }
  }

 private:
  static constexpr int kLast = kVectors - 1;
  static constexpr bool kHasLongSteps =
      kRows * kVectors > 12 || kLanes < 8 || kWords == Words::kWidenedBf16;
  // NEON cannot broadcast from memory inside a multiplication, but can multiply by one lane.
  static constexpr bool kMultipliesByLanes =
      HWY_TARGET == HWY_NEON && kWords == Words::kFloats && kColumns <= kPanelColumns;
  static constexpr int kUnroll = kHasLongSteps && !kMultipliesByLanes ? 2 : 4;

  HWY_INLINE Floats Load(const float* row, int v) const {
    return v + 1 < kVectors ? LoadFloats(row + (v * kLanes)) : edge_.Load(row + (v * kLanes));
  }
  HWY_INLINE Floats Bias(int v) const {
    return s_.bias != nullptr ? Load(s_.bias + column_, v) : Splat(0);
  }

  // Threads decide which rows share a tile, so skipping must not hide zero times infinity.
  HWY_INLINE bool AddsNothing(const float* const* rows, const float* b) const {
    if (!std::equal(rows + 1, rows + kRows, rows)) return false;
    Floats nans = Splat(0);
#pragma GCC unroll 1
    for (int64_t k = 0; k < s_.a.run; ++k, b += kPanelColumns) {
      Floats own = Splat(0);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v)
        own = hn::MulAdd(Splat(0), LoadFloats(b + ColumnOffset(v * kLanes, s_.panel_stride)), own);
      nans = hn::Or(nans, own);
    }
    return hn::AllTrue(hn::DFromV<Floats>(), nans == Splat(0));
  }

  // A sum that underflows to -0 would show whether the zeros after it were skipped.
  HWY_INLINE void ClearSignsOfZeros() {
    ForEach([](Floats& sum, int, int) HWY_ATTR { sum += Splat(0); });
  }

  HWY_INLINE void Fold() {
#pragma GCC unroll 4
    for (int r = 0; r + 1 < kRows; r += 2)
      sums_[r][kLast] = HalfTwice</*kUpper=*/false>(sums_[r][kLast]);
  }

  HWY_INLINE void Unfold() {
#pragma GCC unroll 4
    for (int r = 0; r + 1 < kRows; r += 2)
      sums_[r + 1][kLast] = HalfTwice</*kUpper=*/true>(sums_[r][kLast]);
  }

  HWY_INLINE void Unscale() {
    if constexpr (kWords == Words::kPairedFloats) {
      const float* scales = s_.row_scales + row_;
      const float* terms = s_.row_terms + row_;
      ForEach([&](Floats& sum, int r, int)
                  HWY_ATTR { sum = hn::MulAdd(sum, Splat(scales[r]), Splat(terms[r])); });
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const Floats scale = LoadFloats(s_.column_scales + column_ + (v * kLanes));
      const Floats bias = Bias(v);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) sums_[r][v] = hn::MulAdd(sums_[r][v], scale, bias);
    }
  }

  static HWY_INLINE void PrefetchPanels(uintptr_t ahead, int64_t panel_stride) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < kColumns; j += kPanelColumns) {
      PrefetchToL2(ahead + (ColumnOffset(j, panel_stride) * sizeof(float)));
    }
  }

  // This loop is bound by decoding where another thread shares the core. So the rows of A are a
  // fixed distance apart, and every address is a register and a constant. Only AMD's cores run it,
  // and they fetch from memory faster with the hint for L1.
  HWY_INLINE void MultiplyPaired(TilePrefetches& ahead) {
    const float* a = s_.a.table[row_];
    const float* const panel = s_.b + ColumnOffset(column_, s_.panel_stride);
    const float* b[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) b[v] = panel + ColumnOffset(v * kLanes, s_.panel_stride);
    uintptr_t next_b = ahead.next_b;
    uintptr_t upcoming = ahead.upcoming;
    const int64_t next_b_step = (kPairedGroup / 2 * ahead.next_b_step) -
                                (kPairedGroup * kPanelColumns * int64_t{sizeof(float)});
    const int64_t upcoming_step = kPairedGroup / 2 * ahead.upcoming_step;
    const auto advance = [&](int64_t rows) {
      a += rows;
      Opaque(a);
#pragma GCC unroll 4
      for (const float*& weights : b) Opaque(weights += rows * kPanelColumns);
    };
    const float* const end = a + s_.a.run;
#pragma GCC unroll 1
    for (const uintptr_t last = reinterpret_cast<uintptr_t>(end) - (kPairedGroup * sizeof(float));
         reinterpret_cast<uintptr_t>(a) <= last; advance(kPairedGroup)) {
#pragma GCC unroll 4
      for (const float* weights : b) PrefetchToL1(reinterpret_cast<uintptr_t>(weights) + next_b);
      PrefetchToL1(upcoming);
      Opaque(next_b += next_b_step);
      Opaque(upcoming += upcoming_step);
      AddPair(a, b, 0);
      AddRow(a, b, 4);
      AddPair(a, b, 2);
      AddRow(a, b, 5);
    }
#pragma GCC unroll 1
    for (; a < end; advance(1)) AddRow(a, b, 0);
    ahead.upcoming = upcoming;
  }

  HWY_INLINE void AddRow(const float* a, const float* const (&b)[kVectors], int k) {
    Floats weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) weights[v] = LoadFloats(b[v] + (k * kPanelColumns));
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Floats x = Splat(a[(r * kPairedRowFloats) + k]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) Accumulate(x, weights[v], sums_[r][v]);
    }
  }

  // Adds a0 * b0 + a1 * b1, and the two terms that the tile takes off.
  HWY_INLINE void AddPair(const float* a, const float* (&b)[kVectors], int k) {
    const bool subtracts = PairSign(k) < 0;
    Floats b0[kVectors];
    Floats b1[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      b0[v] = LoadFloats(b[v] + (k * kPanelColumns));
      b1[v] = LoadFloats(b[v] + ((k + 1) * kPanelColumns));
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Floats a0 = Splat(a[(r * kPairedRowFloats) + k]);
      const Floats a1 = Splat(a[(r * kPairedRowFloats) + k + 1]);
      // The widest tile would take every register, and g++ then spills. So one is loaded again.
      if (kRows * kVectors > 16) {
        Opaque(b[0]);
        b1[0] = LoadFloats(b[0] + ((k + 1) * kPanelColumns));
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        Accumulate(AddInOrder(a0, b1[v], subtracts), AddInOrder(b0[v], a1, subtracts), sums_[r][v]);
      }
    }
  }

  // Four steps, with 24 registers for the sums, 6 for A and 2 for B.
  HWY_INLINE void AddByLanes(const float* const (&a)[kRows], int64_t k, const float* b) {
    Floats x[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) x[r] = LoadFloats(a[r] + k);
    [&]<int... kLane>(std::integer_sequence<int, kLane...>) HWY_ATTR {
      (AddLane<kLane>(x, b + (kLane * kPanelColumns)), ...);
    }(std::make_integer_sequence<int, 4>());
  }

  template <int kLane>
  HWY_INLINE void AddLane([[maybe_unused]] const Floats (&x)[kRows],
                          [[maybe_unused]] const float* b) {
#if HWY_TARGET == HWY_NEON
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Floats weights = LoadFloats(b + (v * kLanes));
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        // With the intrinsic, g++ moves the loads of B ahead until it spills.
        auto sum = sums_[r][v].raw;
        asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                     : "+w"(sum)
                     : "w"(weights.raw), "w"(x[r].raw), "i"(kLane));
        sums_[r][v].raw = sum;
      }
    }
#endif
  }

  HWY_INLINE void Step(const float* const (&a)[kRows], int64_t k, const float* b,
                       int64_t panel_stride) {
    if constexpr (kWords == Words::kWidenedBf16) {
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
#if HWY_TARGET == HWY_AVX3
    if constexpr (kIsFolded) {
      weights[kLast].raw = _mm512_broadcast_f32x8(_mm256_loadu_ps(b + (kLast * panel_stride)));
    }
#endif
    [[maybe_unused]] Floats above = Splat(0);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#if HWY_TARGET == HWY_AVX3
      if constexpr (kVectors == 1 && kWords != Words::kWidenedBf16) {
        auto sum = sums_[r][0].raw;
        if constexpr (kWords == Words::kBf16) {
          asm volatile("vdpbf16ps %2%{1to16%}, %1, %0"
                       : "+v"(sum)
                       : "v"(weights[0].raw), "m"(a[r][k]));
        } else {
          asm volatile("vfmadd231ps %2%{1to16%}, %1, %0"
                       : "+v"(sum)
                       : "v"(weights[0].raw), "m"(a[r][k]));
        }
        sums_[r][0].raw = sum;
        continue;
      }
#endif
      const Floats x = Splat(a[r][k]);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        if (!kIsFolded || v < kLast || (r % 2 == 0 && r + 1 == kRows)) {
          Add(x, weights[v], sums_[r][v]);
        } else if (r % 2 == 1) {
          Add(hn::IfThenElse(FirstLanes(kLanes / 2), above, x), weights[v], sums_[r & ~1][v]);
        }
      }
      above = x;
    }
  }

  static HWY_INLINE void Add(Floats x, Floats weights, Floats& sum) {
    kWords == Words::kBf16 ? AccumulatePairs(x, weights, sum) : Accumulate(x, weights, sum);
  }

  template <typename Visit>
  HWY_INLINE void ForEach(const Visit& visit) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) visit(sums_[r][v], r, v);
    }
  }

  const GemmSweep& s_;
  int64_t row_;
  int64_t column_;
  EdgeVector edge_;  // the last of each row
  Floats sums_[kRows][kVectors];
};

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
