// Vector helpers for the inner loops of products, convolutions and pools.
#if defined(OPENATC_KERNELS_GEMM_CORE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_GEMM_CORE_INL_H_
#undef OPENATC_KERNELS_GEMM_CORE_INL_H_
#else
#define OPENATC_KERNELS_GEMM_CORE_INL_H_
#endif

#include <cstdint>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// sum += a * b, in the order written and in the register of `sum`. Left to itself, g++ reorders an
// unrolled loop and moves the sums between registers until it spills.
HWY_INLINE void Accumulate(Floats a, Floats b, Floats& sum) {
#if HWY_TARGET <= HWY_AVX2
  auto raw = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// Loads and stores of a whole vector, or of the first lanes of a row's last one.
struct WholeVector {
  static HWY_INLINE Floats Load(const float* from) { return LoadFloats(from); }
  static HWY_INLINE void Store(Floats value, float* to) { StoreFloats(value, to); }
};

struct PartialVector {
  HWY_INLINE Floats Load(const float* from) const { return LoadFirst(from, count); }
  HWY_INLINE void Store(Floats value, float* to) const { StoreFirst(value, to, count); }

  int64_t count;
};

// The last vector of a row, which may be whole. Only AVX-512 masks for nothing.
#if HWY_TARGET == HWY_AVX3
struct EdgeVector {
  explicit HWY_INLINE EdgeVector(int64_t lanes)
      : mask(_bzhi_u32(~0U, static_cast<uint32_t>(std::min(lanes, kLanes)))) {}

  HWY_INLINE Floats Load(const float* from) const { return {_mm512_maskz_loadu_ps(mask, from)}; }
  HWY_INLINE void Store(Floats value, float* to) const {
    _mm512_mask_storeu_ps(to, mask, value.raw);
  }

  __mmask16 mask;
};
#else
struct EdgeVector {
  explicit HWY_INLINE EdgeVector(int64_t lanes) : count(std::min(lanes, kLanes)) {}

  HWY_INLINE Floats Load(const float* from) const {
    return count == kLanes ? LoadFloats(from) : LoadFirst(from, count);
  }
  HWY_INLINE void Store(Floats value, float* to) const {
    count == kLanes ? StoreFloats(value, to) : StoreFirst(value, to, count);
  }

  int64_t count;
};
#endif

// Calls `body(first, access)` for each vector of [begin, end), where `access` is one of the above.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t begin, int64_t end, const Body& body) {
  int64_t first = begin;
#pragma GCC unroll 1
  for (; first + kLanes <= end; first += kLanes) body(first, WholeVector());
  if constexpr (kLanes > 1) {
    if (first < end) body(first, PartialVector{end - first});
  }
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
