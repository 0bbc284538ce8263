// For the few functions that are written for AVX2 alone, without Highway.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2_FUNCTION [[gnu::target("avx2,bmi,popcnt")]]
#define AVX2_INLINE [[gnu::target("avx2,bmi,popcnt"), gnu::always_inline]] inline

namespace openatc {

AVX2_INLINE __m256i LoadBytes(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

AVX2_INLINE void StoreBytes(__m256i bytes, void* to) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), bytes);
}

}  // namespace openatc
#endif
