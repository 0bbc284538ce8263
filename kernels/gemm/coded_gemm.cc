#include "kernels/gemm/coded_gemm.h"

#include <algorithm>

#include "kernels/gemm/widened_gemm.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/coded_gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// By the low 4 bits of each lane. A table in registers is much faster than a gather.
HWY_INLINE Floats LookUp(const float* table, Ints codes) {
#if HWY_TARGET <= HWY_AVX3
  return Floats{_mm512_permutexvar_ps(codes.raw, LoadFloats(table).raw)};
#elif HWY_TARGET <= HWY_AVX2
  return Floats{_mm256_blendv_ps(_mm256_permutevar8x32_ps(LoadFloats(table).raw, codes.raw),
                                 _mm256_permutevar8x32_ps(LoadFloats(table + 8).raw, codes.raw),
                                 _mm256_castsi256_ps(hn::ShiftLeft<28>(codes).raw))};
#else
  return hn::GatherIndex(FloatTag(), table, codes & hn::Set(IntTag(), kCodes - 1));
#endif
}

// Writes the rows [first, end) of a float panel.
void WidenCodes(const CodedMatrix& matrix, int64_t k, int64_t panel, int64_t first, int64_t end,
                float* widened) {
  const CodedMatrix b = matrix;
  const uint8_t* codes = b.codes + (panel * (k / 2) * kPanelColumns);
  for (int64_t row = first; row < end;) {
    const int64_t block = row / b.block_size;
    const int64_t block_end = std::min(end, (block + 1) * b.block_size);
    const float* scales = b.scales + (((panel * (k / b.block_size)) + block) * kPanelColumns);
    for (int64_t j = 0; j < kPanelColumns; j += kLanes) {
      const Floats scale = LoadFloats(scales + j);
      for (int64_t i = row; i < block_end; i += 2) {
        const uint8_t* from = codes + (i * (kPanelColumns / 2)) + j;
        const Ints pair = hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<uint8_t, IntTag>(), from));
        float* to = widened + ((i - first) * kPanelColumns) + j;
        StoreFloats(LookUp(b.table, hn::ShiftRight<4>(pair)) * scale, to);
        StoreFloats(LookUp(b.table, pair) * scale, to + kPanelColumns);
      }
    }
    row = block_end;
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void CodedGemm(const GemmArgs& args, const CodedMatrix& b, void* scratch, ThreadPool& pool) {
  const auto widen = [&](int64_t panel, int64_t first_row, int64_t rows, float* to) {
    SIMD_DISPATCH(WidenCodes)(b, args.k, panel, first_row, first_row + rows, to);
  };
  WidenedGemm(args, widen, scratch, pool);
}

}  // namespace openatc
#endif
