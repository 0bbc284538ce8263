// Linear quantisation: y = saturate(round(x / scale) + zero_point), and back.
#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <utility>

#include "kernels/int/int_linear.h"
#include "kernels/int/levels.h"
#include "opp/elementwise/convert.h"
#include "opp/elementwise/map_elements.h"
#include "opp/quantize/scale_loop.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr TypeSet kUnquantizedTypes{DType::kF32, kHalfTypes};
constexpr TypeSet kQuantizedIntegers{DType::kI8, DType::kU8, DType::kI16, DType::kU16,
                                     kTinyIntegerTypes};
constexpr TypeSet kQuantizedTypes{kQuantizedIntegers, kFloat8Types, kSubByteFloatTypes};

template <typename Real>
using SpanBuffer = Real[kSpanBytes / sizeof(Real)];

// The type that an attribute names, where 0 stands for `fallback`.
Result<DType> TypeAttribute(const OperandContext& c, std::string_view name, DType fallback,
                            TypeSet allowed) {
  DType dtype = fallback;
  if (const int64_t number = c.attrs().Int(name); number != 0) {
    ASSIGN_OR_RETURN(dtype, DTypeNumbered(number));
  }
  if (allowed.Has(dtype)) return dtype;
  return Invalid("{} cannot be {}", name, dtype).Fix(fmt::format("set it to one of {}", allowed));
}

// The values of an integer type, and the C++ type that holds them.
struct Levels {
  explicit Levels(DType dtype) : storage(dtype) {
    const bool is_signed = TypeSet{kSignedTypes, DType::kI4, DType::kI2}.Has(dtype);
    if (kTinyIntegerTypes.Has(dtype)) storage = is_signed ? DType::kI8 : DType::kU8;
    lowest = is_signed ? -(1 << (BitsOf(dtype) - 1)) : 0;
    highest = lowest + (1 << BitsOf(dtype)) - 1;
  }

  DType storage;
  int lowest;
  int highest;
};

// Halves go to the even level, and NaN to the lowest.
template <typename Real>
Real ToLevel(Real quotient, Real zero_point, Real lowest, Real highest) {
  // Adding this leaves no bits for a fraction. Numbers too large for that saturate anyway.
  constexpr Real kShift = Real{1.5} / std::numeric_limits<Real>::epsilon();
  return std::min(highest, std::max(lowest, quotient + kShift - kShift + zero_point));
}

// Whether the vector kernels apply: float32 on one side, bytes on the other, and one scale.
bool IsPlain(const PrepareContext& c, DType real, DType quantized) {
  return real == DType::kF32 && (quantized == DType::kU8 || quantized == DType::kI8) &&
         c.dtype(1) == DType::kF32 && Product(c.dims(1)) == 1;
}

Quantization PlainQuantization(const RunContext& c, bool is_signed) {
  const auto zero_point = static_cast<int32_t>(c.has_input(2) ? c.input(2).IntAt(0) : 0);
  return {.scale = *c.input<float>(1), .zero_point = zero_point + (is_signed ? kSignBit : 0)};
}

Result<DType> PrecisionOf(const OperandContext& c) {
  return TypeAttribute(c, "precision", c.dtype(1), {kFloatTypes, DType::kI32, DType::kF8E8M0});
}

Status InferQuantizedType(InferContext& c) {
  RETURN_IF_ERROR(PrecisionOf(c).status());
  const DType implied = c.has_input(2) ? c.dtype(2) : DType::kU8;
  ASSIGN_OR_RETURN(c.output(0).dtype, TypeAttribute(c, "output_dtype", implied, kQuantizedTypes));
  if (!c.has_input(2) || c.output(0).dtype == implied) return OkStatus();
  return Invalid("output_dtype is {}, but the zero point is {}", c.output(0).dtype, implied)
      .Fix("make them agree");
}

class QuantizeKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(precision_, PrecisionOf(c));
    saturate_ = c.attrs().Bool("saturate");
    real_ = precision_ == DType::kF64 || precision_ == DType::kI32 ? DType::kF64 : DType::kF32;
    is_plain_ = precision_ == DType::kF32 && IsPlain(c, c.dtype(0), c.output(0).dtype);
    return loop_.Prepare(c, real_);
  }

  Status Run(RunContext& c) override {
    if (is_plain_) return RunPlain(c);
    return DispatchFloat(real_, [&]<typename Real>(Real) {
      loop_.Run(c, [&](const BroadcastSpan& span) {
        alignas(64) SpanBuffer<Real> values;
        Divide(span, c.input(0).dtype(), values);
        Store(span, values, c.output(0));
      });
    });
  }

 private:
  static Status RunPlain(RunContext& c) {
    const bool is_signed = c.output(0).dtype() == DType::kI8;
    const Quantization q = PlainQuantization(c, is_signed);
    c.ParallelFor(c.input(0).size(), /*cost=*/1, [&](int64_t begin, int64_t end) {
      QuantizeBytes(c.input<float>(0) + begin, q, is_signed, c.output(0).raw<uint8_t>() + begin,
                    end - begin);
    });
    return OkStatus();
  }

  template <typename Real>
  void RoundToPrecision(const Real* x, Real* y, int64_t count) const {
    SpanBuffer<float> halves;
    ConvertElements(real_, x, precision_, halves, count);
    ConvertElements(precision_, halves, real_, y, count);
  }

  template <typename Real>
  void Divide(const BroadcastSpan& span, DType x_type, Real* quotients) const {
    const Real* x = span.operand<Real>(0);
    const Real* scales = span.operand<Real>(1);
    if (x_type != real_) {
      ConvertElements(x_type, span.data[0], real_, quotients, span.size);
      x = quotients;
    }
    SpanBuffer<Real> rounded_scales;
    const bool is_half = kHalfTypes.Has(precision_);
    if (is_half) {
      RoundToPrecision(std::exchange(x, quotients), quotients, span.size);
      RoundToPrecision(std::exchange(scales, rounded_scales), rounded_scales, span.size);
    }
    MapElements(quotients, span.size, [=](int64_t i) { return x[i] / scales[i]; });
    if (is_half) RoundToPrecision(quotients, quotients, span.size);
  }

  template <typename Real>
  void Store(const BroadcastSpan& span, Real* values, Tensor& y) const {
    const Real* zero_points = span.operand<Real>(2);
    DType storage = y.dtype();
    if (kQuantizedIntegers.Has(y.dtype())) {
      const Levels levels(y.dtype());
      storage = levels.storage;
      MapElements(values, span.size, [=](int64_t i) {
        return ToLevel<Real>(values[i], zero_points[i], levels.lowest, levels.highest);
      });
    } else {
      for (int64_t i = 0; i < span.size; ++i) {
        if (zero_points[i] != 0) values[i] += zero_points[i];  // keeps a zero's sign
      }
    }
    ConvertElements(real_, values, storage, y.raw() + span.offset * SizeOf(storage), span.size,
                    {.saturate = saturate_});
  }

  ScaleLoop loop_;
  DType precision_ = DType::kF32;
  DType real_ = DType::kF32;
  bool saturate_ = true;
  bool is_plain_ = false;
};

void Scaled(OpDeclaration& op) {
  op.ATTR(axis, Int, 1).ATTR(block_size, Int, 0).ATTR(output_dtype, Int, 0).Infer(InferScaled);
}

REG_OP(QuantizeLinear)
    .Doc("round(x / scale) + zero_point, saturated to a narrow type.")
    .INPUT(x, "T")
    .INPUT(y_scale, "S")
    .OPTIONAL_INPUT(y_zero_point, "Q")
    .OUTPUT(y, "Q")
    .With(Scaled)
    .ATTR(precision, Int, 0)
    .ATTR(saturate, Int, 1)
    .DATATYPE(T, TypeSet{kUnquantizedTypes, DType::kI32})
    .DATATYPE(S, TypeSet{kUnquantizedTypes, DType::kI32, DType::kF8E8M0})
    .DATATYPE(Q, kQuantizedTypes)
    .InferType(InferQuantizedType)
    .Kernel<QuantizeKernel>();

Status InferDequantizedType(InferContext& c) {
  ASSIGN_OR_RETURN(c.output(0).dtype,
                   TypeAttribute(c, "output_dtype", c.dtype(1), kUnquantizedTypes));
  return OkStatus();
}

class DequantizeKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    is_plain_ = IsPlain(c, c.output(0).dtype, c.dtype(0));
    return loop_.Prepare(c, DType::kF32);
  }

  Status Run(RunContext& c) override {
    if (is_plain_) return RunPlain(c);
    Tensor& y = c.output(0);
    const bool is_float = y.dtype() == DType::kF32;
    loop_.Run(c, [&](const BroadcastSpan& span) {
      alignas(64) SpanBuffer<float> buffer;
      float* values = is_float ? y.raw<float>() + span.offset : buffer;
      const float* scales = span.operand<float>(1);
      const float* zero_points = span.operand<float>(2);
      ConvertElements(c.input(0).dtype(), span.data[0], DType::kF32, values, span.size);
      MapElements(values, span.size,
                  [=](int64_t i) { return (values[i] - zero_points[i]) * scales[i]; });
      if (is_float) return;
      ConvertElements(DType::kF32, values, y.dtype(), y.raw<uint16_t>() + span.offset, span.size);
    });
    return OkStatus();
  }

 private:
  static Status RunPlain(RunContext& c) {
    const bool is_signed = c.input(0).dtype() == DType::kI8;
    const Quantization q = PlainQuantization(c, is_signed);
    c.ParallelFor(c.input(0).size(), /*cost=*/1, [&](int64_t begin, int64_t end) {
      DequantizeBytes(c.input(0).raw<uint8_t>() + begin, q, is_signed, c.output<float>(0) + begin,
                      end - begin);
    });
    return OkStatus();
  }

  ScaleLoop loop_;
  bool is_plain_ = false;
};

REG_OP(DequantizeLinear)
    .Doc("(x - zero_point) * scale.")
    .INPUT(x, "Q")
    .INPUT(x_scale, "S")
    .OPTIONAL_INPUT(x_zero_point, "Q")
    .OUTPUT(y, "T")
    .With(Scaled)
    .DATATYPE(Q, TypeSet{kQuantizedTypes, DType::kI32})
    .DATATYPE(S, TypeSet{kUnquantizedTypes, DType::kF8E8M0})
    .DATATYPE(T, kUnquantizedTypes)
    .InferType(InferDequantizedType)
    .Kernel<DequantizeKernel>();

Status InferDynamicQuantize(InferContext& c) {
  RETURN_IF_ERROR(c.SetShape(1, {}));
  RETURN_IF_ERROR(c.SetShape(2, {}));
  return SameShape(c);
}

Status RunDynamicQuantize(RunContext& c) {
  constexpr float kHighest = 255;
  const float* x = c.input<float>(0);
  const int64_t size = c.input(0).size();
  // The range includes 0, so that padding stays exact.
  float low = 0;
  float high = 0;
  std::mutex mutex;
  c.ParallelFor(size, 1, [&](int64_t begin, int64_t end) {
    const ValueRange range = FindRange(x + begin, end - begin);
    const std::lock_guard lock(mutex);
    low = Smaller(low, range.low);
    high = Larger(high, range.high);
  });
  const float scale = high == low ? 1 : (high - low) / kHighest;
  const float zero_point = ToLevel(-low / scale, 0.0F, 0.0F, kHighest);
  if (c.has_output(1)) *c.output<float>(1) = scale;
  if (c.has_output(2)) *c.output<uint8_t>(2) = static_cast<uint8_t>(zero_point);
  uint8_t* y = c.output<uint8_t>(0);
  const Quantization levels{scale, static_cast<int32_t>(zero_point)};
  c.ParallelFor(size, 1, [&](int64_t begin, int64_t end) {
    QuantizeBytes(x + begin, levels, /*is_signed=*/false, y + begin, end - begin);
  });
  return OkStatus();
}

REG_OP(DynamicQuantizeLinear)
    .Doc("Quantises to uint8 by the data's own range, and gives the scale and zero point.")
    .INPUT(x, "f32")
    .OUTPUT(y, "u8")
    .OPTIONAL_OUTPUT(y_scale, "f32")
    .OPTIONAL_OUTPUT(y_zero_point, "u8")
    .Infer(InferDynamicQuantize)
    .Kernel(RunDynamicQuantize);

}  // namespace
}  // namespace openatc
