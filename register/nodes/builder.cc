#include "register/nodes/builder.h"

#include <utility>

#include "register/definition/source_terms.h"
#include "register/definition/traced_shapes.h"
#include "register/lookup/registry.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

// Enough for shapes, axes and scales, which importers and shape rules need at once. Weights wait
// for the folding pass.
constexpr size_t kMaxEagerFoldBytes = 512;

bool IsHalf(const Value* value) { return value != nullptr && kHalfTypes.Has(value->dtype()); }

}  // namespace

void Builder::SetPlace(std::string name, std::string origin, Node* before) {
  name_ = std::move(name);
  origin_ = std::move(origin);
  before_ = before;
}

Value* Builder::Op(std::string_view op, ArrayRef<Value*> inputs, Attributes attrs) {
  return MultiOp(op, inputs, 1, std::move(attrs))[0];
}

std::vector<Value*> Builder::MultiOp(std::string_view op, ArrayRef<Value*> inputs, int num_outputs,
                                     Attributes attrs, std::vector<Subgraph> subgraphs) {
  const Result<const OpDef*> def = RequireBuiltIn(op);
  if (!def.ok()) return std::vector<Value*>(num_outputs, Fail(def.status()));
  return Apply(**def, inputs, num_outputs, std::move(attrs), std::move(subgraphs));
}

std::vector<Value*> Builder::Apply(const OpDef& def, ArrayRef<Value*> inputs, int num_outputs,
                                   Attributes attrs, std::vector<Subgraph> subgraphs) {
  if (!status_.ok()) return std::vector<Value*>(num_outputs, Fail(status_));
  while (!inputs.empty() && inputs.back() == nullptr) inputs = inputs.drop_back();
  Node* node = graph_.AddNode(def.set, def.name, inputs, num_outputs, before_);
  node->def = &def;
  node->name = name_;
  node->origin = origin_;
  node->attrs = std::move(attrs);
  node->subgraphs = std::move(subgraphs);

  Result<std::vector<Value*>> results = Complete(*node);
  if (results.ok() && ArrayRef<Value*>(*results) == node->outputs()) {
    OnNodeAdded(*node);
  } else {
    graph_.Erase(node);
  }
  if (!results.ok()) return std::vector<Value*>(num_outputs, Fail(results.status()));
  return *std::move(results);
}

// Returns the node's outputs, or the values that stand in for them.
Result<std::vector<Value*>> Builder::Complete(Node& node) {
  const OpDef* def = node.def;
  RETURN_IF_ERROR(Conform(*def, node));
  const SmallVector<Operand, 6> operands = OperandsOf(node);
  InferContext context(node, operands);
  if (def->via_float && llvm::any_of(node.inputs(), IsHalf)) {
    RETURN_IF_ERROR(RunTypeRule(*def, context));
    return ComputeInFloat(node, context.outputs());
  }
  const Status inferred =
      def->set == OpSet::kCustom ? RunRulesAndTrace(node, context) : RunRules(*def, context);
  RETURN_IF_ERROR(InSourceTerms(inferred, node, operands));

  std::vector<Value*> constants;
  for (Tensor& tensor : TryFold(*def, node, operands, context.outputs(), kMaxEagerFoldBytes)) {
    constants.push_back(Constant(std::move(tensor)));
  }
  if (!constants.empty()) return constants;
  for (Value* output : node.outputs())
    output->type = std::move(context.output(output->output_index()));
  return node.outputs().vec();
}

Result<std::vector<Value*>> Builder::ComputeInFloat(Node& node, ArrayRef<Type> result_types) {
  std::vector<Value*> inputs;
  for (Value* input : node.inputs())
    inputs.push_back(IsHalf(input) ? Cast(input, DType::kF32) : input);
  std::vector<Value*> results =
      Apply(*node.def, inputs, node.num_outputs(), node.attrs, std::move(node.subgraphs));
  for (size_t i = 0; i < results.size(); ++i) {
    if (kHalfTypes.Has(result_types[i].dtype)) results[i] = Cast(results[i], result_types[i].dtype);
  }
  RETURN_IF_ERROR(status_);
  return results;
}

Value* Builder::Constant(Tensor tensor) { return graph_.AddConstant(std::move(tensor)); }
Value* Builder::Ints(DimsRef values) { return Constant(Tensor::OfInts(values)); }
Value* Builder::Int(int64_t value) { return Constant(Tensor::Of<int64_t>({}, value)); }

Value* Builder::Scalar(DType dtype, double value) {
  if (dtype == DType::kUndefined) return Fail(Invalid("an input has no element type"));
  return Constant(Tensor::Scalar(dtype, value));
}

Value* Builder::Cast(Value* value, DType dtype) {
  return value != nullptr && value->dtype() == dtype ? value : Op("Cast", {value}, {{"to", dtype}});
}

Value* Builder::Fail(const Status& failure) {
  CHECK_THAT(!failure.ok());
  if (status_.ok()) status_ = failure;
  Value* untyped = graph_.AddConstant(Tensor());
  untyped->type = Type();
  return untyped;
}

}  // namespace openatc
