// Chooses a convolution's algorithm, and packs its weights for that.
#pragma once

#include "base/status.h"
#include "graph/ir/ir.h"
#include "passes/pass.h"

namespace openatc {

struct PackedWeights {
  Tensor weights;
  Attributes attrs;  // of the PackedConv
};

// For a Conv or ConvTranspose whose weights are an f32 constant that is not empty.
Result<PackedWeights> PackConv(const Node& conv, const PassOptions& options);

}  // namespace openatc
