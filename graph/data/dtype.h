// Element types, and sets of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// Numbered as ONNX numbers them; offline models store these numbers.
//
// In memory every element is addressable and trivially copyable, so code that only moves data
// dispatches on SizeOf alone. A bool is a byte, 0 or 1. A 4- or 2-bit integer takes a byte and
// reads as an int8_t or uint8_t; a 4- or 6-bit float is the low bits of its byte. A string is a
// std::string_view (see Tensor).
enum class DType : uint8_t {
  kUndefined,
  kF32,
  kU8,
  kI8,
  kU16,
  kI16,
  kI32,
  kI64,
  kString,
  kBool,
  kF16,
  kF64,
  kU32,
  kU64,
  kC64,
  kC128,
  kBF16,
  kF8E4M3FN,
  kF8E4M3FNUZ,
  kF8E5M2,
  kF8E5M2FNUZ,
  kU4,
  kI4,
  kF4E2M1,
  kF8E8M0,
  kU2,
  kI2,
  kF6E2M3,
  kF6E3M2,
};
inline constexpr int kNumDTypes = static_cast<int>(DType::kF6E3M2) + 1;

size_t SizeOf(DType dtype);            // bytes in memory
int BitsOf(DType dtype);               // significant bits: 4 for kI4
std::string_view NameOf(DType dtype);  // "f32", "i64", "string"
std::optional<DType> DTypeNamed(std::string_view name);
Result<DType> DTypeNumbered(int64_t number);  // refuses kUndefined

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(DType dtype) : bits_(uint32_t{1} << static_cast<int>(dtype)) {}
  constexpr TypeSet(std::initializer_list<TypeSet> parts) {
    for (TypeSet part : parts) bits_ |= part.bits_;
  }
  constexpr bool Has(DType dtype) const { return (bits_ & TypeSet(dtype).bits_) != 0; }
  std::string ToString() const;

 private:
  uint32_t bits_ = 0;
};

inline constexpr TypeSet kHalfTypes{DType::kF16, DType::kBF16};
inline constexpr TypeSet kFloatTypes{kHalfTypes, DType::kF32, DType::kF64};
inline constexpr TypeSet kFloat8Types{DType::kF8E4M3FN, DType::kF8E4M3FNUZ, DType::kF8E5M2,
                                      DType::kF8E5M2FNUZ};
// These have neither infinity nor NaN.
inline constexpr TypeSet kSubByteFloatTypes{DType::kF4E2M1, DType::kF6E2M3, DType::kF6E3M2};
inline constexpr TypeSet kTinyFloatTypes{kFloat8Types, kSubByteFloatTypes, DType::kF8E8M0};
inline constexpr TypeSet kSignedTypes{DType::kI8, DType::kI16, DType::kI32, DType::kI64};
inline constexpr TypeSet kUnsignedTypes{DType::kU8, DType::kU16, DType::kU32, DType::kU64};
inline constexpr TypeSet kIntegerTypes{kSignedTypes, kUnsignedTypes};
inline constexpr TypeSet kTinyIntegerTypes{DType::kI4, DType::kU4, DType::kI2, DType::kU2};
inline constexpr TypeSet kIndexTypes{DType::kI32, DType::kI64};
inline constexpr TypeSet kNumberTypes{kFloatTypes, kIntegerTypes};
inline constexpr TypeSet kComplexTypes{DType::kC64, DType::kC128};
// All that ReadDouble and WriteDouble handle.
inline constexpr TypeSet kRealTypes{kNumberTypes, kTinyFloatTypes, kTinyIntegerTypes, DType::kBool};
inline constexpr TypeSet kAllTypes{kRealTypes, kComplexTypes, DType::kString};

template <typename T>
inline constexpr DType kDTypeOf = DType::kUndefined;
// clang-format off
template <> inline constexpr DType kDTypeOf<float> = DType::kF32;
template <> inline constexpr DType kDTypeOf<double> = DType::kF64;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kI8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kI16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kI32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kI64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kU8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kU16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kU32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kU64;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<std::string_view> = DType::kString;
// clang-format on

Status NoKernelFor(DType dtype);

// Calls `visit(T{})` for the one of Ts that `dtype` names. The visitor returns a Status or nothing:
//   return Dispatch<float, double>(x.dtype(), [&]<typename T>(T) { ... });
template <typename T, typename... Ts, typename Visitor>
Status Dispatch(DType dtype, const Visitor& visit) {
  if (dtype == kDTypeOf<T>) {
    if constexpr (std::is_void_v<decltype(visit(T{}))>) {
      visit(T{});
      return OkStatus();
    } else {
      return visit(T{});
    }
  }
  if constexpr (sizeof...(Ts) == 0) {
    return NoKernelFor(dtype);
  } else {
    return Dispatch<Ts...>(dtype, visit);
  }
}

template <typename Visitor>
Status DispatchFloat(DType dtype, const Visitor& visit) {
  return Dispatch<float, double>(dtype, visit);
}

template <typename Visitor>
Status DispatchInteger(DType dtype, const Visitor& visit) {
  return Dispatch<int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t>(dtype,
                                                                                            visit);
}

template <typename Visitor>
Status DispatchNumber(DType dtype, const Visitor& visit) {
  return kIntegerTypes.Has(dtype) ? DispatchInteger(dtype, visit) : DispatchFloat(dtype, visit);
}

// Calls `visit(T{})` with a T of the element's size, for code that only moves data. Read and write
// through Tensor::raw().
template <typename Visitor>
void DispatchSize(DType dtype, const Visitor& visit) {
  struct Bytes16 {
    uint64_t low, high;
  };
  switch (SizeOf(dtype)) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    case 8:
      return visit(uint64_t{});
    default:
      return visit(Bytes16{});
  }
}

}  // namespace openatc

template <>
struct fmt::formatter<openatc::DType> : openatc::ToStringFormatter {
  static auto format(openatc::DType dtype, fmt::format_context& context) {
    return Write(openatc::NameOf(dtype), context);
  }
};
template <>
struct fmt::formatter<openatc::TypeSet> : openatc::ToStringFormatter {};
