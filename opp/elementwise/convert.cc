#include "opp/elementwise/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "graph/data/scalar.h"
#include "kernels/vector/convert.h"
#include "opp/elementwise/map_elements.h"

namespace openatc {
namespace {

// Every conversion passes through f32, f64, i64 or u64, whichever holds the source exactly. That
// takes a loop for each type, not for each pair.
constexpr int64_t kStageSize = 256;

uint8_t ToExponent(double value, ConvertOptions options) {
  constexpr int kBias = 127;
  constexpr uint8_t kNaN = 0xFF;
  value = std::fabs(value);
  if (std::isnan(value)) return kNaN;
  if (value < 0x1p-127) return options.saturate ? 0 : kNaN;
  if (value > 0x1p127) return options.saturate ? 2 * kBias : kNaN;
  int exponent = 0;
  const double mantissa = 2 * std::frexp(value, &exponent);
  const bool rounds_up = (options.rounding == ExponentRounding::kUp && mantissa > 1) ||
                         (options.rounding == ExponentRounding::kNearest && mantissa >= 1.5);
  return exponent - 1 + kBias + (rounds_up ? 1 : 0);
}

template <typename To, typename From>
To ConvertNumber(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if constexpr (std::is_same_v<To, uint64_t>) {
      if (value >= 0 && value < From{0x1p64}) return static_cast<To>(value);
    }
    // Out of range, a plain cast is undefined. This gives what the processor would.
    using Wide = std::conditional_t<(std::numeric_limits<To>::digits > 31), int64_t, int32_t>;
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<Wide>::lowest());
    return static_cast<To>(static_cast<Wide>(std::fabs(value) < -kLowest ? value : kLowest));
  } else {
    return static_cast<To>(value);
  }
}

// An integer wraps. A float that is out of range gives 0, as in ONNX's test suite.
template <typename From>
int64_t ToTinyInteger(From value, DType to) {
  if constexpr (std::is_floating_point_v<From>) {
    const int span = 1 << BitsOf(to);
    const int lowest = to == DType::kI4 || to == DType::kI2 ? -span / 2 : 0;
    if (!(value > lowest - 1 && value < lowest + span)) return 0;
  }
  return static_cast<int64_t>(value);
}

// The C++ type that an element reads as.
DType StorageOf(DType dtype) {
  if (dtype == DType::kI4 || dtype == DType::kI2) return DType::kI8;
  return dtype == DType::kBool || kTinyIntegerTypes.Has(dtype) ? DType::kU8 : dtype;
}

template <typename To, typename From>
void ConvertNumbers(const From* x, To* y, int64_t count) {
  MapElements(y, count, [x](int64_t i) { return ConvertNumber<To>(x[i]); });
}

template <typename Stage>
void WidenInteger(DType from, const void* x, Stage* y, int64_t count) {
  CHECK_THAT(DispatchInteger(StorageOf(from), [&]<typename T>(T) {
               ConvertNumbers(static_cast<const T*>(x), y, count);
             }).ok());
}

const std::array<float, 256>& ValuesOfTinyFloat(DType dtype) {
  static const auto kTables = [] {
    std::array<std::array<float, 256>, kNumDTypes> tables = {};
    for (int number = 0; number < kNumDTypes; ++number) {
      const auto type = static_cast<DType>(number);
      if (!kTinyFloatTypes.Has(type)) continue;
      for (int code = 0; code < 256; ++code) {
        const auto byte = static_cast<uint8_t>(code & ((1 << BitsOf(type)) - 1));
        // The one subnormal is spelled out, because the first caller may be flushing them.
        tables[number][code] = type == DType::kF8E8M0 && code == 0
                                   ? 0x1p-127F
                                   : static_cast<float>(ReadDouble(type, &byte, 0));
      }
    }
    return tables;
  }();
  return kTables[static_cast<int>(dtype)];
}

void WidenToFloat(DType from, const void* x, float* y, int64_t count) {
  const auto* halves = static_cast<const uint16_t*>(x);
  if (from == DType::kF16) {
    F16ToF32(halves, y, count);
  } else if (from == DType::kBF16) {
    Bf16ToF32(halves, y, count);
  } else if (kTinyFloatTypes.Has(from)) {
    const auto& values = ValuesOfTinyFloat(from);
    for (int64_t i = 0; i < count; ++i) y[i] = values[static_cast<const uint8_t*>(x)[i]];
  } else {
    WidenInteger(from, x, y, count);
  }
}

template <typename Stage>
void Narrow(const Stage* x, DType to, void* y, int64_t count, ConvertOptions options) {
  auto* bytes = static_cast<uint8_t*>(y);
  if constexpr (std::is_same_v<Stage, float>) {
    auto* halves = static_cast<uint16_t*>(y);
    if (to == DType::kF16) return F32ToF16(x, halves, count);
    if (to == DType::kBF16) return F32ToBf16(x, halves, count);
  }
  if (to == DType::kBool) {
    MapElements(bytes, count, [x](int64_t i) { return x[i] != 0; });
  } else if (to == DType::kF8E8M0) {
    for (int64_t i = 0; i < count; ++i) bytes[i] = ToExponent(static_cast<double>(x[i]), options);
  } else if (kTinyIntegerTypes.Has(to)) {
    for (int64_t i = 0; i < count; ++i) WriteInt(to, y, i, ToTinyInteger(x[i], to));
  } else if (kHalfTypes.Has(to) || kTinyFloatTypes.Has(to)) {
    for (int64_t i = 0; i < count; ++i) {
      WriteDouble(to, y, i, static_cast<double>(x[i]), options.saturate);
    }
  } else {
    CHECK_THAT(DispatchNumber(to, [&]<typename T>(T) {
                 ConvertNumbers(x, static_cast<T*>(y), count);
               }).ok());
  }
}

template <typename Stage>
void ConvertThrough(void (*widen)(DType, const void*, Stage*, int64_t), DType from, const void* x,
                    DType to, void* y, int64_t count, ConvertOptions options) {
  if (to == kDTypeOf<Stage>) return widen(from, x, static_cast<Stage*>(y), count);
  Stage stage[kStageSize];
  for (int64_t done = 0; done < count; done += kStageSize) {
    const int64_t size = std::min(kStageSize, count - done);
    widen(from, static_cast<const std::byte*>(x) + done * SizeOf(from), stage, size);
    Narrow(stage, to, static_cast<std::byte*>(y) + done * SizeOf(to), size, options);
  }
}

}  // namespace

void ConvertElements(DType from, const void* x, DType to, void* y, int64_t count,
                     ConvertOptions options) {
  if (from == to) {
    std::memmove(y, x, count * SizeOf(from));
    return;
  }
  switch (from) {
    case DType::kF32:
      return Narrow(static_cast<const float*>(x), to, y, count, options);
    case DType::kF64:
      return Narrow(static_cast<const double*>(x), to, y, count, options);
    case DType::kI64:
      return Narrow(static_cast<const int64_t*>(x), to, y, count, options);
    case DType::kU64:
      return Narrow(static_cast<const uint64_t*>(x), to, y, count, options);
    default:
      break;
  }
  constexpr TypeSet kNarrowFloats{kHalfTypes, kTinyFloatTypes};
  const bool fits_float = SizeOf(from) < sizeof(float);
  if (to == DType::kF32 || kNarrowFloats.Has(from) || (fits_float && kHalfTypes.Has(to))) {
    ConvertThrough<float>(WidenToFloat, from, x, to, y, count, options);
  } else {
    ConvertThrough<int64_t>(WidenInteger<int64_t>, from, x, to, y, count, options);
  }
}

}  // namespace openatc
