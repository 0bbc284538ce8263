// Integer register tiles on Arm's udot, which multiplies unsigned bytes by unsigned bytes. Flipping
// the top bit of a weight adds 128 to it, so each row starts 128 times its own sum lower.
#ifdef __aarch64__
#include <arm_neon.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/arm_dot.h"

namespace openatc {
namespace {

constexpr int kMaxRows = 6;
constexpr int64_t kLanes = 4;  // each is a column of sums, or a step of a row
constexpr int64_t kVectorBytes = kLanes * kIntStep;
constexpr uint8_t kTopBit = 0x80;

// Each lane of `sum` gains the products of its bytes of `b` and those of lane `kLane` of `a`.
template <int kLane>
[[gnu::always_inline]] inline void AddDot(uint8x16_t a, uint8x16_t b, uint32x4_t& sum) {
  asm volatile(WITH_ARM_DOT "udot %0.4s, %1.16b, %2.4b[%3]"
               : "+w"(sum)
               : "w"(b), "w"(a), "i"(kLane));
}

uint32_t SumOfBytes(const uint8_t* row, int64_t count) {
  uint32x4_t sums = vdupq_n_u32(0);
  int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    AddDot<0>(vdupq_n_u8(1), vld1q_u8(row + i), sums);
  }
  uint32_t sum = vaddvq_u32(sums);
  for (; i < count; ++i) sum += row[i];
  return sum;
}

template <int kRows>
class Tile {
 public:
  [[gnu::flatten]] static void RunStrip(const IntStrip& s) {
    uint32_t excess[kRows];
    for (int r = 0; r < kRows; ++r) {
      excess[r] = kTopBit * SumOfBytes(s.a + (r * s.a_stride), s.steps * kIntStep);
    }
    for (int64_t column = 0; column < s.panels * kPanelColumns; column += kVectors * kLanes) {
      Tile tile;
      tile.ForEach([&](uint32x4_t& sum, int64_t r, int64_t j) {
        sum = vreinterpretq_u32_s32(vld1q_s32(s.start + (r * s.start_stride) + column + j));
      });
      tile.Multiply(
          s, s.b + (column / kPanelColumns * s.panel_bytes) + (column % kPanelColumns * kIntStep));
      tile.ForEach([&](uint32x4_t& sum, int64_t r, int64_t j) {
        vst1q_s32(s.sums + (r * IntSums::kStride) + column + j,
                  vreinterpretq_s32_u32(vsubq_u32(sum, vdupq_n_u32(excess[r]))));
      });
    }
  }

 private:
  // Half a panel, where a whole one would leave too few of the 32 registers.
  static constexpr int kVectors = kRows <= 4 ? 4 : 2;

  void Multiply(const IntStrip& s, const int8_t* b) {
    uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
    const int64_t step = s.prefetch_step;
    const int64_t end = s.steps * kIntStep;
    uint8x16_t a[kRows];
    int64_t k = 0;
#pragma GCC unroll 1
    for (; k + kVectorBytes <= end;
         k += kVectorBytes, b += kLanes * kStepBytes, ahead += 2 * step) {
      PrefetchToL2(ahead);
      PrefetchToL2(ahead + step);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) a[r] = vld1q_u8(s.a + (r * s.a_stride) + k);
      AddProducts<0>(a, b);
      AddProducts<1>(a, b);
      AddProducts<2>(a, b);
      AddProducts<3>(a, b);
    }
#pragma GCC unroll 1
    for (; k < end; k += kIntStep, b += kStepBytes) {
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        uint32_t word = 0;
        std::memcpy(&word, s.a + (r * s.a_stride) + k, sizeof(word));
        a[r] = vreinterpretq_u8_u32(vdupq_n_u32(word));
      }
      AddProducts<0>(a, b);
    }
  }

  template <int kLane>
  void AddProducts(const uint8x16_t (&a)[kRows], const int8_t* b) {
    uint8x16_t weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const int8x16_t stored = vld1q_s8(b + (kLane * kStepBytes) + (v * kVectorBytes));
      weights[v] = veorq_u8(vreinterpretq_u8_s8(stored), vdupq_n_u8(kTopBit));
    }
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) {
      AddDot<kLane>(a[i % kRows], weights[i / kRows], sums_[i % kRows][i / kRows]);
    }
  }

  template <typename Visit>
  void ForEach(const Visit& visit) {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) {
      visit(sums_[i / kVectors][i % kVectors], i / kVectors, i % kVectors * kLanes);
    }
  }

  uint32x4_t sums_[kRows][kVectors];
};

void Multiply(const IntStrip& s) {
  static constexpr std::array kByRows = {Tile<1>::RunStrip, Tile<2>::RunStrip,
                                         Tile<3>::RunStrip, Tile<4>::RunStrip,
                                         Tile<5>::RunStrip, Tile<kMaxRows>::RunStrip};
  kByRows[s.rows - 1](s);
}

}  // namespace

IntTiles ArmDotTiles() { return {Multiply}; }

}  // namespace openatc
#endif
