// Weights for the paired inner product, which trades a multiplication for two additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// That is accurate only if A and B have like sizes, so both are scaled by powers of two, a slice of
// K at a time. The packed form is the scaled panels; then for each slice the scale and the term of
// each column; and last the size of each row of B. Every CPU can multiply it plainly too.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm_core.h"

namespace openatc {

// Runs of B's rows are multiples of this.
inline constexpr int64_t kPairedStep = 4;
// Six rows of a slice are two pairs and two plain rows, which keeps adders and multipliers equally
// busy. The second pair takes (a0 - b1) * (b0 - a1), whose own terms have the other sign. Otherwise
// those of a row of one sign would add up, and the sums would round at their size.
// Rows past the last whole group are plain.
inline constexpr int kPairedGroup = 6;
constexpr float PairSign(int64_t k) {
  constexpr float kSigns[kPairedGroup] = {1, 0, -1, 0, 0, 0};
  return kSigns[k % kPairedGroup];
}
inline constexpr int64_t kPairedSliceDepth = 384;
// The root mean square of scaled operands. It is so small that no sum of a slice overflows early.
inline constexpr float kPairedSize = 0x1p-10F;

// A row of A that no more values dominate stays plain. A column of B has far fewer zeros in a
// slice, so most of what sets the scale of its rounding also reaches it.
inline constexpr int kMinPairedValues = 12;
inline constexpr int kMaxPairedZeros = 3;

// With fewer rows the product waits for its weights.
inline constexpr int64_t kMinPairedRows = 20;

// The rows of B come in runs, as those of IndirectRows do. A run is a multiple of kPairedStep.
struct PairedShape {
  DepthSlices slices() const { return {k / run, run, kPairedSliceDepth}; }
  // In floats.
  int64_t size() const { return PackedSize(k, n) + tail_size(); }
  // All that follows the panels.
  int64_t tail_size() const { return (slices().count() * slice_stride()) + k; }
  int64_t slice_stride() const { return PackedSize(2, n); }

  int64_t k;
  int64_t n;
  int64_t run;
};

// Its time over that of the plain product, as measured on Zen 5.
double PairedCost(int64_t k, int64_t n);
// Whether the product is wide and deep enough to repay scaling A.
bool PairingPays(const PairedShape& shape);

// Whether what PackB has made looks like trained weights. Designed ones promise more than a pair
// keeps: with one sign they keep the sign, and with zeros they ignore inputs.
bool SuitsPairing(const PairedShape& shape, const float* panels);

// The two may be the same.
void PairPanels(const PairedShape& shape, const float* panels, float* paired);

// Whether this CPU does better to multiply so many rows in pairs.
bool PairsRows(int64_t m);
// For GemmArgs. `m` counts the rows of the whole product.
GemmArgs::Pairing PairingOfTail(const PairedShape& shape, const float* tail, int64_t m);
inline GemmArgs::Pairing PairingOf(const PairedShape& shape, const float* paired, int64_t m) {
  return PairingOfTail(shape, paired + PackedSize(shape.k, shape.n), m);
}

}  // namespace openatc
