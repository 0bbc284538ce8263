// Products in bfloat16 on the matrix unit, whose tile of B is 16 rows of a panel as it is packed.
#include <cstring>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/amx_bf16_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/amx_sweep-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int64_t kStepValues = kAmxRowBytes / sizeof(uint16_t);

class Bf16Weights {
 public:
  static constexpr int64_t kStepRun = kAmxRows;
  static constexpr int64_t kHeldSteps = 24;

  Bf16Weights(const GemmSweep& s, char* room)
      : s_(s),
        whole_steps_(s.a.run / kStepRun),
        panel_bytes_(s.panel_stride * int64_t{sizeof(float)}),
        tail_(room) {}

  HWY_INLINE void Fetch(const AmxPart& part) { next_ = part; }

  HWY_INLINE void Hold() {
    b_ = reinterpret_cast<const char*>(s_.b) + (next_.column / kPanelColumns * panel_bytes_);
    if (next_.end <= whole_steps_) return;
    // What follows a panel may not be finite, or not be there.
    const int64_t bytes = s_.a.run % kStepRun * kAmxRowBytes;
    for (int64_t i = 0; i * kPanelColumns < next_.columns; ++i) {
      char* tile = tail_ + (i * kAmxTileBytes);
      std::memcpy(tile, b_ + (i * panel_bytes_) + (whole_steps_ * kAmxTileBytes), bytes);
      std::memset(tile + bytes, 0, kAmxTileBytes - bytes);
    }
  }

  template <typename Block>
  HWY_INLINE void Multiply(const Block::Operand& a, int64_t step) const {
    const bool is_whole = step < whole_steps_;
    Block::Add({a.data + (step * kAmxRowBytes), a.stride, a.second},
               {is_whole ? b_ + (step * kAmxTileBytes) : tail_, kAmxRowBytes,
                is_whole ? panel_bytes_ : kAmxTileBytes});
  }

 private:
  const GemmSweep& s_;
  int64_t whole_steps_;
  int64_t panel_bytes_;
  char* tail_;
  AmxPart next_;
  const char* b_ = nullptr;
};

HWY_INLINE __m512i Narrow(Floats first, Floats second) {
  __m512i halves;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(first.raw), "v"(second.raw));
  return halves;
}

// Writes zeros up to a whole step after the values.
HWY_INLINE void RoundRun(const float* from, int64_t count, uint16_t* to) {
  int64_t i = 0;
  for (; i + kStepValues <= count; i += kStepValues) {
    _mm512_storeu_si512(to + i, Narrow(LoadFloats(from + i), LoadFloats(from + i + kLanes)));
  }
  if (i == count) return;
  const int64_t first = std::min(kLanes, count - i);
  _mm512_storeu_si512(
      to + i, Narrow(LoadFirst(from + i, first), LoadFirst(from + i + first, count - i - first)));
}

[[gnu::flatten]] void RoundRows(const IndirectRows& shared, int64_t begin, int64_t end,
                                const StagedRows& to) {
  const IndirectRows a = shared;  // a copy, which the stores cannot change
  const int64_t first_segment = begin / a.run;
  const int64_t last_step = (end - begin - 1) / kStepValues * kStepValues;
  const __mmask32 padding = ~((uint64_t{1} << (end - begin - last_step)) - 1);
  for (int64_t i = 0; i < to.count; ++i) {
    auto* row = reinterpret_cast<uint16_t*>(to.data + (i * to.stride));
    if (padding != 0) _mm512_mask_storeu_epi16(row + last_step, padding, _mm512_setzero_si512());
    for (int64_t k = begin, segment = first_segment; k < end; ++segment) {
      const int64_t count = std::min(end, (segment + 1) * a.run) - k;
      RoundRun(a.table[(segment * a.table_stride) + i] + a.offset + k - (segment * a.run), count,
               row + k - begin);
      k += count;
    }
  }
}

}  // namespace

Bf16Tiles AmxBf16Tiles() { return {SweepOnAmx<Bf16Weights>, RoundRows, 1, kAmxRows}; }

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace openatc {

Bf16Tiles AmxBf16Tiles() { return N_AVX3::AmxBf16Tiles(); }

}  // namespace openatc
#endif
