#include "kernels/vector/scale_rows.h"

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/amx.h"
#include "kernels/simd/cpu_features.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/scale_rows.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/bf16-inl.h"
#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

template <typename Map>
HWY_INLINE void MapRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                        float* to, int64_t to_stride, Map map) {
  // Rows are short, and their pages few, which the hardware's prefetchers follow badly.
  constexpr int64_t kAheadFloats = 1024;
  const int64_t ahead = DivideUp(kAheadFloats, std::max<int64_t>(from_stride, 1)) * from_stride;
  for (int64_t row = 0; row < rows; ++row) {
    ForVectors(columns, [&](int64_t i, auto lanes) HWY_ATTR {
      const float* x = from + (row * from_stride) + i;
      PrefetchToL1(reinterpret_cast<uintptr_t>(x) + (ahead * sizeof(float)));
      lanes.Store(map(lanes.Load(x), i, lanes), to + (row * to_stride) + i);
    });
  }
}

void CopyScaled(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                const float* scales, float* to, int64_t to_stride) {
  const auto copy = [=](auto map)
                        HWY_ATTR { MapRows(from, rows, columns, from_stride, to, to_stride, map); };
  if (scales == nullptr) return copy([](Floats x, int64_t, auto) HWY_ATTR { return x; });
  copy([=](Floats x, int64_t i, auto lanes) HWY_ATTR { return x * lanes.Load(scales + i); });
}

void CopyNormalized(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                    const ColumnNorm& norm, float* to, int64_t to_stride) {
  MapRows(from, rows, columns, from_stride, to, to_stride,
          [norm](Floats x, int64_t i, auto lanes) HWY_ATTR {
            const Floats scaled = (x - lanes.Load(norm.means + i)) * lanes.Load(norm.scales + i);
            return AtLeast(scaled + lanes.Load(norm.shifts + i), Splat(0.0F));
          });
}

void CopyRounded([[maybe_unused]] const float* from, [[maybe_unused]] int64_t rows,
                 [[maybe_unused]] int64_t columns, [[maybe_unused]] int64_t from_stride,
                 [[maybe_unused]] uint16_t* to, [[maybe_unused]] int64_t to_stride) {
#if HWY_TARGET == HWY_AVX3
  if (from_stride == columns && to_stride == columns) columns *= std::exchange(rows, 1);
  for (; rows > 0; --rows, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < columns; i += 2 * kLanes) {
      const auto ahead = reinterpret_cast<uintptr_t>(from + i) + 4096;
      PrefetchToL1(ahead);
      PrefetchToL1(ahead + (kLanes * sizeof(float)));
      NarrowFirst(from + i, columns - i, to + i);
    }
  }
#endif
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void ScaleRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
               const float* scales, float* to, int64_t to_stride) {
  SIMD_DISPATCH(CopyScaled)(from, rows, columns, from_stride, scales, to, to_stride);
}

bool MultipliesRoundedRows() {
  return ActiveIsa() >= Isa::kAvx512 && ThisCpu().avx512_bf16 && !HasAmx();
}

void RoundRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride, uint16_t* to,
               int64_t to_stride) {
  SIMD_DISPATCH(CopyRounded)(from, rows, columns, from_stride, to, to_stride);
}

void NormalizeRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                   const ColumnNorm& norm, float* to, int64_t to_stride) {
  SIMD_DISPATCH(CopyNormalized)(from, rows, columns, from_stride, norm, to, to_stride);
}

}  // namespace openatc
#endif
