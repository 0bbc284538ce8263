// The two 16-bit floats, for kernels in C++11 or later. They store, and arithmetic is float's.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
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

  static constexpr int kFractionBits = 10;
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

  static constexpr int kFractionBits = 7;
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

  OPENATC_HOST_DEVICE static constexpr ShortFloat FromBits(int bits) { return {Bits(), bits}; }

  OPENATC_HOST_DEVICE operator float() const { return Format::Decode(bits_); }

  OPENATC_HOST_DEVICE ShortFloat& operator+=(float other) { return *this = *this + other; }
  OPENATC_HOST_DEVICE ShortFloat& operator-=(float other) { return *this = *this - other; }
  OPENATC_HOST_DEVICE ShortFloat& operator*=(float other) { return *this = *this * other; }
  OPENATC_HOST_DEVICE ShortFloat& operator/=(float other) { return *this = *this / other; }

 private:
  struct Bits {};
  OPENATC_HOST_DEVICE constexpr ShortFloat(Bits, int bits) : bits_(static_cast<uint16_t>(bits)) {}

  uint16_t bits_;
};

using Half = ShortFloat<IeeeHalfFormat>;
using BrainFloat = ShortFloat<BrainFloatFormat>;

constexpr openatc_dtype ElementTypeOf(const Half*) { return OPENATC_F16; }
constexpr openatc_dtype ElementTypeOf(const BrainFloat*) { return OPENATC_BF16; }

}  // namespace half_v1
}  // namespace openatc

namespace std {

// Without this, a kernel that is a template would silently get 0 for each limit.
// NOLINTBEGIN(readability-identifier-naming): the names are the standard's
template <typename Format>
class numeric_limits<openatc::ShortFloat<Format>> : public numeric_limits<float> {
  using T = openatc::ShortFloat<Format>;
  static constexpr int kFraction = Format::kFractionBits;
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kInfinity = (2 * kBias + 1) << kFraction;

 public:
  static constexpr bool is_iec559 = kFraction == 10;
  // 0.30103 is the logarithm of 2.
  static constexpr int digits = kFraction + 1;
  static constexpr int digits10 = kFraction * 30103 / 100000;
  static constexpr int max_digits10 = digits * 30103 / 100000 + 2;
  static constexpr int min_exponent = 2 - kBias;
  static constexpr int min_exponent10 = (1 - kBias) * 30103 / 100000;
  static constexpr int max_exponent = kBias + 1;
  static constexpr int max_exponent10 = max_exponent * 30103 / 100000;

  OPENATC_HOST_DEVICE static constexpr T min() { return T::FromBits(1 << kFraction); }
  OPENATC_HOST_DEVICE static constexpr T max() { return T::FromBits(kInfinity - 1); }
  OPENATC_HOST_DEVICE static constexpr T lowest() { return T::FromBits(0x8000 | (kInfinity - 1)); }
  OPENATC_HOST_DEVICE static constexpr T epsilon() {
    return T::FromBits((kBias - kFraction) << kFraction);
  }
  OPENATC_HOST_DEVICE static constexpr T round_error() {
    return T::FromBits((kBias - 1) << kFraction);
  }
  OPENATC_HOST_DEVICE static constexpr T denorm_min() { return T::FromBits(1); }
  OPENATC_HOST_DEVICE static constexpr T infinity() { return T::FromBits(kInfinity); }
  OPENATC_HOST_DEVICE static constexpr T quiet_NaN() { return T::FromBits(0x7FFF); }
  OPENATC_HOST_DEVICE static constexpr T signaling_NaN() { return T::FromBits(kInfinity + 1); }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace std
