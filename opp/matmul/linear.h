// Linear(x, weights, bias, residual) = activation(scale * x weights + bias + residual), in float32.
// `x` is [..., K], the bias has N elements, and the residual as many as the result, in any shape.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/stored_floats.h"

namespace openatc {

class InferContext;
class OpDeclaration;
class PrepareContext;
class RunContext;
class Shape;

enum LinearInput : uint8_t { kLinearInput, kLinearWeights, kLinearBias, kLinearResidual };
// Of a HalfLinear: what follows the panels that PairPanels makes of its weights.
inline constexpr int kHalfPairingTail = kLinearResidual + 1;
// A BlockLinear has its scales in one type or the other.
enum BlockLinearInput : uint8_t {
  kBlockScales = kLinearResidual + 1,
  kBlockZeroPoints,
  kBlockHalfScales
};

// The values of the attribute "layout", which offline models store.
inline constexpr std::string_view kRowsLayout = "kn";
inline constexpr std::string_view kColumnsLayout = "nk";
// What PackB makes, with the scale applied. The attribute "columns" gives N.
inline constexpr std::string_view kPanelsLayout = "panels16";
// What NarrowPanels makes of that, for products in bfloat16. The attribute "depth" gives K.
inline constexpr std::string_view kBf16PanelsLayout = "bf16_panels16";
// What PairPanels makes of them, in one row. The attribute "depth" gives K.
inline constexpr std::string_view kPairedPanelsLayout = "paired_panels16";

// The value of "may_round_rows" with which a BlockLinear rounds its input. Stored models may also
// have 1, which allows 16 bits, and runs in float32.
inline constexpr int64_t kRoundToBytes = 2;

// Of a tensor in float32 or a half type.
StoredFloats StoredFloatsOf(const Tensor& tensor);

bool IsPacked(const Attributes& linear);

// The weights of a Linear that is not packed yet.
StridedMatrix WeightMatrix(const Tensor& weights, const Attributes& attrs);

// The rest is for operators that differ from Linear in their weights, and so have further inputs.

// For OpDeclaration::With, after `x` and `weights`.
void LinearEpilogue(OpDeclaration& op);
// The shape rule, for weights that stand for a matrix [K, N].
Status InferLinearOf(InferContext& c, const Shape& matrix);
// All but the pointers.
Result<GemmArgs> PrepareLinear(PrepareContext& c);
// The pointers to the bias, the residual and the result.
void BindEpilogue(RunContext& c, GemmArgs& args);

}  // namespace openatc
