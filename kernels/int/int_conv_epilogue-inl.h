// The arithmetic between the sums of an integer convolution and its levels.
#if defined(OPENATC_KERNELS_INT_CONV_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_INT_CONV_EPILOGUE_INL_H_
#undef OPENATC_KERNELS_INT_CONV_EPILOGUE_INL_H_
#else
#define OPENATC_KERNELS_INT_CONV_EPILOGUE_INL_H_
#endif

#include <cstdint>

#include "kernels/int/int_conv.h"
#include "kernels/int/levels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// `sums` have their offsets.
HWY_INLINE Floats Rescaled(Ints sums, Floats scales, Floats bias) {
  return FusedMultiplyAdd(hn::ConvertTo(FloatTag(), sums), scales, bias);
}

// Of the convolution itself, before any residual.
HWY_INLINE Quantization OwnLevels(const IntConvEpilogue& e) {
  const int32_t zero_point = e.sum.a.zero_point;
  return {.zero_point = zero_point,
          .low = static_cast<int32_t>(e.low) + zero_point,
          .high = static_cast<int32_t>(e.high) + zero_point};
}

template <IntConvEpilogue::Kind kKind>
class ResidualSum {
 public:
  HWY_INLINE explicit ResidualSum(const IntConvEpilogue& e)
      : low_(Splat(e.low)),
        high_(Splat(e.high)),
        own_scale_(Splat(e.sum.a.scale)),
        y_scale_(Splat(e.sum.y.scale)),
        residual_(e.sum.b) {}

  // For a LevelWriter of the sum.
  HWY_INLINE Floats Quotient(Floats rescaled, Ints residual) const {
    const Floats own = kKind == IntConvEpilogue::Kind::kLevels
                           ? RoundWithin(rescaled, low_, high_)
                           : AtMost(AtLeast(rescaled, low_), high_);
    return (RoundedProduct(own, own_scale_) + residual_.ValueOf(residual)) / y_scale_;
  }

 private:
  Floats low_;
  Floats high_;
  Floats own_scale_;
  Floats y_scale_;
  LevelReader residual_;
};

// The same for kLevels, where the epilogue has an AffineSum.
class AffineResidualSum {
 public:
  HWY_INLINE explicit AffineResidualSum(const IntConvEpilogue& e)
      : AffineResidualSum(e, e.affine_sum.value_or(AffineSum())) {}

  HWY_INLINE Floats Quotient(Floats rescaled, Ints residual) const {
    return FusedMultiplyAdd(RoundWithin(rescaled, low_, high_), own_,
                            Rescaled(residual, residual_, offset_));
  }

 private:
  HWY_INLINE AffineResidualSum(const IntConvEpilogue& e, AffineSum sum)
      : low_(Splat(e.low)),
        high_(Splat(e.high)),
        own_(Splat(sum.own)),
        residual_(Splat(sum.residual)),
        offset_(Splat(sum.offset)) {}

  Floats low_;
  Floats high_;
  Floats own_;
  Floats residual_;
  Floats offset_;
};

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
