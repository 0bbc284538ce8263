// Conversions between element types, on the host and on a GPU.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "dali/core/common.h"

namespace OPENATC_DALI_NAMESPACE {

template <typename T>
DALI_HOST_DEV constexpr T clamp(const T& value, const T& lowest, const T& highest) {
  return value < lowest ? lowest : (highest < value ? highest : value);
}

namespace detail {

// Constants rather than calls, which device code could not make.
template <typename T>
struct IntegerRange {
  static constexpr T kLowest = std::numeric_limits<T>::min();
  static constexpr T kHighest = std::numeric_limits<T>::max();
};

template <typename Out, typename In, bool = std::is_integral<Out>::value,
          bool = std::is_integral<In>::value>
struct Saturate {
  DALI_HOST_DEV static Out Apply(In value) { return static_cast<Out>(value); }
};

template <typename Out, typename In>
struct Saturate<Out, In, true, true> {
  DALI_HOST_DEV static Out Apply(In value) {
    const Out lowest = IntegerRange<Out>::kLowest;
    const Out highest = IntegerRange<Out>::kHighest;
    const bool fits = value > In() ? static_cast<uint64_t>(value) <= static_cast<uint64_t>(highest)
                                   : static_cast<int64_t>(value) >= static_cast<int64_t>(lowest);
    return fits ? static_cast<Out>(value) : (value > In() ? highest : lowest);
  }
};

template <typename Out, typename In>
struct Saturate<Out, In, true, false> {
  DALI_HOST_DEV static Out Apply(In value) {
    const Out lowest = IntegerRange<Out>::kLowest;
    const Out highest = IntegerRange<Out>::kHighest;
    const double rounded = ::round(static_cast<double>(value));
    if (rounded >= static_cast<double>(highest)) return highest;
    if (rounded > static_cast<double>(lowest)) return static_cast<Out>(rounded);
    return rounded <= static_cast<double>(lowest) ? lowest : Out();
  }
};

}  // namespace detail

// To an integer, it rounds halves away from zero, stops at the type's limits, and makes NaN 0.
template <typename Out, typename In>
DALI_HOST_DEV Out ConvertSat(In value) {
  return detail::Saturate<Out, In>::Apply(value);
}

}  // namespace OPENATC_DALI_NAMESPACE
