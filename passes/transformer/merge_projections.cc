// Computes the queries, keys and values of one attention as one product, where they have one input:
// it is read once, and threads meet once instead of three times.
#include <algorithm>

#include "kernels/vector/elementwise.h"
#include "kernels/vector/transpose.h"
#include "opp/fused_activation.h"
#include "opp/fused_attention/fused_attention.h"
#include "opp/matmul/linear.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

// The Linear behind an operand, if attention could read it from a wider one.
Node* ProjectionOf(const Node& attention, int input) {
  const Value* operand = attention.input(input);
  const Node* reshape = SoleProducer(operand, "Reshape");
  Node* linear = reshape != nullptr ? SoleProducer(reshape->input(0), "Linear") : nullptr;
  if (linear == nullptr || linear->input(kLinearResidual) != nullptr ||
      HasFusedActivation(linear->attrs) || IsPacked(linear->attrs)) {
    return nullptr;
  }
  // A scale goes into the merged weights, whose rounding only the softmax may see.
  if (input == kValue && linear->attrs.Float("scale") != 1) return nullptr;
  // Merging would copy weights that other nodes share.
  const Value* weights = linear->input(kLinearWeights);
  const Value* bias = linear->input(kLinearBias);
  if (weights->constant() == nullptr || !weights->HasOneUse() ||
      (bias != nullptr && bias->constant() == nullptr)) {
    return nullptr;
  }
  const bool splits_columns = attention.attrs.Ints(kAxesAttr[input])[kHeadAxis] == 2 &&
                              operand->shape().DropFront(2).is_static() &&
                              operand->shape().DropBack(2) == linear->output()->shape().DropBack(1);
  return splits_columns ? linear : nullptr;
}

StridedMatrix WeightsOf(const Node& linear) {
  return WeightMatrix(*linear.input(kLinearWeights)->constant(), linear.attrs);
}

// The result has a row for each column of the product, so that the parts follow each other.
Result<Tensor> JoinWeights(ArrayRef<Node*> linears, int64_t columns) {
  ASSIGN_OR_RETURN(Tensor joined,
                   Tensor::Allocate(DType::kF32, {columns, WeightsOf(*linears[0]).k}));
  auto* next = joined.data<float>();
  for (const Node* linear : linears) {
    const StridedMatrix part = WeightsOf(*linear);
    const float scale = linear->attrs.Float("scale");
    CopyStrided(part.data, next, sizeof(float), Dims{part.n, part.k},
                Dims{part.n_stride, part.k_stride});
    if (scale != 1)
      SelectBinary(BinaryOp::kMul, Operands::kRowScalar)(next, &scale, next, part.n * part.k);
    next += part.n * part.k;
  }
  return joined;
}

Match Merge(ArrayRef<Node*> linears, Rewriter& rw) {
  Dims widths;
  std::vector<float> bias;
  for (const Node* linear : linears) {
    widths.push_back(WeightsOf(*linear).n);
    bias.resize(bias.size() + widths.back());
    if (const Value* part = linear->input(kLinearBias)) {
      std::copy_n(part->constant()->data<float>(), widths.back(), bias.end() - widths.back());
    }
  }
  Result<Tensor> weights = JoinWeights(linears, std::ssize(bias));
  if (!weights.ok()) return rw.ReplaceValue(linears[0]->output(), rw.Fail(weights.status()));
  rw.SetPlace(linears[0]->name, linears[0]->origin, linears[0]);
  Value* joined = rw.Op("Linear",
                        {linears[0]->input(kLinearInput), rw.Constant(*std::move(weights)),
                         rw.Constant(Tensor::Of<float>({std::ssize(bias)}, bias))},
                        {{"layout", kColumnsLayout}});
  const std::vector<Value*> parts = rw.MultiOp("Split", {joined, rw.Ints(widths)},
                                               static_cast<int>(linears.size()), {{"axis", -1}});
  for (size_t i = 1; i < linears.size(); ++i) (void)rw.Replace(*linears[i], parts[i]);
  return rw.Replace(*linears[0], parts[0]);
}

// Leaves a Split, which "attend-in-place" then reads through.
Match MergeProjections(Node& attention, Rewriter& rw) {
  Node* keys = ProjectionOf(attention, kKey);
  if (keys == nullptr) return rw.Skip("the keys are not a plain projection of their own");
  SmallVector<Node*, 3> linears;
  for (const int input : {kQuery, kKey, kValue}) {
    Node* linear = ProjectionOf(attention, input);
    if (linear != nullptr && linear->input(kLinearInput) == keys->input(kLinearInput) &&
        WeightsOf(*linear).k == WeightsOf(*keys).k &&
        attention.input(input)->shape()[3] == attention.input(kKey)->shape()[3]) {
      linears.push_back(linear);
    }
  }
  if (linears.size() < 2) return rw.Skip("no other projection has the same input and head size");
  return Merge(linears, rw);
}

const PassRegistration kPass("merge-projections", Patterns({{"FusedAttention", MergeProjections}}));

}  // namespace
}  // namespace openatc
