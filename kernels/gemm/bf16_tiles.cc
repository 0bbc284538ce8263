// Products in bfloat16: the CPU's own, or else a twin that widens each word.
#include "kernels/simd/cpu_features.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/bf16_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

template <void (*kRound)(const float* from, int64_t count, float* row, int64_t first)>
[[gnu::flatten]] void RoundRows(const IndirectRows& a, int64_t begin, int64_t end,
                                const StagedRows& shared) {
  const StagedRows to = shared;  // a copy, which the stores cannot change
  for (int64_t k = begin, segment = begin / a.run; k < end; ++segment) {
    const int64_t count = std::min(end, (segment + 1) * a.run) - k;
    const float* const* rows = a.table + (segment * a.table_stride);
    const int64_t offset = a.offset + k - (segment * a.run);
    for (int64_t i = 0; i < to.count; ++i) {
      kRound(rows[i] + offset, count, to.data + (i * to.stride), k - begin);
    }
    k += count;
  }
  const float zero = 0;
  for (int64_t i = 0; end % 2 != 0 && i < to.count; ++i) {
    kRound(&zero, 1, to.data + (i * to.stride), end - begin);
  }
}

}  // namespace

Bf16Tiles TargetsBf16Tiles() {
  constexpr int64_t kRows = TileRows(Words::kBf16, kTileVectors);
#if HWY_TARGET <= HWY_AVX3
  if (ThisCpu().avx512_bf16) return {Sweep<Words::kBf16>, RoundRows<RoundToPairs>, 1, kRows};
#endif
  return {Sweep<Words::kWidenedBf16>, RoundRows<RoundToFloats>, 2, kRows};
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
