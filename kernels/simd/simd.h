// Sets Highway up for run-time dispatch. Include it before any Highway header, and only from the
// .cc and -inl.h files of kernels/:
//
//   #include "kernels/simd/simd.h"
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "kernels/this_file.cc"
//   #include <hwy/foreach_target.h>
//   #include "kernels/simd/vector-inl.h"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace openatc::HWY_NAMESPACE {
//   void Scale(float* x, int64_t n) { ... }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace openatc {
//   void Scale(float* x, int64_t n) { SIMD_DISPATCH(Scale)(x, n); }
//   }
//   #endif
//
// The portable target may have a single lane, and then lacks Highway's shuffles.
#pragma once

#ifdef HIGHWAY_HWY_DETECT_TARGETS_H_
#error "kernels/simd/simd.h must come before Highway's headers"
#endif

// Each target is one more compilation of every kernel, so only AVX3, AVX2 and the baseline remain.
// The bits are those of hwy/detect_targets.h: all x86 targets but 8 and 9, and all SVE ones.
#if defined(__x86_64__) || defined(__aarch64__)
#define HWY_DISABLED_TARGETS (0x7cffLL | 0x0fff8000LL)
#endif

// So that every compiler gets the same portable target. The four-lane emulation, which Clang and
// g++ 12.3 would choose, gives a finite maximum of infinities and loses the sign of zero.
#define HWY_BROKEN_EMU128 1

#include <hwy/detect_targets.h>

#include "kernels/simd/isa.h"

// The address of the version of `function` for the instruction set in use. Unlike Highway's own
// dispatch, this shares no state with other users of Highway in the process.
#if (HWY_TARGETS & HWY_AVX2) && (HWY_TARGETS & HWY_AVX3)
#define SIMD_DISPATCH(function) \
  ::openatc::ForActiveIsa(&HWY_STATIC_DISPATCH(function), &N_AVX2::function, &N_AVX3::function)
#else
#define SIMD_DISPATCH(function) (&HWY_STATIC_DISPATCH(function))
#endif

namespace openatc {

template <typename Function>
Function* ForActiveIsa(Function* portable, Function* avx2, Function* avx512) {
  const Isa isa = ActiveIsa();
  if (isa >= Isa::kAvx512) return avx512;
  return isa == Isa::kAvx2 ? avx2 : portable;
}

}  // namespace openatc
