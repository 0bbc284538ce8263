// GroupedLinear multiplies each token by the matrices of the groups that it has chosen, such as its
// experts. A group takes all its tokens in one product, and one that nobody chose is never read.
#pragma once

#include <cstdint>

namespace openatc {

struct GroupedLinearInput {
  enum Index : uint8_t {
    kX,        // [tokens][1 or choices][K]
    kWeights,  // [groups], and then PackB's panels or the bytes of a BlockMatrix's words
    kChoices,  // [tokens][choices]
    kBias,     // [groups][N]
    kShares,   // as the choices; with them, the result is each token's weighted sum
    kScales,   // [groups], and then as in a BlockMatrix
    kZeroPoints,
  };
};

}  // namespace openatc
