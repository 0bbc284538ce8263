#include "graph/data/scalar.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace openatc {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr uint32_t kNone = ~uint32_t{0};

// A narrow float with a sign bit. Codes are magnitudes, except for a NaN in the place of -0.
struct FloatFormat {
  int mantissa_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;
  uint32_t infinity;
  uint32_t nan;

  bool has_negative_zero() const { return nan != sign; }
};

FloatFormat FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kF16:
      return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    case DType::kBF16:
      return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case DType::kF8E4M3FN:
      return {3, 7, 0x80, 0x7e, kNone, 0x7f};
    case DType::kF8E4M3FNUZ:
      return {3, 8, 0x80, 0x7f, kNone, 0x80};
    case DType::kF8E5M2:
      return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::kF8E5M2FNUZ:
      return {2, 16, 0x80, 0x7f, kNone, 0x80};
    case DType::kF6E2M3:
      return {3, 1, 0x20, 0x1f, kNone, kNone};
    case DType::kF6E3M2:
      return {2, 3, 0x20, 0x1f, kNone, kNone};
    default:
      CHECK_THAT(dtype == DType::kF4E2M1);
      return {1, 1, 0x8, 0x7, kNone, kNone};
  }
}

double Decode(const FloatFormat& format, uint32_t code) {
  if (code == format.nan) return kNaN;
  const uint32_t magnitude = code & (format.sign - 1);
  double value = magnitude == format.infinity ? kInfinity : kNaN;
  if (magnitude <= format.largest) {
    const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
    const uint32_t unit = uint32_t{1} << format.mantissa_bits;
    const uint32_t mantissa = (magnitude & (unit - 1)) + (exponent > 0 ? unit : 0);
    value = std::ldexp(mantissa, std::max(exponent, 1) - format.bias - format.mantissa_bits);
  }
  return (code & format.sign) != 0 ? -value : value;
}

uint32_t Encode(const FloatFormat& format, double value, bool saturate) {
  const uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == kNone ? format.sign : sign | format.nan;
  uint32_t magnitude = kNone;
  if (std::isfinite(value)) {
    const int exponent = std::max(value == 0 ? -format.bias : std::ilogb(value), 1 - format.bias);
    // A mantissa that rounds up carries into the exponent by itself.
    const double steps =
        std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
    magnitude =
        ((exponent + format.bias - 1) << format.mantissa_bits) + static_cast<uint32_t>(steps);
  }
  if (magnitude > format.largest) {
    if (saturate || format.nan == kNone) return sign | format.largest;
    return sign | (format.infinity != kNone ? format.infinity : format.nan);
  }
  return magnitude == 0 && !format.has_negative_zero() ? 0 : sign | magnitude;
}

// This type holds only powers of two, from 2^-127 to 2^127.
uint8_t EncodePowerOfTwo(double value, bool saturate) {
  constexpr uint8_t kNanCode = 0xff;
  if (std::isnan(value)) return kNanCode;
  const double magnitude = std::clamp(std::abs(value), 0x1p-200, 0x1p200);
  const int exponent = std::ilogb(magnitude);
  const int code = exponent + (std::ldexp(magnitude, -exponent) >= 1.5 ? 1 : 0) + 127;
  if (!saturate && (code < 0 || code >= kNanCode)) return kNanCode;
  return std::clamp(code, 0, kNanCode - 1);
}

bool IsFloat(DType dtype) { return TypeSet{kFloatTypes, kTinyFloatTypes}.Has(dtype); }

int64_t TruncateToInt(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

template <typename T>
T Load(const void* data, int64_t index) {
  return static_cast<const T*>(data)[index];
}

template <typename T, typename From>
void Store(void* data, int64_t index, From value) {
  static_cast<T*>(data)[index] = static_cast<T>(value);
}

}  // namespace

double ReadDouble(DType dtype, const void* data, int64_t index) {
  if (dtype == DType::kF32) return Load<float>(data, index);
  if (dtype == DType::kF64) return Load<double>(data, index);
  if (dtype == DType::kU64) return static_cast<double>(Load<uint64_t>(data, index));
  if (!IsFloat(dtype)) return static_cast<double>(ReadInt(dtype, data, index));
  if (kHalfTypes.Has(dtype)) return Decode(FormatOf(dtype), Load<uint16_t>(data, index));
  const auto code = Load<uint8_t>(data, index);
  if (dtype == DType::kF8E8M0) return code == 0xff ? kNaN : std::ldexp(1.0, code - 127);
  return Decode(FormatOf(dtype), code);
}

int64_t ReadInt(DType dtype, const void* data, int64_t index) {
  switch (dtype) {
    case DType::kI64:
    case DType::kU64:
      return Load<int64_t>(data, index);
    case DType::kI32:
      return Load<int32_t>(data, index);
    case DType::kU32:
      return Load<uint32_t>(data, index);
    case DType::kI16:
      return Load<int16_t>(data, index);
    case DType::kU16:
      return Load<uint16_t>(data, index);
    case DType::kI8:
    case DType::kI4:
    case DType::kI2:
      return Load<int8_t>(data, index);
    case DType::kU8:
    case DType::kU4:
    case DType::kU2:
    case DType::kBool:
      return Load<uint8_t>(data, index);
    default:
      CHECK_THAT(IsFloat(dtype));
      return TruncateToInt(ReadDouble(dtype, data, index));
  }
}

void WriteDouble(DType dtype, void* data, int64_t index, double value, bool saturate) {
  if (dtype == DType::kF32) {
    Store<float>(data, index, value);
  } else if (dtype == DType::kF64) {
    Store<double>(data, index, value);
  } else if (dtype == DType::kBool) {
    Store<bool>(data, index, value != 0);
  } else if (dtype == DType::kU64 && value >= 0x1p63) {
    Store<uint64_t>(data, index, value >= 0x1p64 ? ~uint64_t{0} : static_cast<uint64_t>(value));
  } else if (!IsFloat(dtype)) {
    WriteInt(dtype, data, index, TruncateToInt(value));
  } else if (kHalfTypes.Has(dtype)) {
    Store<uint16_t>(data, index, Encode(FormatOf(dtype), value, /*saturate=*/false));
  } else if (dtype == DType::kF8E8M0) {
    Store<uint8_t>(data, index, EncodePowerOfTwo(value, saturate));
  } else {
    Store<uint8_t>(data, index, Encode(FormatOf(dtype), value, saturate));
  }
}

void WriteInt(DType dtype, void* data, int64_t index, int64_t value) {
  CHECK_THAT(kRealTypes.Has(dtype));
  if (IsFloat(dtype)) {
    WriteDouble(dtype, data, index, static_cast<double>(value));
  } else if (dtype == DType::kBool) {
    Store<bool>(data, index, value != 0);
  } else if (kTinyIntegerTypes.Has(dtype)) {
    const int64_t span = int64_t{1} << BitsOf(dtype);
    const int64_t low_bits = value & (span - 1);
    const bool is_signed = dtype == DType::kI4 || dtype == DType::kI2;
    Store<int8_t>(data, index, is_signed && low_bits >= span / 2 ? low_bits - span : low_bits);
  } else {
    DispatchSize(dtype, [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T>) Store<T>(data, index, value);
    });
  }
}

}  // namespace openatc
