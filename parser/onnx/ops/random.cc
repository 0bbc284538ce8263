// Importers of the operators that draw random numbers.
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

Status Bernoulli(ImportContext& c) {
  Value* probability = c.input(0);
  RETURN_IF_ERROR(c.status());
  const int64_t number = c.TakeInt("dtype", static_cast<int64_t>(probability->dtype()));
  ASSIGN_OR_RETURN(const DType type, DTypeNumbered(number));
  c.attrs.Set("dtype", DType::kF64);
  Value* drawn = c.Op("RandomUniformLike", {probability}, c.attrs);
  return c.Return(c.Cast(c.Op("Less", {drawn, c.Cast(probability, DType::kF64)}), type));
}

bool IsConstantZero(const Value* value) {
  const Tensor* constant = value != nullptr ? value->constant() : nullptr;
  return constant != nullptr && constant->size() == 1 && kRealTypes.Has(constant->dtype()) &&
         constant->DoubleAt(0) == 0;
}

// `training_mode` is null for inference. Before opset 10 the mask had the data's type.
Status EmitDropout(ImportContext& c, Value* ratio, Value* training_mode) {
  Value* x = c.input(0);
  std::vector<Value*> results = {x};
  if (training_mode != nullptr && !IsConstantZero(training_mode) && !IsConstantZero(ratio)) {
    results = c.MultiOp("Dropout", {x, ratio, training_mode}, c.num_outputs(), c.attrs);
  } else if (c.num_outputs() > 1) {
    results.push_back(c.Op("Expand", {c.Scalar(DType::kBool, 1), c.Op("Shape", {x})}));
  }
  if (results.size() > 1 && c.opset() < 10) results[1] = c.Cast(results[1], x->dtype());
  return c.Return(results);
}

Status DropoutUnlessTest(ImportContext& c) {
  c.attrs.Erase("consumed_inputs");
  Value* ratio = c.Scalar(DType::kF32, c.TakeFloat("ratio", 0.5F));
  return EmitDropout(c, ratio, c.Scalar(DType::kBool, c.TakeInt("is_test", 0) == 0 ? 1 : 0));
}

Status InferenceDropout(ImportContext& c) { return EmitDropout(c, nullptr, nullptr); }

Status Dropout(ImportContext& c) {
  return EmitDropout(c, c.optional_input(1), c.optional_input(2));
}

const OnnxImporters kRows({
    {"Bernoulli", 15, Bernoulli, "(input:T1 -> output:T2) dtype:Int seed:Float",
     "Draws 1 with each element's probability, and otherwise 0."},
    {"Dropout", 1, DropoutUnlessTest},
    {"Dropout", 7, InferenceDropout},
    {"Dropout", 12, Dropout},
    {"Multinomial", 7, Direct},
    {"RandomNormal", 1, Direct, "RandomNormal() dtype=1"},
    {"RandomNormalLike", 1, Direct},
    {"RandomUniform", 1, Direct, "RandomUniform() dtype=1"},
    {"RandomUniformLike", 1, Direct},
});

}  // namespace
}  // namespace openatc
