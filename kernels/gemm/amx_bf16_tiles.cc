// Products in bfloat16 on the matrix unit, whose tile of B is 16 rows of a panel as it is packed.
#include <cstring>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/amx_bf16_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/amx_sweep-inl.h"
#include "kernels/gemm/gemm_tile-inl.h"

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

// Zeros fill a row's last step.
void RoundRows(const IndirectRows& a, int64_t begin, int64_t end, const StagedRows& to) {
  const int64_t last_step = (end - begin) / kStepValues * kStepValues;
  for (int64_t i = 0; last_step < end - begin && i < to.count; ++i) {
    StoreFloats(Splat(0), to.data + (i * to.stride) + (last_step / 2));
  }
  TargetsBf16Tiles().round_rows(a, begin, end, to);
}

}  // namespace

Bf16Tiles AmxBf16Tiles() { return {SweepOnAmx<Bf16Weights>, RoundRows, 1, kAmxRows}; }

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace openatc {

Bf16Tiles AmxBf16Tiles() { return N_AVX3::AmxBf16Tiles(); }

}  // namespace openatc
#endif
