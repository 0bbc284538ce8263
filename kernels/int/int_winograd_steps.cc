#include "kernels/int/int_winograd_steps.h"

#ifdef __x86_64__
#include <immintrin.h>

#include <algorithm>
#include <utility>

#include "kernels/int/int_gemm_tile.h"

#define WITH_VNNI [[gnu::target("avx512f,avx512bw,avx512vl,avx512vnni,bmi2")]]

namespace openatc::int_winograd {
namespace {

// Unsigned, so that they wrap around.
using Halves = uint16_t __attribute__((vector_size(64)));
using Sums = uint32_t __attribute__((vector_size(64)));
using SignedSums = int32_t __attribute__((vector_size(64)));
constexpr int64_t kLanes = 16;

template <typename V>
WITH_VNNI [[gnu::always_inline]] inline V Load(const void* from) {
  return reinterpret_cast<V>(_mm512_loadu_si512(from));
}
template <typename V>
WITH_VNNI [[gnu::always_inline]] inline void Store(V value, void* to) {
  _mm512_storeu_si512(to, reinterpret_cast<__m512i>(value));
}

// Moves `to` on.
WITH_VNNI [[gnu::always_inline]] inline void StorePoints(const Halves (&points)[kPointSide],
                                                         int64_t stride, int32_t*& to) {
#pragma GCC unroll 6
  for (const Halves value : points) {
    Store(value, to);
    Opaque(to += stride);
  }
}

// The polynomial at 0, 1, -1, 2, -2 and infinity. Twice over, that is at most 49 times a weight.
WITH_VNNI [[gnu::always_inline]] inline void Evaluate(Halves a, Halves b, Halves c,
                                                      Halves (&to)[kPointSide]) {
  const Halves near = a + c;
  const Halves far = a + (c << 2);
  to[0] = a;
  to[1] = near + b;
  to[2] = near - b;
  to[3] = far + (b + b);
  to[4] = far - (b + b);
  to[5] = c;
}

// Twice over, at most 100 times a byte.
WITH_VNNI [[gnu::always_inline]] inline void Spread(const Halves (&d)[kPointSide],
                                                    Halves (&to)[kPointSide]) {
  const Halves even = d[4] - d[2];
  const Halves odd = d[3] - d[1];
  const Halves near_even = d[4] - (d[2] << 2);
  const Halves near_odd = d[3] - (d[1] << 2);
  to[0] = ((d[0] - d[2]) << 2) + even;
  to[1] = near_even + near_odd;
  to[2] = near_even - near_odd;
  to[3] = even + (odd + odd);
  to[4] = even - (odd + odd);
  to[5] = d[5] - d[3] - (odd << 2);
}

// 24 times the outputs.
WITH_VNNI [[gnu::always_inline]] inline void Interpolate(const Sums (&m)[kPointSide],
                                                         Sums (&to)[kTileSide]) {
  const Sums near_sum = (m[1] + m[2]) << 2;
  const Sums near_gap = (m[1] - m[2]) << 2;
  const Sums far_sum = m[3] + m[4];
  const Sums far_gap = m[3] - m[4];
  to[0] = (m[0] * 6) + far_sum - near_sum;
  to[1] = far_gap + far_gap - near_gap;
  to[2] = (far_sum << 2) - near_sum;
  to[3] = (far_gap << 3) - near_gap + (m[5] * 24);
}

template <int kTiles>
WITH_VNNI void MultiplyStrip(const int32_t* inputs, const int32_t* weights, int64_t steps,
                             int32_t* to) {
  const int64_t input_words = InputPointWords(steps);
  const int64_t weight_words = WeightPointWords(steps);
  for (int point = 0; point < kPoints; ++point, to += kSumPointWords) {
    __m512i sums[kTiles][kChunkPanels];
#pragma GCC unroll 24
    for (int i = 0; i < kTiles * kChunkPanels; ++i) sums[i / 2][i % 2] = _mm512_setzero_si512();
    const int32_t* a = inputs + (point * input_words);
    const int32_t* b = weights + (point * weight_words);
#pragma GCC unroll 1
    for (int64_t step = 0; step < steps;) {
      // The next group of inputs, a line for each step.
      PrefetchToL1(reinterpret_cast<uintptr_t>(a) +
                   (((2 * kStripTiles) + (step % kGroupSteps * 2)) * 64));
      PrefetchToL1(reinterpret_cast<uintptr_t>(a) +
                   (((2 * kStripTiles) + (step % kGroupSteps * 2) + 1) * 64));
#pragma GCC unroll 2
      for (int parity = 0; parity < 2; ++parity, b += kChunkColumns) {
        const auto first = Load<__m512i>(b);
        const auto second = Load<__m512i>(b + kLanes);
#pragma GCC unroll 12
        for (int tile = 0; tile < kTiles; ++tile) {
          const __m512i x = _mm512_set1_epi32(a[((parity * kStripTiles) + tile) * kGroupSteps]);
          // Written out, because g++ moves the intrinsic's sums between registers.
          asm volatile("vpdpwssd %3, %2, %0; vpdpwssd %4, %2, %1"
                       : "+v"(sums[tile][0]), "+v"(sums[tile][1])
                       : "v"(x), "v"(first), "v"(second));
        }
      }
      a += ++step % kGroupSteps == 0 ? (((2 * kStripTiles) - 1) * kGroupSteps) + 1 : 1;
    }
#pragma GCC unroll 24
    for (int i = 0; i < kTiles * kChunkPanels; ++i) Store(sums[i / 2][i % 2], to + (i * kLanes));
  }
}

}  // namespace

WITH_VNNI bool HasSmallSums(const int8_t* panels, int64_t count, int64_t steps) {
  const __m512i most = _mm512_set1_epi32(((1 << 25) - 1) / 255);
  const __m512i ones = _mm512_set1_epi8(1);
  for (; count > 0; --count) {
    __m512i sizes = _mm512_setzero_si512();
    for (int64_t i = 0; i < 9 * steps; ++i, panels += kStepBytes) {
      const __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(Load<__m512i>(panels)), ones);
      sizes = _mm512_add_epi32(sizes, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
    }
    if (_mm512_cmpgt_epi32_mask(sizes, most) != 0) return false;
  }
  return true;
}

WITH_VNNI void TransformWeights(const int8_t* panel, int64_t steps, int32_t* to) {
  const int64_t point_words = WeightPointWords(steps);
  for (int64_t i = 0; i < 2 * steps; ++i, to += kChunkColumns) {
    const __m128i lift = _mm_cvtsi32_si128(i % 2 == 0 ? 8 : 0);
    Halves lines[3][kPointSide];
#pragma GCC unroll 3
    for (int line = 0; line < 3; ++line) {
      Halves taps[3];
#pragma GCC unroll 3
      for (int tap = 0; tap < 3; ++tap) {
        const auto bytes =
            Load<__m512i>(panel + (((((3 * line) + tap) * steps) + (i / 2)) * kStepBytes));
        taps[tap] = reinterpret_cast<Halves>(_mm512_srai_epi16(_mm512_sll_epi16(bytes, lift), 8));
      }
      Evaluate(taps[0], taps[1], taps[2], lines[line]);
    }
    int32_t* point = to;
#pragma GCC unroll 6
    for (int across = 0; across < kPointSide; ++across) {
      Halves points[kPointSide];
      Evaluate(lines[0][across], lines[1][across], lines[2][across], points);
      StorePoints(points, point_words, point);
    }
  }
}

// Points are numbered [across][down].
WITH_VNNI void TransformInputs(const std::array<const uint8_t*, kPoints>& pixels, int64_t steps,
                               int32_t* to) {
  const int64_t point_words = InputPointWords(steps);
  for (int64_t i = 0; i < 2 * DivideUp(steps, kGroupSteps); ++i, to += kStripTiles * kGroupSteps) {
    const int64_t first = i / 2 * kGroupSteps;
    const auto lanes = static_cast<__mmask16>(_bzhi_u32(~0U, std::min(kGroupSteps, steps - first)));
    const __m128i lift = _mm_cvtsi32_si128(i % 2 == 0 ? 8 : 0);
    Halves lines[kPointSide][kPointSide];
#pragma GCC unroll 6
    for (int line = 0; line < kPointSide; ++line) {
      Halves values[kPointSide];
#pragma GCC unroll 6
      for (int j = 0; j < kPointSide; ++j) {
        const __m512i bytes =
            _mm512_maskz_loadu_epi32(lanes, pixels[(line * kPointSide) + j] + (first * kIntStep));
        values[j] = reinterpret_cast<Halves>(_mm512_sll_epi16(bytes, lift)) >> 8;
      }
      Spread(values, lines[line]);
    }
    int32_t* point = to;
#pragma GCC unroll 6
    for (int across = 0; across < kPointSide; ++across) {
      Halves column[kPointSide];
#pragma GCC unroll 6
      for (int line = 0; line < kPointSide; ++line) column[line] = lines[line][across];
      Halves points[kPointSide];
      Spread(column, points);
      StorePoints(points, point_words, point);
    }
  }
}

void MultiplyPoints(const int32_t* inputs, const int32_t* weights, int64_t steps, int64_t tiles,
                    int32_t* sums) {
  static constexpr auto kByTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{MultiplyStrip<kIndex + 1>...};
  }(std::make_integer_sequence<int, kStripTiles>());
  kByTiles[tiles - 1](inputs, weights, steps, sums);
}

WITH_VNNI void TransformSums(const int32_t* sums, int32_t* to, int64_t line_stride) {
  constexpr uint32_t kInverseOfNine = 954437177;
  static_assert(9 * kInverseOfNine == 1);
  for (int64_t column = 0; column < kChunkColumns; column += kLanes) {
    Sums columns[kPointSide][kTileSide];
#pragma GCC unroll 6
    for (int across = 0; across < kPointSide; ++across) {
      Sums points[kPointSide];
#pragma GCC unroll 6
      for (int down = 0; down < kPointSide; ++down) {
        points[down] =
            Load<Sums>(sums + (((across * kPointSide) + down) * kSumPointWords) + column);
      }
      Interpolate(points, columns[across]);
    }
#pragma GCC unroll 4
    for (int line = 0; line < kTileSide; ++line) {
      Sums points[kPointSide];
#pragma GCC unroll 6
      for (int across = 0; across < kPointSide; ++across) points[across] = columns[across][line];
      Sums scaled[kTileSide];
      Interpolate(points, scaled);
#pragma GCC unroll 4
      for (int i = 0; i < kTileSide; ++i) {
        Store(reinterpret_cast<SignedSums>(scaled[i] * kInverseOfNine) >> 6,
              to + (line * line_stride) + (i * IntSums::kStride) + column);
      }
    }
  }
}

}  // namespace openatc::int_winograd
#endif
