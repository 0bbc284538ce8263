// What the products with narrow weights share.
#if defined(OPENATC_KERNELS_NARROW_WEIGHTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_NARROW_WEIGHTS_INL_H_
#undef OPENATC_KERNELS_NARROW_WEIGHTS_INL_H_
#else
#define OPENATC_KERNELS_NARROW_WEIGHTS_INL_H_
#endif

#include <cstdint>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/gemm/stored_floats.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

template <FloatFormat kFormat>
HWY_INLINE Floats LoadHalves(const uint16_t* from) {
  const auto halves = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(), from);
  if constexpr (kFormat == FloatFormat::kBf16) {
    return hn::BitCast(FloatTag(), hn::ShiftLeft<16>(hn::PromoteTo(IntTag(), halves)));
  } else {
#if HWY_TARGET <= HWY_AVX2
    return hn::PromoteTo(FloatTag(), hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), halves));
#else
    const Ints bits = hn::PromoteTo(IntTag(), halves);
    const Ints magnitude = bits & hn::Set(IntTag(), 0x7fff);
    const Floats denormal = hn::ConvertTo(FloatTag(), magnitude) * Splat(0x1p-24F);
    const Ints normal = hn::ShiftLeft<13>(magnitude) + hn::Set(IntTag(), (127 - 15) << 23);
    const Ints value = hn::IfThenElse(hn::Lt(magnitude, hn::Set(IntTag(), 0x400)),
                                      hn::BitCast(IntTag(), denormal), normal);
    return hn::BitCast(FloatTag(), value | hn::ShiftLeft<16>(bits ^ magnitude));
#endif
  }
}

HWY_INLINE Floats LoadStored(const StoredFloats& from, int64_t index) {
  if (from.format == FloatFormat::kF32) {
    return LoadFloats(static_cast<const float*>(from.data) + index);
  }
  const uint16_t* halves = static_cast<const uint16_t*>(from.data) + index;
  return from.format == FloatFormat::kF16 ? LoadHalves<FloatFormat::kF16>(halves)
                                          : LoadHalves<FloatFormat::kBf16>(halves);
}

HWY_INLINE Ints LoadLevels(const uint8_t* from) {
  return hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<uint8_t, IntTag>(), from));
}

// Completes a block of C from its products, whose rows are kColumnStep apart.
HWY_INLINE void FinishBlock(const GemmArgs& args, const GemmBlock& block, const float* products) {
  float* const c = args.c + (block.row * args.c_stride) + block.column;
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const bias = args.bias != nullptr ? args.bias + block.column : nullptr;
    const float* const residual =
        args.residual != nullptr
            ? args.residual + ((block.row + row) * args.residual_stride) + block.column
            : nullptr;
    float* const to = c + (row * args.c_stride);
    ForVectors(block.columns, [&](int64_t j, auto lanes) HWY_ATTR {
      Floats sum = LoadFloats(products + (row * kColumnStep) + j);
      if (bias != nullptr) sum += lanes.Load(bias + j);
      if (residual != nullptr) sum += lanes.Load(residual + j);
      lanes.Store(sum, to + j);
    });
  }
  if (args.activation.kind != Activation::Kind::kNone) {
    ActivateRows(args.activation, c, block.rows, block.columns, args.c_stride);
  }
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
