// Softmax and the normalisations.
#include "parser/onnx/importer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

Value* ReshapeLike(ImportContext& c, Value* value, Value* like) {
  return c.Op("Reshape", {value, c.Op("Shape", {like})}, {{"allowzero", 1}});
}

// Before opset 13, all axes from `axis` on count as one.
Status SoftmaxOfFlattened(ImportContext& c) {
  Value* x = c.input(0);
  const int64_t axis = c.TakeInt("axis", 1);
  if (axis == -1 || (x->shape().has_rank() && axis == x->shape().rank() - 1)) {
    return c.Emit(c.key.type, {x});
  }
  Value* y = c.Op(c.key.type, {c.Op("Flatten", {x}, {{"axis", axis}})}, c.attrs);
  return c.Return({ReshapeLike(c, y, x)});
}

// Runs the node's operator in one type that holds all its inputs, where theirs may differ.
std::vector<Value*> InCommonType(ImportContext& c) {
  DType common = c.input(0)->dtype();
  for (Value* input : c.inputs) {
    if (input == nullptr || input->dtype() == common || !kFloatTypes.Has(input->dtype())) continue;
    if (kHalfTypes.Has(common)) common = DType::kF32;
    if (input->dtype() == DType::kF64 && common == DType::kF32) common = DType::kF64;
  }
  std::vector<Value*> inputs = c.inputs;
  for (Value*& input : inputs) {
    if (input != nullptr && kFloatTypes.Has(input->dtype())) input = c.Cast(input, common);
  }
  return c.MultiOp(c.key.type, inputs, std::max(c.num_outputs(), 1), c.attrs);
}

Status BatchNormalization(ImportContext& c) {
  std::vector<Value*> results = InCommonType(c);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = c.Cast(results[i], c.input(i == 0 ? 0 : 3)->dtype());
  }
  return c.Return(results);
}

// Before opset 14 the outputs tell training from inference. Without "spatial", the parameters have
// a value for each element of a sample.
Status OldBatchNormalization(ImportContext& c) {
  c.attrs.Erase("consumed_inputs");
  c.attrs.Erase("is_test");
  c.attrs.Set("training_mode", c.num_outputs() > 1);
  if (c.TakeInt("spatial", 1) != 0 || c.input(1)->shape().rank() == 1) return Direct(c);
  std::vector<Value*> flat = {c.Op("Flatten", {c.input(0)})};
  for (int i = 1; i < 5; ++i) flat.push_back(c.Op("Reshape", {c.input(i), c.Ints({-1})}));
  std::vector<Value*> results =
      c.MultiOp("BatchNormalization", flat, std::max(c.num_outputs(), 1), c.attrs);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = ReshapeLike(c, results[i], c.input(i == 0 ? 0 : 3));
  }
  return c.Return(results);
}

Status InstanceNormalization(ImportContext& c) {
  c.attrs.Erase("consumed_inputs");
  return Direct(c);
}

Status LayerNormalization(ImportContext& c) {
  ASSIGN_OR_RETURN(const DType stash_type, DTypeNumbered(c.TakeInt("stash_type", 1)));
  std::vector<Value*> results = InCommonType(c);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = c.Cast(results[i], i == 0 ? c.input(0)->dtype() : stash_type);
  }
  return c.Return(results);
}

Status RmsNormalization(ImportContext& c) {
  return c.Return({c.Cast(InCommonType(c)[0], c.input(1)->dtype())});
}

// In opset 18, the scale and the bias have a value for each group instead of each channel.
Status GroupNormalizationByGroup(ImportContext& c) {
  Value* x = c.input(0);
  const int64_t groups = c.TakeInt("num_groups");
  const Dim channels = x->shape()[1];
  if (groups < 1 || (channels.is_constant() && channels.value() % groups != 0)) {
    return Invalid("{} channels do not make {} equal groups", channels, groups);
  }
  Value* grouped = c.Op("Reshape", {x, c.Ints({0, groups, -1})});
  Value* y = c.Op("InstanceNormalization", {grouped, c.input(1), c.input(2)}, c.attrs);
  return c.Return({ReshapeLike(c, y, x)});
}

Status MeanVarianceNormalization(ImportContext& c) {
  Value* x = Widened(c, c.input(0));
  Value* axes = c.Ints(c.TakeInts("axes").value_or(Dims{0, 2, 3}));
  Value* centered = c.Op("Sub", {x, c.Op("ReduceMean", {x, axes})});
  Value* variance = c.Op("ReduceMean", {c.Op("Mul", {centered, centered}), axes});
  Value* epsilon = c.Scalar(x->dtype(), c.TakeFloat("epsilon", 1e-9F));
  Value* deviation = c.Op("Add", {c.Op("Sqrt", {variance}), epsilon});
  return c.Return({c.Cast(c.Op("Div", {centered, deviation}), c.input(0)->dtype())});
}

const OnnxImporters kRows({
    {"BatchNormalization", 1, OldBatchNormalization},
    {"BatchNormalization", 14, BatchNormalization,
     "BatchNormalization(X:T scale:T1 B:T1 input_mean:T2 input_var:T2 -> Y:T running_mean:T2? "
     "running_var:T2?)"},
    {"GroupNormalization", 18, GroupNormalizationByGroup},
    {"GroupNormalization", 21, Direct},
    {"Hardmax", 1, SoftmaxOfFlattened},
    {"Hardmax", 13, Direct},
    {"InstanceNormalization", 1, InstanceNormalization},
    // ONNX Runtime's optimiser writes it into models of any opset.
    {"LayerNormalization", 1, LayerNormalization,
     "LayerNormalization(X:T Scale:T B:T? -> Y:T Mean:U? InvStdDev:U?)"},
    {"LogSoftmax", 1, SoftmaxOfFlattened},
    {"LogSoftmax", 13, Direct},
    {"LpNormalization", 1, Direct},
    {"LRN", 1, Direct},
    {"MeanVarianceNormalization", 9, MeanVarianceNormalization,
     "(X:T -> Y:T) axes=[0,2,3] epsilon=1.0e-9",
     "Subtracts the mean over some axes, and divides by the deviation."},
    {"RMSNormalization", 23, RmsNormalization, "RMSNormalization(X:T scale:V -> Y:V)"},
    {"Softmax", 1, SoftmaxOfFlattened},
    {"Softmax", 13, Direct},
});

}  // namespace
}  // namespace openatc
