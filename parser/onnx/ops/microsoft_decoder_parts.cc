// The small fused operators that ONNX Runtime GenAI writes for Qwen's decoders, taken apart.
#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/ml.h"
#include "parser/onnx/ops/panels.h"

namespace openatc {
namespace {

Status GatedAdd(ImportContext& c) {
  RefuseInput(c, 3, "gate_weight");
  RefuseTheRest(c, 3);
  const Shape& x = c.input(0)->shape();
  ExpectDims(c, c.input(1), x, "Y");
  ExpectDims(c, c.input(2), x.DropBack(1).Append({1}), "gate");
  return c.Return(c.Op("Add", {c.input(0), c.Op("Mul", {c.input(1), c.input(2)})}));
}

// Each run of features as long as the scale is normalised by itself.
Status GatedRmsNorm(ImportContext& c) {
  ASSIGN_OR_RETURN(const int activation, TakeChoice(c, "activation", {"silu", "swish", "sigmoid"}));
  const float epsilon = c.TakeFloat("epsilon", 1e-5F);
  RefuseTheRest(c, 3);
  Value* x = Widened(c, c.input(0));
  Value* scale = Widened(c, c.input(1));
  ExpectDims(c, scale, Shape::OfRank(1), "scale");
  ExpectDims(c, c.input(2), x->shape(), "gate");
  Value* size = SizeAlong(c, scale, 0);
  Value* heads = RegroupLast(c, x, 1, {c.Op("Div", {SizeAlong(c, x, -1), size}), size});
  Value* y = c.Op("RMSNormalization", {heads, scale}, {{"axis", -1}, {"epsilon", epsilon}});
  y = RegroupLast(c, y, 2, {SizeAlong(c, x, -1)});
  Value* gate = c.Op(activation == 2 ? "Sigmoid" : "Swish", {Widened(c, c.input(2))});
  return c.Return(c.Cast(c.Op("Mul", {y, gate}), c.input(0)->dtype()));
}

Status LinearAttentionGate(ImportContext& c) {
  RefuseTheRest(c, 4);
  Value* a = Widened(c, c.input(0));
  ExpectDims(c, c.input(1), {a->shape()[-1]}, "dt_bias");
  ExpectDims(c, c.input(2), {a->shape()[-1]}, "decay_scale");
  Value* rate = c.Op("Softplus", {c.Op("Add", {a, c.input(1)})});
  Value* decay = c.Cast(c.Op("Mul", {rate, c.input(2)}), c.input(0)->dtype());
  if (c.num_outputs() < 2) return c.Return(decay);
  return c.Return({decay, c.Op("Sigmoid", {c.input(3)})});
}

const OnnxImporters kRows(
    {
        {"GatedAdd", 1, GatedAdd, "(X:T Y:T gate:T -> output:T)",
         "X plus Y times a gate for each row."},
        {"GatedRMSNorm", 1, GatedRmsNorm,
         "(X:T scale:T gate:T -> Y:T) activation='silu' epsilon=1.0e-5",
         "RMSNormalization of each head, times an activated gate."},
        {"LinearAttentionGate", 1, LinearAttentionGate,
         "(a:T dt_bias:f32 decay_scale:f32 b:T? -> decay:T beta:T?)",
         "LinearAttention's decay and rate, from their projections."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
