// The two products of wide attention. A "transposed array" has a lane for each query, and a line
// for each feature or key.
#if defined(OPENATC_KERNELS_TRANSPOSED_PRODUCT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_TRANSPOSED_PRODUCT_INL_H_
#undef OPENATC_KERNELS_TRANSPOSED_PRODUCT_INL_H_
#else
#define OPENATC_KERNELS_TRANSPOSED_PRODUCT_INL_H_
#endif

#include <cstdint>

#include "kernels/attention/lookahead.h"
#include "kernels/attention/row_block.h"
#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/bf16-inl.h"
#include "kernels/simd/cpu_features.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// From one line of a transposed array to the next.
inline constexpr int64_t kLine = kMaxBlockRows;

// What a word of either factor holds.
enum class Factors : uint8_t {
  kFloats,
  kRounded,  // a bfloat16 as a float, which gives a CPU without the next form the same products
  kPairs,    // two bfloat16s that are neighbours in the sum
};

inline Factors FactorsFor(const AttentionArgs& args) {
  if (!args.multiplies_bf16) return Factors::kFloats;
  return HWY_TARGET <= HWY_AVX3 && ThisCpu().avx512_bf16 ? Factors::kPairs : Factors::kRounded;
}

// c = a * b, plus c times each lane's factor if there are `factors`. `b` and `c` are transposed
// arrays. Word (i, k) of `a` is data[i * line_stride + k * step].
struct Product {
  struct Left {
    const float* data;
    int64_t lines;
    int64_t line_stride;
    int64_t depth;
    int64_t step;
  } a;
  const float* b;
  float* c;
  const float* factors;
};

template <bool kPairs, int kLines, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void MultiplyTile(const Product& p, int64_t line, int64_t lane) {
  Floats sums[kLines][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kLines * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
  const int64_t step = p.a.step;
  // Each in a register of its own. Otherwise g++ adds up an index for every broadcast.
  const float* a[kLines];
#pragma GCC unroll 6
  for (int i = 0; i < kLines; ++i) {
    a[i] = p.a.data + ((line + i) * p.a.line_stride);
    Opaque(a[i]);
  }
  const float* b = p.b + lane;
  int64_t k = 0;
#pragma GCC unroll 2
  for (int64_t left = p.a.depth; left > 0; --left, k += step, b += kLine) {
    Opaque(k);
    Floats lanes[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) lanes[v] = LoadFloats(b + (v * kLanes));
#pragma GCC unroll 6
    for (int i = 0; i < kLines; ++i) {
      const Floats x = Splat(a[i][k]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        kPairs ? AccumulatePairs(x, lanes[v], sums[i][v]) : Accumulate(x, lanes[v], sums[i][v]);
      }
    }
  }
  float* const c = p.c + (line * kLine) + lane;
  if (const float* factors = p.factors; factors != nullptr) {
    Floats scales[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) scales[v] = LoadFloats(factors + lane + (v * kLanes));
#pragma GCC unroll 24
    for (int i = 0; i < kLines * kVectors; ++i) {
      const int64_t column = i % kVectors * kLanes;
      float* const earlier = c + (i / kVectors * kLine) + column;
      StoreFloats(
          hn::MulAdd(LoadFloats(earlier), scales[i % kVectors], sums[i / kVectors][i % kVectors]),
          earlier);
    }
    return;
  }
#pragma GCC unroll 24
  for (int i = 0; i < kLines * kVectors; ++i) {
    StoreFloats(sums[i / kVectors][i % kVectors],
                c + (i / kVectors * kLine) + (i % kVectors * kLanes));
  }
}

// For the lanes from `lane` to `end`, in tiles of kVectors and then narrower ones. A tile of one
// line waits for its own sums, so 49 lines are 6 * 6 + 5 + 4 + 4 rather than 8 * 6 + 1.
template <bool kPairs, int kVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4>
void MultiplyLanes(const Product& p, int64_t lane, int64_t end, Lookahead& ahead) {
  for (; lane + (kVectors * kLanes) <= end; lane += kVectors * kLanes) {
    for (int64_t left = p.a.lines; left > 0; ahead.FetchSome()) {
      const int64_t line = p.a.lines - left;
      if (left < 4) {
        MultiplyTile<kPairs, 1, kVectors>(p, line, lane), left -= 1;
      } else if (left == 4 || left == 8) {
        MultiplyTile<kPairs, 4, kVectors>(p, line, lane), left -= 4;
      } else if (left == 5 || left == 9 || left == 13) {
        MultiplyTile<kPairs, 5, kVectors>(p, line, lane), left -= 5;
      } else {
        MultiplyTile<kPairs, 6, kVectors>(p, line, lane), left -= 6;
      }
    }
  }
  if constexpr (kVectors > 1) MultiplyLanes<kPairs, kVectors - 1>(p, lane, end, ahead);
}

inline void Multiply([[maybe_unused]] Factors form, const Product& p, int64_t lanes,
                     Lookahead& ahead) {
#if HWY_TARGET <= HWY_AVX3
  if (form == Factors::kPairs) return MultiplyLanes<true>(p, 0, lanes, ahead);
#endif
  MultiplyLanes<false>(p, 0, lanes, ahead);
}

#if HWY_TARGET <= HWY_AVX3
// Only for a CPU with AVX512_BF16.
HWY_INLINE Floats RoundAndPair(Floats low, Floats high) {
  alignas(64) static constexpr uint16_t kAlternate[] = {0,  16, 1,  17, 2,  18, 3,  19, 4,  20, 5,
                                                        21, 6,  22, 7,  23, 8,  24, 9,  25, 10, 26,
                                                        11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
  __m512i halves;
  asm volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(low.raw), "v"(high.raw));
  return {_mm512_castsi512_ps(_mm512_permutexvar_epi16(_mm512_load_si512(kAlternate), halves))};
}
#else
HWY_INLINE Floats RoundAndPair(Floats low, Floats high) {
  return JoinHalves(RoundToBf16(low), RoundToBf16(high));
}
#endif

// Brings `rows` rows into the form, for a sum that runs down them. `to` may be `from`. Returns how
// many rows they become.
[[gnu::flatten]] HWY_NOINLINE inline int64_t ConvertRows(Factors form, const float* from,
                                                         int64_t from_stride, int64_t rows,
                                                         int64_t columns, float* to,
                                                         int64_t to_stride) {
  const auto write = [&](int64_t count, int64_t step, auto convert) HWY_ATTR {
    for (; count > 0; --count, from += step, to += to_stride) {
      ForVectors(columns, [=](int64_t i, auto lanes)
                              HWY_ATTR { lanes.Store(convert(from + i, lanes), to + i); });
    }
  };
  if (form == Factors::kFloats) {
    write(rows, from_stride, [](const float* x, auto lanes) HWY_ATTR { return lanes.Load(x); });
    return rows;
  }
  if (form == Factors::kRounded) {
    write(rows, from_stride,
          [](const float* x, auto lanes) HWY_ATTR { return RoundToBf16(lanes.Load(x)); });
    return rows;
  }
  write(rows / 2, 2 * from_stride, [=](const float* x, auto lanes) HWY_ATTR {
    return RoundAndPair(lanes.Load(x), lanes.Load(x + from_stride));
  });
  write(rows % 2, 0,
        [](const float* x, auto lanes) HWY_ATTR { return RoundAndPair(lanes.Load(x), Splat(0)); });
  return DivideUp(rows, 2);
}

inline void ConvertTransposed(Factors form, float* lines, int64_t count, int64_t lanes) {
  if (form != Factors::kFloats) ConvertRows(form, lines, kLine, count, lanes, lines, kLine);
}

// The rows themselves if each is contiguous, and otherwise a copy in `room`.
inline KeyRows ContiguousRows(KeyRows rows, int64_t count, int64_t columns, float* room) {
  if (rows.column_stride == 1) return rows;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < count; ++row) {
      room[(row * columns) + column] =
          rows.data[(row * rows.row_stride) + (column * rows.column_stride)];
    }
  }
  return {room, columns, 1};
}

// The left factor of the scores.
[[gnu::flatten]] inline Product::Left KeyFactor(Factors form, KeyRows k, int64_t keys,
                                                int64_t depth, float* room) {
  if (form == Factors::kFloats) return {k.data, keys, k.row_stride, depth, k.column_stride};
  k = ContiguousRows(k, keys, depth, room);
#if HWY_TARGET <= HWY_AVX3
  if (form == Factors::kPairs) {
    const int64_t words = DivideUp(depth, 2);
    for (int64_t key = 0; key < keys; ++key) {
      static constexpr float kZero = 0;
      RoundToPairs(k.data + (key * k.row_stride), depth, room + (key * words), 0);
      if (depth % 2 != 0) RoundToPairs(&kZero, 1, room + (key * words), depth);
    }
    return {room, keys, words, words, 1};
  }
#endif
  ConvertRows(form, k.data, k.row_stride, keys, depth, room, depth);
  return {room, keys, depth, depth, 1};
}

// The left factor of the results. Each tile goes down all the values, and rows that lie a multiple
// of 1 KiB apart would share too few sets of the cache to stay in it.
inline Product::Left ValueFactor(Factors form, KeyRows v, int64_t keys, int64_t depth,
                                 float* room) {
  const bool collides = v.column_stride == 1 && v.row_stride % 256 == 0;
  if (form == Factors::kFloats && !collides) {
    return {v.data, depth, v.column_stride, keys, v.row_stride};
  }
  v = ContiguousRows(v, keys, depth, room);
  return {room, depth, 1, ConvertRows(form, v.data, v.row_stride, keys, depth, room, depth), depth};
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
