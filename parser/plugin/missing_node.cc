#include "parser/plugin/missing_node.h"

#include <llvm/ADT/StringExtras.h>

#include "parser/onnx/importer.h"
#include "register/definition/declared_outputs.h"

namespace openatc {
namespace {

std::string FormulaOf(Dim dim, ArrayRef<const Type*> inputs) {
  if (dim.is_constant()) return dim.value() >= 0 ? dim.ToString() : "?";
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int axis = 0; inputs[i] != nullptr && axis < inputs[i]->shape.rank(); ++axis) {
      if (inputs[i]->shape[axis] == dim) return FormulaOfDim(inputs, i, axis);
    }
  }
  return "?";
}

}  // namespace

void DescribeInputs(const ImportContext& c, MissingNode& node) {
  // A function's caller may leave out more.
  node.inputs.resize(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.inputs[i] == nullptr) {
      node.inputs[i] = {};
      continue;
    }
    node.inputs[i].type = c.inputs[i]->type;
    if (const Tensor* constant = c.inputs[i]->constant()) node.inputs[i].constant = *constant;
  }
}

Status AddStandIn(ArrayRef<Type> types, ImportContext& c) {
  if (types.empty()) return OkStatus();
  SmallVector<const Type*> inputs;
  for (const Value* input : c.inputs) inputs.push_back(input ? &input->type : nullptr);
  const DType usual = c.optional_input(0) ? c.inputs[0]->dtype() : DType::kF32;
  std::vector<DeclaredOutput> outputs;
  for (const Type& type : types) {
    DeclaredOutput& output = outputs.emplace_back();
    output.dtype = type.dtype == DType::kUndefined ? usual : type.dtype;
    std::vector<std::string> dims;
    for (const Dim dim : type.shape) dims.push_back(FormulaOf(dim, inputs));
    output.shape = type.shape.has_rank() ? llvm::join(dims, ",") : std::string(kUnrankedFormula);
  }
  Attributes attrs;
  DeclareOutputs(outputs, attrs);
  ASSIGN_OR_RETURN(const OpDef* def, c.resolver().Resolve(OpSet::kCustom, "(missing)", attrs));
  return c.Return(c.Apply(*def, c.inputs, c.num_outputs(), attrs));
}

}  // namespace openatc
