#include "opp/control/subgraph.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <unordered_map>

#include "opp/sequence/pieces.h"

namespace openatc {
namespace {

// The shapes of a graph's outputs for these inputs, as far as the rules tell without running it.
std::vector<Shape> OutputShapes(const Graph& graph, ArrayRef<Datum> inputs) {
  std::unordered_map<const Value*, Type> types;
  std::unordered_map<const Value*, const Tensor*> contents;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_tensor()) continue;
    types[graph.inputs()[i]] = Type::Of(inputs[i].tensor());
    if (inputs[i].tensor().raw() != nullptr) contents[graph.inputs()[i]] = &inputs[i].tensor();
  }
  const auto type_of = [&](const Value* value) {
    return &types.try_emplace(value, value->type).first->second;
  };
  for (const Node& node : graph.nodes()) {
    SmallVector<Operand, 6> operands = OperandsOf(node);
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) == nullptr || node.input(i)->constant() != nullptr) continue;
      operands[i] = {type_of(node.input(i)), contents[node.input(i)]};
    }
    InferContext context(node, operands);
    // A body that never runs may refuse its inputs. The stored types still hold.
    if (node.def == nullptr || !RunRules(*node.def, context).ok()) continue;
    for (int i = 0; i < node.num_outputs(); ++i) types[node.output(i)] = context.output(i);
  }
  std::vector<Shape> shapes;
  for (const Value* output : graph.outputs()) shapes.push_back(type_of(output)->shape);
  return shapes;
}

Status SetEmpty(RunContext& c, int index, const Shape& step, int64_t axis) {
  Shape shape = {0};
  if (step.has_rank()) {
    ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, step.rank() + 1));
    shape = WithAxis(step, along, 0);
  }
  const Shape& stored = c.output_type(index).shape;
  Dims dims;
  for (int i = 0; i < (stored.has_rank() ? stored.rank() : shape.rank()); ++i) {
    const Dim dim = stored[i].is_constant() ? stored[i] : shape[i];
    dims.push_back(dim.is_constant() ? dim.value() : 0);
  }
  return c.AllocateOutput(index, dims).status();
}

}  // namespace

Result<Type> EitherType(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.dtype != b.dtype || a.key_dtype != b.key_dtype) {
    return Invalid("it may be {} or {}", a, b).Fix("give it one element type, with a Cast");
  }
  Type type = a;
  type.is_optional = a.is_optional || b.is_optional;
  type.shape = Either(a.shape, b.shape);
  type.elements.reset();
  return type;
}

Result<const Graph*> CheckedSubgraph(const Node& node, int index, int num_inputs, int num_outputs) {
  if (index >= node.subgraphs.size()) return Invalid("subgraph {} is missing", index);
  const auto& [name, graph] = node.subgraphs[index];
  if (graph->inputs().size() != num_inputs || graph->outputs().size() != num_outputs) {
    return Invalid("{} has {} inputs and {} outputs, where the node needs {} and {}", name,
                   graph->inputs().size(), graph->outputs().size(), num_inputs, num_outputs)
        .Fix("make the subgraph's inputs and outputs match those of its node");
  }
  return graph.get();
}

Result<Type> CarriedType(const Type& initial, const Value& input, const Value& output) {
  ASSIGN_OR_RETURN(Type type, EitherType(input.type, output.type));
  RETURN_IF_ERROR(EitherType(type, initial).status());
  // A body may fill an optional that starts out empty.
  type.is_optional = output.type.is_optional;
  return type;
}

Result<Type> StackedType(const Value& step, int64_t axis, Dim count) {
  if (!step.type.is_tensor()) {
    return Invalid("the scan output \"{}\" is {}, not a tensor", step.name, step.type)
        .Fix("carry it from one iteration to the next instead");
  }
  if (!step.shape().has_rank()) return Type::OfTensor(step.dtype(), Shape::Unranked());
  ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, step.shape().rank() + 1));
  return Type::OfTensor(step.dtype(), WithAxis(step.shape(), along, count));
}

Status CheckSingle(std::string_view role, const Type& type, DType dtype) {
  if (type.is_tensor() && type.dtype == dtype && !ProvablyDiffer(type.shape.NumElements(), 1)) {
    return OkStatus();
  }
  return Invalid("the {} is {}, not one {}", role, type, dtype)
      .Fix("reduce it to one element, and cast it to that type");
}

Result<int64_t> SingleValue(std::string_view role, const Datum& datum) {
  const Tensor& tensor = datum.tensor();
  if (datum.is_tensor() && tensor.size() == 1 && kRealTypes.Has(tensor.dtype())) {
    return tensor.IntAt(0);
  }
  return Invalid("the {} is {}", role, datum.TypeText()).Fix("reduce it to one element");
}

std::vector<Datum> InputsFrom(const RunContext& c, int first) {
  std::vector<Datum> inputs;
  for (int i = first; i < c.num_inputs(); ++i) inputs.push_back(c.input_datum(i));
  return inputs;
}

Result<std::vector<Datum>> InputsForSteps(const RunContext& c) {
  std::vector<Datum> inputs = InputsFrom(c, 0);
  for (Datum& input : inputs) {
    if (!input.is_sequence()) continue;
    ASSIGN_OR_RETURN(input, input.Retained());
  }
  return inputs;
}

Status StepOutputs::Add(ArrayRef<Datum> body_outputs) {
  const ArrayRef<Datum> step = body_outputs.take_back(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (!step[i].is_tensor()) return Invalid("scan output {} is {}", i, step[i].TypeText());
    steps_[i].push_back(step[i]);
  }
  return OkStatus();
}

void StepOutputs::Reverse(int index) { std::reverse(steps_[index].begin(), steps_[index].end()); }

Status StepOutputs::Finish(RunContext& c, ArrayRef<Datum> body_inputs) const {
  const int count = static_cast<int>(steps_.size());
  std::vector<Shape> shapes;
  if (count > 0 && steps_[0].empty())
    shapes = OutputShapes(*c.node().subgraphs[0].graph, body_inputs);
  for (int i = 0; i < count; ++i) {
    const int index = c.num_outputs() - count + i;
    const Status status = steps_[i].empty()
                              ? SetEmpty(c, index, shapes[shapes.size() - count + i], axes_[i])
                              : JoinInto(c, index, steps_[i], axes_[i], Join::kAlongNewAxis);
    if (!status.ok()) return status.At(fmt::format("scan output {}", i));
  }
  return OkStatus();
}

}  // namespace openatc
