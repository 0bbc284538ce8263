// Makes quantised tensors unsigned, and lets them stay bytes while they are only moved around. No
// value changes.
#include <vector>

#include "passes/quantize/byte_tensors.h"
#include "passes/rewriter.h"
#include "register/definition/op_def.h"

namespace openatc {
namespace {

Match UnsignQuantize(Node& quantize, Rewriter& rw) {
  const std::optional<Quantization> levels = QuantizationOf(quantize);
  if (!levels) return rw.Skip("there is no single constant scale to bytes");
  if (quantize.output()->dtype() != DType::kI8) return rw.Skip("the result is unsigned");
  return rw.Replace(quantize, FlipSign(rw, AddQuantize(rw, quantize.input(0), *levels)));
}

Match UnsignDequantize(Node& dequantize, Rewriter& rw) {
  const std::optional<Dequantized> x = Dequantized::Of(dequantize.output());
  if (!x || x->bytes->dtype() != DType::kI8 || !IsSignFlip(x->bytes->producer())) {
    return rw.Skip("the input was not made signed");
  }
  return rw.Replace(dequantize, AddDequantize(rw, x->Unsigned(rw), x->levels));
}

// Whether the node picks elements of its first input, by their place or their order, and needs all
// or most of them.
bool KeepsElements(const Node& node) {
  if (node.Is("Resize")) {
    return node.attrs.String("mode") == "nearest" &&
           node.attrs.String("coordinate_transformation_mode") != "tf_crop_and_resize";
  }
  return node.def->is_view || (node.Is("MaxPool") && node.num_outputs() == 1) ||
         node.Is("Transpose") || node.Is("DepthToSpace") || node.Is("SpaceToDepth");
}

bool PicksElements(const Node& node) {
  return KeepsElements(node) || node.Is("Slice") || node.Is("Split") || node.Is("Gather") ||
         node.Is("Tile") || node.Is("Expand");
}

bool PadsWithZeros(const Node& node) {
  return node.Is("Pad") && (node.input(2) == nullptr || ScalarConstant(node.input(2)) == 0.0);
}

std::vector<Value*> ApplyTo(Value* x, const Node& node, Rewriter& rw, Value* padding = nullptr) {
  std::vector<Value*> inputs = node.inputs().vec();
  inputs[0] = x;
  if (node.Is("Pad")) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[2] = padding;
  }
  return rw.MultiOp(node.op(), inputs, node.num_outputs(), node.attrs);
}

Match SinkDequantize(Node& node, Rewriter& rw) {
  const auto x = node.input(0) != nullptr ? Dequantized::Of(node.input(0)) : std::nullopt;
  if (!x) return rw.Skip("the input is not dequantised by a single constant scale");
  if (x->bytes->constant() != nullptr) return rw.Skip("the input is a weight");
  if (node.Is("Shape")) return rw.Replace(node, ApplyTo(x->bytes, node, rw));
  if (!PicksElements(node) && !PadsWithZeros(node)) return rw.Skip("the operator makes new values");
  Value* zero = rw.Scalar(DType::kU8, x->levels.zero_point);
  std::vector<Value*> results = ApplyTo(x->Unsigned(rw), node, rw, zero);
  for (Value*& result : results) result = AddDequantize(rw, result, x->levels);
  return rw.Replace(node, results);
}

// An embedding table stays narrow, and only the rows that a run picks are dequantised.
Match GatherLevels(Node& gather, Rewriter& rw) {
  const Node* table = DequantizerOfConstants(gather.input(0));
  if (table == nullptr || table->output()->shape().rank() != 2 ||
      gather.attrs.Int("axis") % 2 != 0) {
    return rw.Skip("this picks no rows of a quantised table");
  }
  const Tensor& levels = *table->input(0)->constant();
  const bool is_single = table->input(1)->constant()->size() == 1;
  const bool is_by_row = !is_single && table->attrs.Int("axis") % 2 == 0;
  const bool has_blocks = !is_single && table->attrs.Int("block_size") > 0;
  if ((is_by_row && has_blocks) || levels.size() == 0) {
    return rw.Skip("rows share blocks, or there are none");
  }
  Attributes attrs = table->attrs;
  attrs.Set("axis", -1);
  if (is_by_row) attrs.Set("block_size", levels.dim(1));
  std::vector<Value*> inputs = table->inputs().vec();
  for (Value*& input : MutableArrayRef(inputs).take_front(is_by_row || has_blocks ? 3 : 1)) {
    if (input == nullptr) continue;
    Value* rows = rw.Constant(
        input->constant()->Reshaped({levels.dim(0), input->constant()->size() / levels.dim(0)}));
    input = rw.Op("Gather", {rows, gather.input(1)});
  }
  return rw.Replace(gather, rw.Op("DequantizeLinear", inputs, attrs));
}

Match SinkSignFlip(Node& node, Rewriter& rw) {
  Value* x = node.input(0);
  if (x == nullptr || x->dtype() != DType::kI8 || !IsSignFlip(x->producer()) ||
      !PicksElements(node)) {
    return rw.Skip("this moves no tensor that was made signed");
  }
  std::vector<Value*> results = ApplyTo(FlipSign(rw, x), node, rw);
  for (Value*& result : results) result = FlipSign(rw, result);
  return rw.Replace(node, results);
}

// Whether quantising `value` may well cost nothing, because integer work has just made it.
bool ComesFromIntegers(const Value* value) {
  constexpr int kMaxSteps = 8;
  for (int i = 0; i < kMaxSteps && value != nullptr && value->producer() != nullptr; ++i) {
    if (Dequantized::Of(value)) return true;
    const Node& node = *value->producer();
    const bool passes_on = KeepsElements(node) || Bounds::Of(node) || node.Is("Concat") ||
                           node.Is("Conv") || node.Is("Add") || node.Is("Mul") ||
                           node.Is("AveragePool") || node.Is("ReduceMean");
    if (!passes_on || !value->HasOneUse()) break;
    value = node.input(0);
  }
  return false;
}

Match HoistQuantize(Node& quantize, Rewriter& rw) {
  const std::optional<Quantization> levels = QuantizationOf(quantize);
  const Node* move = quantize.input(0)->producer();
  if (!levels || move == nullptr || !(move->Is("Concat") || KeepsElements(*move))) {
    return rw.Skip("the input is not moved data");
  }
  if (!move->output()->HasOneUse()) return rw.Skip("the moved floats are shared");
  std::vector<Value*> inputs = move->inputs().vec();
  const auto data =
      MutableArrayRef<Value*>(inputs).take_front(move->Is("Concat") ? inputs.size() : 1);
  if (llvm::none_of(data, ComesFromIntegers)) return rw.Skip("the floats come from no integers");
  for (Value*& input : data) input = AddQuantize(rw, input, *levels, quantize.output()->dtype());
  rw.SetPlace(move->name, move->origin, &quantize);
  return rw.Replace(quantize, rw.Op(move->op(), inputs, move->attrs));
}

const PassRegistration kPass("move-quantization", Patterns({
                                                      {"QuantizeLinear", UnsignQuantize},
                                                      {"QuantizeLinear", HoistQuantize},
                                                      {"DequantizeLinear", UnsignDequantize},
                                                      {"Gather", GatherLevels},
                                                      {"", SinkDequantize},
                                                      {"", SinkSignFlip},
                                                  }));

}  // namespace
}  // namespace openatc
