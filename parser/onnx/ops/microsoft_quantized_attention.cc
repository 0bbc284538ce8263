// QAttention: ONNX Runtime's Attention, whose projection is an integer product.
#include <vector>

#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/microsoft_attention.h"

namespace openatc {
namespace {

Status QAttention(ImportContext& c) {
  if (c.num_inputs() > 9) RefuseOption(c, "input 9");
  Value* weights = c.input(1);
  const Dim any = Dim::Unknown();
  ExpectDims(c, c.input(0), {any, any, weights->shape()[0]}, "input");
  ExpectDims(c, c.input(2), {weights->shape()[1]}, "bias");
  // The passes put this on the integer kernel.
  Value* x = c.Op("DequantizeLinear", {c.input(0), Widened(c, c.input(3)), c.optional_input(6)});
  Value* zero_points = c.optional_input(7);
  Value* scales = Widened(c, c.input(4));
  if (zero_points != nullptr && zero_points->shape() != scales->shape()) {
    scales = c.Op("Expand", {scales, SizeAlong(c, weights, 1)});
    zero_points = c.Op("Expand", {zero_points, SizeAlong(c, weights, 1)});
  }
  Value* product = c.Op("MatMul", {x, c.Op("DequantizeLinear", {weights, scales, zero_points})});
  Value* projected = c.Op("Add", {product, Widened(c, c.input(2))});
  Value* third = c.Op("Div", {SizeAlong(c, weights, 1), c.Ints({3})});
  const std::vector<Value*> parts = CutLastAxis(c, projected, {third, third, third});
  return AttendProjected(
      c, parts[0], parts[1], parts[2],
      {.padding = c.optional_input(5), .past = c.optional_input(8), .dtype = c.input(2)->dtype()});
}

const OnnxImporters kRows(
    {{"QAttention", 1, QAttention,
      "(input:T1 weight:T2 bias:T3 input_scale:T3 weight_scale:T3 mask_index:i32? "
      "input_zero_point:T1? weight_zero_point:T2? past:T3? -> output:T3 present:T3?) do_rotary:Int "
      "mask_filter_value:Float num_heads:Int! past_present_share_buffer:Int scale:Float "
      "unidirectional=0",
      "Attention whose input and weights have 8 bits."}},
    "com.microsoft");

}  // namespace
}  // namespace openatc
