// Exact integer register tiles for AVX2, which has no dot product of bytes.
//
// Its vpmaddubsw multiplies bytes and adds neighbours in 16 bits, with saturation, and widening the
// result costs a second multiplication. Most steps are far from that limit. Bounds on A and on the
// weights tell which runs of steps can add up in 16 bits before one widening, and which rare steps
// could saturate and must multiply in 16 bits.
#ifdef __x86_64__
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "kernels/int_gemm_tile.h"

#define AVX2_FUNCTION [[gnu::target("avx2,bmi,popcnt")]]
#define AVX2_INLINE [[gnu::target("avx2,bmi,popcnt"), gnu::always_inline]] inline

namespace openatc {
namespace {

constexpr int64_t kHalfPanel = kPanelColumns / 2;

// As volatile instructions, in the order written: the tiles use all 16 registers, and left to
// itself g++ reorders them until it spills.
AVX2_INLINE __m256i Broadcast(const uint8_t* from) {
  __m256i result;
  asm volatile("vpbroadcastd %1, %0"
               : "=x"(result)
               : "m"(*reinterpret_cast<const std::array<uint8_t, kIntStep>*>(from)));
  return result;
}

AVX2_INLINE __m256i MultiplyPairs(__m256i a, __m256i b) {
  __m256i result;
  asm volatile("vpmaddubsw %2, %1, %0" : "=x"(result) : "x"(a), "x"(b));
  return result;
}

AVX2_INLINE __m256i MultiplyPairs(__m256i a, const int8_t* b) {
  __m256i result;
  asm volatile("vpmaddubsw %2, %1, %0"
               : "=x"(result)
               : "x"(a), "m"(*reinterpret_cast<const __m256i_u*>(b)));
  return result;
}

AVX2_INLINE void AddShorts(__m256i term, __m256i& sum) {
  asm volatile("vpaddw %1, %0, %0" : "+x"(sum) : "x"(term));
}

AVX2_INLINE void AddWidened(__m256i shorts, __m256i ones, __m256i& sum) {
  asm volatile("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "+x"(shorts) : "x"(ones));
}

AVX2_INLINE void AddWidenedTo(__m256i shorts, __m256i ones, __m256i& sum_in_memory) {
  asm volatile("vpmaddwd %2, %1, %1\n\tvpaddd %0, %1, %1\n\tvmovdqa %1, %0"
               : "+m"(sum_in_memory), "+x"(shorts)
               : "x"(ones));
}

AVX2_INLINE __m256i LoadBytes(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

// Keeps no register busy between its uses.
AVX2_INLINE __m256i Ones() {
  static constexpr std::array<uint8_t, kIntStep> kTwoShorts = {1, 0, 1, 0};
  return Broadcast(kTwoShorts.data());
}

// One panel of a strip.
template <int kRows>
class Tile {
 public:
  AVX2_INLINE Tile(const IntStrip& s, int64_t panel)
      : runs_(s.runs[panel]),
        b_(s.b + (panel * s.panel_bytes)),
        sums_(s.sums + (panel * kPanelColumns)),
        ahead_(reinterpret_cast<uintptr_t>(b_) + s.prefetch_distance),
        prefetch_step_(s.prefetch_step) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) a_[r] = s.a + (r * s.a_stride);
  }

  // The steps that widen at once keep their sums in registers.
  AVX2_INLINE void AddSingleSteps(bool accumulates) {
    __m256i sums[kRows][2];
#pragma GCC unroll 12
    for (int i = 0; i < 2 * kRows; ++i) {
      sums[i / 2][i % 2] = accumulates ? Sum(i / 2, i % 2) : _mm256_setzero_si256();
    }
    const __m256i ones = Ones();
#pragma GCC unroll 1
    for (const int64_t k : Runs(StepRuns::kOne)) {
      const int8_t* b = b_ + (k * kPanelColumns);
      const __m256i left = LoadBytes(b);
      Prefetch(prefetch_step_ >> 1);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const __m256i x = Broadcast(a_[r] + k);
        AddWidened(MultiplyPairs(x, left), ones, sums[r][0]);
        AddWidened(MultiplyPairs(x, b + (kStepBytes / 2)), ones, sums[r][1]);
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < 2 * kRows; ++i) Sum(i / 2, i % 2) = sums[i / 2][i % 2];
  }

  // Even and odd bytes, as 16-bit numbers, multiply straight into 32 bits.
  AVX2_INLINE void AddSaturatingSteps() {
#pragma GCC unroll 1
    for (const int64_t k : Runs(StepRuns::kSaturating)) {
      __m256i even[2];
      __m256i odd[2];
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const __m256i weights = LoadBytes(b_ + (k * kPanelColumns) + (half * kStepBytes / 2));
        even[half] = _mm256_srai_epi16(_mm256_slli_epi16(weights, 8), 8);
        odd[half] = _mm256_srai_epi16(weights, 8);
      }
      Prefetch(prefetch_step_ >> 1);
      Opaque(sums_);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const __m256i x = Broadcast(a_[r] + k);
        const __m256i x_even = _mm256_and_si256(x, _mm256_set1_epi16(0xff));
        const __m256i x_odd = _mm256_srli_epi16(x, 8);
#pragma GCC unroll 2
        for (int half = 0; half < 2; ++half) {
          const __m256i term = _mm256_add_epi32(_mm256_madd_epi16(x_even, even[half]),
                                                _mm256_madd_epi16(x_odd, odd[half]));
          Sum(r, half) = _mm256_add_epi32(Sum(r, half), term);
        }
      }
    }
  }

  template <StepRuns::Kind kKind>
  AVX2_INLINE void AddRuns() {
    constexpr int64_t kSteps = kGroupSteps >> kKind;
#pragma GCC unroll 1
    for (const int64_t k : Runs(kKind)) {
      const int8_t* b = b_ + (k * kPanelColumns);
      __m256i shorts[kRows][2];
#pragma GCC unroll 8
      for (int64_t step = 0; step < kSteps; ++step, b += kStepBytes) {
        const __m256i weights[2] = {LoadBytes(b), LoadBytes(b + (kStepBytes / 2))};
        if (step % 2 == 0) Prefetch(prefetch_step_);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const __m256i x = Broadcast(a_[r] + k + (step * kIntStep));
#pragma GCC unroll 2
          for (int half = 0; half < 2; ++half) {
            const __m256i term = MultiplyPairs(x, weights[half]);
            if (step == 0) {
              shorts[r][half] = term;
            } else {
              AddShorts(term, shorts[r][half]);
            }
          }
        }
      }
      Opaque(sums_);
      const __m256i ones = Ones();
#pragma GCC unroll 12
      for (int i = 0; i < 2 * kRows; ++i)
        AddWidenedTo(shorts[i / 2][i % 2], ones, Sum(i / 2, i % 2));
    }
  }

 private:
  AVX2_INLINE std::span<const uint16_t> Runs(StepRuns::Kind kind) const {
    return {runs_.offsets[kind], static_cast<size_t>(runs_.count[kind])};
  }

  AVX2_INLINE __m256i& Sum(int64_t row, int64_t half) {
    return *reinterpret_cast<__m256i*>(sums_ + (row * IntSums::kStride) + (half * kHalfPanel));
  }

  AVX2_INLINE void Prefetch(int64_t advance) {
    PrefetchToL2(ahead_);
    ahead_ += advance;
    Opaque(ahead_);
  }

  const StepRuns& runs_;
  const uint8_t* a_[kRows];
  const int8_t* b_;
  int32_t* sums_;
  uintptr_t ahead_;
  int64_t prefetch_step_;
};

template <int kRows>
AVX2_FUNCTION void MultiplyRows(const IntStrip& s) {
  for (int64_t panel = 0; panel < s.panels; ++panel) {
    Tile<kRows> tile(s, panel);
    tile.AddSingleSteps(s.accumulates);
    tile.AddSaturatingSteps();
    tile.template AddRuns<StepRuns::kTwo>();
    tile.template AddRuns<StepRuns::kFour>();
    tile.template AddRuns<StepRuns::kEight>();
  }
}

void Multiply(const IntStrip& s) {
  static constexpr std::array kByRows = {MultiplyRows<1>, MultiplyRows<2>, MultiplyRows<3>,
                                         MultiplyRows<4>, MultiplyRows<5>, MultiplyRows<6>};
  kByRows[s.rows - 1](s);
}

AVX2_FUNCTION void BoundRows(const uint8_t* a, int64_t stride, int64_t rows, int64_t steps,
                             uint8_t* trees) {
  for (int64_t step = 0; step < steps; step += kGroupSteps, trees += kTreeNodes) {
    const uint8_t* from = a + (step * kIntStep);
    __m256i most = _mm256_setzero_si256();
    if (step + kGroupSteps <= steps) {
#pragma GCC unroll 4
      for (int64_t r = 0; r < rows; ++r)
        most = _mm256_max_epu8(most, LoadBytes(from + (r * stride)));
    } else {
      const __m256i present = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(steps - step)),
                                                 _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
      for (int64_t r = 0; r < rows; ++r) {
        const auto* words = reinterpret_cast<const int*>(from + (r * stride));
        most = _mm256_max_epu8(most, _mm256_maskload_epi32(words, present));
      }
    }
    most = _mm256_max_epu8(most, _mm256_srli_epi32(most, 16));
    most = _mm256_max_epu8(most, _mm256_srli_epi32(most, 8));
    std::array<uint8_t, sizeof(most)> bytes;
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(bytes.data()), most);
    for (int64_t i = 0; i < kGroupSteps; ++i) trees[kGroupSteps + i] = bytes[i * kIntStep];
    for (int64_t i = kGroupSteps - 1; i > 0; --i) {
      trees[i] = std::max(trees[2 * i], trees[(2 * i) + 1]);
    }
    trees[0] = 0;
  }
}

// A bit for each node whose sums fit 16 bits.
AVX2_INLINE uint32_t SafeNodes(const uint8_t* row_tree, const uint8_t* panel_tree) {
  const __m256i bounds = _mm256_mullo_epi16(
      _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(row_tree))),
      _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(panel_tree))));
  const __m256i excess = _mm256_subs_epu16(bounds, _mm256_set1_epi16(INT16_MAX / kMagnitudeUnit));
  const __m256i fits = _mm256_cmpeq_epi16(excess, _mm256_setzero_si256());
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(fits), _mm256_extracti128_si256(fits, 1)));
}

// For each byte, the positions of its set bits.
constexpr auto kBitPositions = [] {
  std::array<std::array<uint8_t, kGroupSteps>, 256> table{};
  for (size_t bits = 0; bits < table.size(); ++bits) {
    for (uint8_t bit = 0, count = 0; bit < kGroupSteps; ++bit) {
      if ((bits >> bit & 1) != 0) table[bits][count++] = bit;
    }
  }
  return table;
}();

// From a bit for each of up to four nodes to a bit for each of their halves.
constexpr std::array<uint8_t, 16> kHalvesOf = {0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f,
                                               0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc, 0xff};

// Takes each safe node that lies under no other. The choices are random to a branch predictor, so
// they only decide how much of what is written counts.
AVX2_FUNCTION void FindRuns(const uint8_t* row_trees, const uint8_t* panel_trees, int64_t steps,
                            StepRuns& runs) {
  int count[StepRuns::kKinds] = {};
  for (int64_t first = 0; first < steps; first += kGroupSteps) {
    const int64_t tree = first / kGroupSteps * kTreeNodes;
    const uint32_t safe = SafeNodes(row_trees + tree, panel_trees + tree);
    const int64_t present = std::min(kGroupSteps, steps - first);
    const __m128i start = _mm_set1_epi16(static_cast<int16_t>(first * kIntStep));
    uint32_t covered = 0;
#pragma GCC unroll 5
    for (int kind = 0; kind < StepRuns::kKinds; ++kind) {
      const int level = std::min<int>(kind, StepRuns::kOne);
      const int length = static_cast<int>(kGroupSteps) >> level;
      const uint32_t whole = (1U << (present / length)) - 1;
      const uint32_t allowed = kind == StepRuns::kSaturating ? whole : safe >> (1 << level);
      const uint32_t taken = allowed & whole & ~covered;
      const __m128i nodes = _mm_cvtepu8_epi16(_mm_loadu_si64(kBitPositions[taken].data()));
      _mm_storeu_si128(
          reinterpret_cast<__m128i*>(runs.offsets[kind] + count[kind]),
          _mm_add_epi16(start,
                        _mm_slli_epi16(nodes, std::countr_zero<uint32_t>(length * kIntStep))));
      count[kind] += std::popcount(taken);
      covered |= taken;
      if (kind < StepRuns::kOne) covered = kHalvesOf[covered];
    }
  }
  std::copy_n(count, StepRuns::kKinds, runs.count);
}

}  // namespace

IntTiles Avx2Tiles() { return {Multiply, BoundRows, FindRuns}; }

}  // namespace openatc
#endif
