// The inputs and attributes of PackedIntConv, for the passes that make it.
#pragma once

#include <cstdint>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "kernels/int/int_conv.h"

namespace openatc {

// IntConvData and IntConvEpilogue explain them.
struct IntConvInput {
  enum : uint8_t {
    kX,
    kWeights,
    kPadding,
    kOffsets,
    kWeightZeroPoints,
    kScales,
    kBias,
    kResidual,
    kCount,
  };
};

// Without the pointers.
Result<IntConvEpilogue> IntConvEpilogueOf(const Attributes& attrs);
void SetIntConvEpilogue(Attributes& attrs, const IntConvEpilogue& epilogue);

}  // namespace openatc
