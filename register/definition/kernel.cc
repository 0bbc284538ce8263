#include "register/definition/kernel.h"

#include <cstring>

#include "graph/data/allocator.h"

namespace openatc {
namespace {

Status WrongOutput(int index, std::string_view made, const Type& expected) {
  return Invalid("output {} came out as {}, where its rule gave {}", index, made, expected)
      .Fix("make the operator's shape rule, or the model's subgraph, agree with what is computed");
}

}  // namespace

Result<Tensor*> RunContext::AllocateOutput(int index, DimsRef dims) {
  const Type& type = output_type(index);
  if (type.kind != ValueKind::kTensor || ProvablyDiffer(type.shape, Shape(dims))) {
    return WrongOutput(index, fmt::format("{}{}", type.dtype, ToString(dims)), type);
  }
  Tensor& tensor = output(index);
  if (!tensor.defined() || tensor.dims() != dims) {
    ASSIGN_OR_RETURN(tensor, frame_.host->Allocate(type.dtype, dims));
    if (node().set() == OpSet::kCustom) ClearForPlugin(tensor.raw(), tensor.bytes());
  }
  return &tensor;
}

Status RunContext::SetOutput(int index, const Datum& value) {
  if (!has_output(index)) return OkStatus();
  const Type& type = output_type(index);
  if (!value.HasKindOf(type)) return WrongOutput(index, value.TypeText(), type);
  const bool is_planned = type.is_tensor() && type.shape.is_static();
  if (!value.is_tensor() || (!is_planned && !value.tensor().is_borrowed())) {
    if (value.is_tensor() && ProvablyDiffer(type.shape, Shape(value.tensor().dims()))) {
      return WrongOutput(index, value.TypeText(), type);
    }
    ASSIGN_OR_RETURN(*frame_.outputs[index], value.Retained());
    return OkStatus();
  }
  ASSIGN_OR_RETURN(Tensor * target, AllocateOutput(index, value.tensor().dims()));
  if (target->size() > 0) std::memmove(target->raw(), value.tensor().raw(), target->bytes());
  target->OwnStrings();
  return OkStatus();
}

Result<std::vector<Datum>> RunContext::RunSubgraph(int index, ArrayRef<Datum> inputs) {
  if (index >= static_cast<int>(node().subgraphs.size())) return Invalid("a subgraph is missing");
  const Subgraph& subgraph = node().subgraphs[index];
  Result<std::vector<Datum>> results = frame_.host->RunSubgraph(*subgraph.graph, inputs);
  if (!results.ok()) return results.status().At(subgraph.name);
  return results;
}

}  // namespace openatc
