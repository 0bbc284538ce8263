// FusedAttention(q, k, v, mask, keep) = Softmax(Where(keep, scale * q k', fill) + mask) v, in
// float32, with the broadcasting that those operators have. HalfAttention is the same, with k and v
// stored as half floats.
//
// Operands have rank 4 and are read in place, as [batch, head, position, feature]:
//   q_axes, k_axes, v_axes      the permutation that would bring each into that order
//   q_heads, k_heads, v_heads   the first head and the count, to use only some
//   group                       how many consecutive query heads share one head of k and v; 0
//                               leaves that to the shapes
//   y_axes                      the same permutation for the result
//   zeroes_nan                  whether weights that would be NaN become 0
//   zeroes_masked_rows          whether a query whose scores are all -inf gives zeros
//   masks_by_zone               whether mask and keep have the three rows of mask_zones.h
//   precision                   "f32", or "bf16" to round the factors of both products
//
// `cyclic_mask` is added as `mask` is, but its first axis need only divide the batch, and repeats.
//
// The other inputs and attributes mean what they do in kernels/attention/attention.h. `lengths` and
// `starts` have an element for each sequence, and `sinks` for each head, or one for all. With
// `lengths`, a mask need only be as wide as the longest.
#pragma once

#include <array>
#include <cstdint>

namespace openatc {

enum AttentionInput : uint8_t {
  kQuery,
  kKey,
  kValue,
  kMask,
  kKeep,
  kLengths,
  kStarts,
  kSinks,
  kCyclicMask
};
enum AttentionAxis : uint8_t { kBatchAxis, kHeadAxis, kPositionAxis, kFeatureAxis };

// Attribute names, by AttentionInput.
inline constexpr std::array<const char*, 3> kAxesAttr = {"q_axes", "k_axes", "v_axes"};
inline constexpr std::array<const char*, 3> kHeadsAttr = {"q_heads", "k_heads", "v_heads"};

}  // namespace openatc
