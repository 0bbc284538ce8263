// Portable loops over arrays, for the types that have no tuned kernel.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace openatc {

// y[i] = element(i), where element(i) may read y[i]. The compiler vectorises the inner loop, since
// its length is fixed and its target can overlap nothing.
template <typename T, typename Element>
void MapElements(T* y, int64_t count, Element element) {
  constexpr int64_t kBlock = 16;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    T block[kBlock];
    for (int64_t lane = 0; lane < kBlock; ++lane) block[lane] = element(i + lane);
    std::memcpy(y + i, block, sizeof(block));
  }
  for (; i < count; ++i) y[i] = element(i);
}

// `value` in a type whose arithmetic wraps around instead of overflowing.
template <typename T>
auto Wrapping(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(value);
  }
}

template <typename T>
bool IsNaN(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(value);
  } else {
    return false;
  }
}

// The ends of a type's range, infinities included.
template <typename T>
inline constexpr T kGreatest = std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity()
                                                           : std::numeric_limits<T>::max();
template <typename T>
inline constexpr T kLeast = std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity()
                                                        : std::numeric_limits<T>::lowest();

// These keep a NaN on either side.
template <typename T>
T Larger(T a, T b) {
  return a > b || IsNaN(a) ? a : b;
}
template <typename T>
T Smaller(T a, T b) {
  return a < b || IsNaN(a) ? a : b;
}

}  // namespace openatc
