#include "parser/plugin/graph_ports.h"

#include <llvm/ADT/StringRef.h>

#include <map>

#include "base/quote.h"
#include "plugin/ge/convert.h"

namespace openatc {
namespace {

using ge::HandleAccess;

std::string NameOrNumber(const GeOperator& op, size_t number) {
  return op.name.empty() ? fmt::format("{}_{}", op.type, number) : op.name;
}

Result<Type> InputType(const GeOperator& data, const std::string& name) {
  const std::optional<ge::TensorDesc>& desc = data.input_type && data.inputs[0].desc
                                                  ? data.inputs[0].desc
                                              : data.outputs[0].desc ? data.outputs[0].desc
                                                                     : data.inputs[0].desc;
  if (!desc) return Invalid("it has no description").Fix("call update_input_desc_x on it");
  Type type = data.input_type.value_or(Type());
  if (!data.input_type || desc->GetDataType() != ToGeDesc(type).GetDataType()) {
    ASSIGN_OR_RETURN(type.dtype, FromGe(desc->GetDataType()));
  }
  Shape shape = FromGeDims(desc->GetShape().GetDims());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!shape[axis].is_unknown()) continue;
    const bool was_free = axis < type.shape.rank() && !type.shape[axis].is_constant();
    shape.Set(axis, was_free ? type.shape[axis] : Dim::Named(fmt::format("{}_{}", name, axis)));
  }
  type.shape = shape;
  return type;
}

// `meanings` has what each name of a dim has become so far.
bool Narrows(const Type& before, const Type& after, std::map<std::string_view, Dim>& meanings) {
  if (before.dtype != after.dtype) return false;
  if (!before.shape.has_rank()) return true;
  if (before.shape.rank() != after.shape.rank()) return false;
  for (int axis = 0; axis < before.shape.rank(); ++axis) {
    Dim expected = before.shape[axis];
    if (!expected.name().empty()) {
      expected = meanings.try_emplace(expected.name(), after.shape[axis]).first->second;
    }
    if (expected.ToString() != after.shape[axis].ToString()) return false;
  }
  return true;
}

Result<GeOutput> OutputNamed(GeGraph& graph, const std::string& alias) {
  const auto [name, suffix] = llvm::StringRef(alias).rsplit(':');
  int index = -1;
  const bool has_index = !suffix.getAsInteger(10, index) && index >= 0;
  std::vector<GeOutput> found;
  for (const auto& op : graph.ops) {
    if (has_index && op->name == name && index < op->outputs.size()) found.push_back({op, index});
  }
  if (found.size() == 1) return found[0];
  return Invalid("{} outputs of operators are called \"{}\"", found.size(), alias)
      .At("--out_nodes")
      .Fix("write operator:index or, for an ONNX model, give the option to aclgrphParseONNX");
}

}  // namespace

std::vector<const GeOperator*> DataOperators(GeGraph& graph) {
  graph.Refresh();
  std::vector<const GeOperator*> data;
  for (const auto& op : graph.ops) {
    // An edit in a subgraph that goes through this graph brings that one's operators along.
    const bool is_foreign = op->input_type && !llvm::is_contained(graph.inputs, op);
    if (op->type == "Data" && !op->outputs.empty() && !is_foreign) data.push_back(op.get());
  }
  llvm::stable_sort(data,
                    [&](auto* a, auto* b) { return graph.DataIndex(*a) < graph.DataIndex(*b); });
  return data;
}

Result<std::vector<ModelInput>> InputsOf(ArrayRef<const GeOperator*> data,
                                         const InputEditor& edit) {
  std::vector<ModelInput> inputs;
  for (const GeOperator* op : data) {
    const std::string name = NameOrNumber(*op, inputs.size());
    const Result<Type> type = InputType(*op, name);
    RETURN_IF_ERROR(type.status().At(fmt::format("operator {} (Data)", Quote(name))));
    inputs.push_back({name, *type});
  }
  if (edit) RETURN_IF_ERROR(edit(inputs));
  std::map<std::string_view, Dim> meanings;
  for (size_t i = 0; i < data.size(); ++i) {
    const std::optional<Type>& parsed = data[i]->input_type;
    if (!parsed || Narrows(*parsed, inputs[i].type, meanings)) continue;
    return Invalid("input {} was parsed as {}, and cannot become {}", Quote(inputs[i].name),
                   *parsed, inputs[i].type)
        .Fix("give the shape to the parser; later only free dims can change, each name one way");
  }
  return inputs;
}

std::vector<std::string> ResultAliases(const ge::Graph& graph) {
  GeGraph& impl = HandleAccess::Of(graph);
  impl.Refresh();
  std::vector<std::string> aliases;
  for (const GeOutput& result : ResultsOf(impl)) {
    aliases.push_back(
        result.op ? fmt::format("{}:{}", NameOrNumber(*result.op, aliases.size()), result.index)
                  : "");
  }
  return aliases;
}

Result<ge::Graph> WithOutputs(const ge::Graph& graph, const std::vector<std::string>& aliases) {
  if (aliases.empty()) return graph;
  ge::Graph copy;
  GeGraph& impl = HandleAccess::Of(copy) = HandleAccess::Of(graph);
  impl.Refresh();
  impl.outputs.clear();
  for (const std::string& alias : aliases) {
    ASSIGN_OR_RETURN(impl.outputs.emplace_back(), OutputNamed(impl, alias));
  }
  return copy;
}

}  // namespace openatc
