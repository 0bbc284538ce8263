// Linear(x, weights, bias, residual) = activation(scale * x weights + bias + residual), in float32.
// `x` is [..., K], the bias has N elements, and the residual as many as the result, in any shape.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "graph/attribute.h"
#include "kernels/gemm.h"

namespace openatc {

enum LinearInput : uint8_t { kLinearInput, kLinearWeights, kLinearBias, kLinearResidual };

// The values of the attribute "layout", which offline models store.
inline constexpr std::string_view kRowsLayout = "kn";
inline constexpr std::string_view kColumnsLayout = "nk";
// What PackB makes, with the scale applied. The attribute "columns" gives N.
inline constexpr std::string_view kPanelsLayout = "panels16";

// The weights of a Linear that is not packed yet.
StridedMatrix WeightMatrix(const Tensor& weights, const Attributes& attrs);

}  // namespace openatc
