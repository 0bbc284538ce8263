// The loops that move the matrix unit's block of 32 x 32 sums over a block of C. Only for AVX-512.
#if defined(OPENATC_KERNELS_AMX_SWEEP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_AMX_SWEEP_INL_H_
#undef OPENATC_KERNELS_AMX_SWEEP_INL_H_
#else
#define OPENATC_KERNELS_AMX_SWEEP_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "kernels/gemm/float_tiles.h"
#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/amx.h"
#include "kernels/vector/activation-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

inline constexpr int64_t kAmxSide = 2 * kAmxRows;
inline constexpr int64_t kAmxSumsStride = kAmxSide * sizeof(float);
// A sweep's scratch starts with the sums of all its rows.
inline constexpr int64_t kAmxSumsBytes = (GemmPartition::kMaxRows + kAmxSide) * kAmxSumsStride;

// Moves stored sums into C, some rows at a time, while the unit works on the next block.
class AmxEpilogue {
 public:
  explicit AmxEpilogue(const GemmSweep& s) : s_(s) {}

  HWY_INLINE void Begin(const char* sums, const GemmBlock& block) {
    sums_ = reinterpret_cast<const float*>(sums);
    left_ = block;
  }

  HWY_INLINE void Finish(int64_t most_rows) {
    if (left_.rows > 0) FinishRows(std::min(most_rows, left_.rows));
  }

 private:
  [[gnu::flatten]] HWY_NOINLINE void FinishRows(int64_t rows) {
    const GemmSweep& s = s_;
    const int64_t column = left_.column;
    const EdgeVector edges[] = {EdgeVector(left_.columns),
                                EdgeVector(std::max<int64_t>(0, left_.columns - kLanes))};
    Floats scales[2];
    Floats biases[2];
    for (int v = 0; v < 2; ++v) {
      const int64_t at = column + (v * kLanes);
      scales[v] = s.column_scales != nullptr ? edges[v].Load(s.column_scales + at) : Splat(1);
      biases[v] = s.bias != nullptr ? edges[v].Load(s.bias + at) : Splat(0);
    }
    const Floats low = Splat(s.activation.low);
    const Floats high = Splat(s.activation.high);
    const float* const addend = s.addend;
    const int64_t addend_stride = s.addend_stride;
    float* const c = s.c + column;
    const int64_t c_stride = s.c_stride;
    const int32_t* const places = s.places;
    const int64_t first = left_.row;
    const float* sums = sums_;
    WithActivation(s.activation.rest, [&](auto activate) HWY_ATTR {
#pragma GCC unroll 1
      for (int64_t row = first; row < first + rows; ++row, sums += kAmxSide) {
        const int64_t place = places != nullptr ? places[row] : row;
#pragma GCC unroll 2
        for (int v = 0; v < 2; ++v) {
          Floats y = hn::MulAdd(edges[v].Load(sums + (v * kLanes)), scales[v], biases[v]);
          if (addend != nullptr)
            y += edges[v].Load(addend + (place * addend_stride) + column + (v * kLanes));
          edges[v].Store(activate(Clip(y, low, high)), c + (place * c_stride) + (v * kLanes));
        }
      }
    });
    sums_ = sums;
    left_.row += rows;
    left_.rows -= rows;
  }

  const GemmSweep& s_;
  const float* sums_ = nullptr;
  GemmBlock left_;
};

// What a sweep asks for while the unit works: a share of each with every step.
class AmxLookahead {
 public:
  HWY_INLINE AmxLookahead(GemmSweep& s, int64_t steps)
      : s_(s), shares_(std::max<int64_t>(1, steps * DivideUp(s.rows, kAmxSide))) {}

  // The weights of the columns after these, and the caller's next input.
  HWY_INLINE void BeginColumns(int64_t column) {
    const int64_t distance =
        column + kAmxSide < s_.columns
            ? (column + kAmxSide) / kPanelColumns * s_.panel_stride * int64_t{sizeof(float)}
            : s_.next_b_distance;
    b_ = reinterpret_cast<uintptr_t>(s_.b) + distance;
    b_end_ = b_ + (distance != 0 ? s_.a.run * kAmxRowBytes : 0);
    b_share_ = DivideUp(s_.a.run, shares_) * kAmxRowBytes;
    upcoming_share_ = static_cast<int64_t>(s_.upcoming.bytes_per_multiply_add *
                                           static_cast<double>(s_.rows * kAmxSide * s_.a.run) /
                                           static_cast<double>(shares_));
  }

  HWY_INLINE void Step() {
    const int64_t second = s_.panel_stride * int64_t{sizeof(float)};
    for (const uintptr_t end = std::min(b_end_, b_ + b_share_); b_ < end; b_ += kAmxRowBytes) {
      PrefetchToL2(b_);
      PrefetchToL2(b_ + second);
    }
    uintptr_t at = s_.upcoming.address;
    s_.upcoming.address += upcoming_share_;
    for (; at < s_.upcoming.address; at += kAmxRowBytes) PrefetchToL2(at);
    s_.upcoming.address = s_.upcoming.Resume(s_.upcoming.address);
  }

  // Rows of C are far apart, which the hardware's prefetchers follow badly.
  HWY_INLINE void Outputs(int64_t row, int64_t rows, int64_t column) const {
    const auto prefetch = [&](const float* origin, int64_t stride) HWY_ATTR {
      uintptr_t at =
          reinterpret_cast<uintptr_t>(origin) + (((row * stride) + column) * sizeof(float));
      for (int64_t i = 0; i < rows; ++i, at += stride * sizeof(float)) {
        PrefetchToL2(at);
        PrefetchToL2(at + kAmxRowBytes);
      }
    };
    prefetch(s_.c, s_.c_stride);
    if (s_.addend != nullptr && s_.addend != s_.c) prefetch(s_.addend, s_.addend_stride);
  }

 private:
  GemmSweep& s_;
  int64_t shares_;
  uintptr_t b_ = 0;
  uintptr_t b_end_ = 0;
  uintptr_t b_share_ = 0;
  uintptr_t upcoming_share_ = 0;
};

// Some steps of up to two panels.
struct AmxPart {
  int64_t column = 0;
  int64_t columns = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

// `Weights` holds some steps of two panels in L1, and all the staged rows stream past them.
template <typename Weights>
[[gnu::flatten]] void SweepOnAmx(GemmSweep& s) {
  const int64_t half = EvenTileRows(s.rows);
  const int64_t height = 2 * half;
  const AmxScope scope(half);
  const auto* const a = reinterpret_cast<const char*>(s.a.table[0] + s.a.offset);
  const int64_t a_stride = (s.a.table[s.rows > 1 ? 1 : 0] - s.a.table[0]) * int64_t{sizeof(float)};
  const int64_t steps = DivideUp(s.a.run, Weights::kStepRun);
  const int64_t parts = DivideUp(steps, Weights::kHeldSteps);
  char* const all_sums = reinterpret_cast<char*>(s.scratch);
  Weights weights(s, all_sums + kAmxSumsBytes);
  AmxEpilogue epilogue(s);
  AmxLookahead ahead(s, steps);
  const int64_t held = DivideUp(steps, parts);
  const auto part_at = [&](int64_t column, int64_t begin) -> AmxPart {
    return {column, std::min(kAmxSide, s.columns - column), begin, std::min(steps, begin + held)};
  };
  AmxPart next = part_at(0, 0);
  weights.Fetch(next);
  while (next.columns > 0) {
    const AmxPart part = next;
    const bool is_last = part.end == steps;
    next = is_last ? part_at(part.column + kAmxSide, 0) : part_at(part.column, part.end);
    weights.Hold();
    if (next.columns > 0) weights.Fetch(next);
    if (part.begin == 0) ahead.BeginColumns(part.column);
    const int64_t share = RoundUpTo(DivideUp(kAmxSide, part.end - part.begin), 4);
    for (int64_t row = 0; row < s.rows; row += height) {
      const int64_t rows = std::min(height, s.rows - row);
      const char* const strip = a + (row * a_stride);
      char* const sums = all_sums + (parts > 1 ? row * kAmxSumsStride : 0);
      WithAmxBlock<AmxFactors::kBf16>(
          rows > half, part.columns, [&]<typename Block>(Block) HWY_ATTR {
            part.begin == 0 ? Block::Zero()
                            : Block::Load(sums, kAmxSumsStride, half * kAmxSumsStride);
            for (int64_t step = part.begin, done = 0; step < part.end; ++step, done += share) {
              weights.template Multiply<Block>({strip, a_stride, half * a_stride}, step);
              ahead.Step();
              if (is_last) ahead.Outputs(row + done, std::min(share, rows - done), part.column);
              epilogue.Finish(share);
            }
            Block::Store(sums, kAmxSumsStride, half * kAmxSumsStride);
          });
      if (is_last) epilogue.Begin(sums, {row, rows, part.column, part.columns});
    }
  }
  epilogue.Finish(kAmxSide);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
