// The two 16-bit floats, for kernels in C++11 or later. They store, and arithmetic is float's.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "openatc/model_c.h"

#ifdef __CUDACC__
#define OPENATC_HOST_DEVICE __host__ __device__
#else
#define OPENATC_HOST_DEVICE
#endif

namespace openatc {
inline namespace half_v1 {

template <typename To, typename From>
OPENATC_HOST_DEVICE To SameBits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Both formats round to the nearest value, and a tie to the even one.
struct IeeeHalfFormat {
  OPENATC_HOST_DEVICE static float Decode(uint16_t bits) {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t rest = bits & 0x7FFFU;
    if (rest >= 0x7C00) return SameBits<float>(sign | 0x7F800000U | rest << 13);
    if (rest >= 0x0400) return SameBits<float>(sign | ((rest << 13) + kBiasDifference));
    return SameBits<float>(sign | SameBits<uint32_t>(static_cast<float>(rest) / (1 << 24)));
  }
  OPENATC_HOST_DEVICE static uint16_t Encode(float value) {
    const uint32_t sign = SameBits<uint32_t>(value) >> 16 & 0x8000U;
    const uint32_t rest = SameBits<uint32_t>(value) & 0x7FFFFFFFU;
    if (rest > 0x7F800000U) return static_cast<uint16_t>(sign | 0x7E00U);
    if (rest >= 0x47800000U) return static_cast<uint16_t>(sign | 0x7C00U);
    if (rest < 0x38800000U) {
      // A float next to 0.5 has the spacing of a denormal half, so the sum does the rounding.
      const uint32_t sum = SameBits<uint32_t>(SameBits<float>(rest) + 0.5F);
      return static_cast<uint16_t>(sign | (sum - SameBits<uint32_t>(0.5F)));
    }
    return static_cast<uint16_t>(sign | (rest - kBiasDifference + 0xFFFU + (rest >> 13 & 1)) >> 13);
  }

  static constexpr uint32_t kBiasDifference = (127 - 15) << 23;
};

struct BrainFloatFormat {
  OPENATC_HOST_DEVICE static float Decode(uint16_t bits) {
    return SameBits<float>(uint32_t{bits} << 16);
  }
  OPENATC_HOST_DEVICE static uint16_t Encode(float value) {
    const uint32_t bits = SameBits<uint32_t>(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return static_cast<uint16_t>(bits >> 16 | 0x40U);
    return static_cast<uint16_t>((bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
  }
};

template <typename Format>
class ShortFloat {
 public:
  ShortFloat() = default;
  template <typename T, typename = typename std::enable_if<std::is_arithmetic<T>::value>::type>
  OPENATC_HOST_DEVICE ShortFloat(T value) : bits_(Format::Encode(static_cast<float>(value))) {}
  template <typename Other>
  OPENATC_HOST_DEVICE explicit ShortFloat(ShortFloat<Other> value)
      : bits_(Format::Encode(static_cast<float>(value))) {}

  OPENATC_HOST_DEVICE operator float() const { return Format::Decode(bits_); }

  OPENATC_HOST_DEVICE ShortFloat& operator+=(float other) { return *this = *this + other; }
  OPENATC_HOST_DEVICE ShortFloat& operator-=(float other) { return *this = *this - other; }
  OPENATC_HOST_DEVICE ShortFloat& operator*=(float other) { return *this = *this * other; }
  OPENATC_HOST_DEVICE ShortFloat& operator/=(float other) { return *this = *this / other; }

 private:
  uint16_t bits_;
};

using Half = ShortFloat<IeeeHalfFormat>;
using BrainFloat = ShortFloat<BrainFloatFormat>;

constexpr openatc_dtype ElementTypeOf(const Half*) { return OPENATC_F16; }
constexpr openatc_dtype ElementTypeOf(const BrainFloat*) { return OPENATC_BF16; }

}  // namespace half_v1
}  // namespace openatc
