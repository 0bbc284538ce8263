// Exact integer register tiles for AVX2, which has no dot product of bytes.
//
// Its vpmaddubsw multiplies bytes and adds neighbours in 16 bits, with saturation, and widening the
// result costs a second multiplication. Most steps are far from that limit. Bounds on A and on the
// weights tell which runs of steps can add up in 16 bits before one widening, and which rare steps
// could saturate and must multiply in 16 bits.
#ifdef __x86_64__
#include <array>
#include <cstdint>
#include <span>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/avx2_functions.h"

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
  AVX2_INLINE void AddSingleSteps(const int32_t* start, int64_t start_stride) {
    __m256i sums[kRows][2];
#pragma GCC unroll 12
    for (int i = 0; i < 2 * kRows; ++i) {
      sums[i / 2][i % 2] = LoadBytes(start + (i / 2 * start_stride) + (i % 2 * kHalfPanel));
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
    constexpr int64_t kSteps = StepRuns::LengthOf(kKind);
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
    return {runs_.offsets + StepRuns::ListAt(kind), static_cast<size_t>(runs_.count[kind])};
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
    tile.AddSingleSteps(s.start + (panel * kPanelColumns), s.start_stride);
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

}  // namespace

IntTiles Avx2Tiles() { return {Multiply, &Avx2Bounds()}; }

}  // namespace openatc
#endif
