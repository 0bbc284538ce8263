#pragma once

#include <cstdint>

namespace itex {

// -1 if either is negative, or if the product does not fit.
inline int64_t MultiplyWithoutOverflow(int64_t a, int64_t b) {
  int64_t product = 0;
  return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? -1 : product;
}

}  // namespace itex
