#include "parser/plugin/graph_to_ir.h"

#include <llvm/ADT/DenseMap.h>

#include <unordered_map>
#include <utility>

#include "base/quote.h"
#include "graph/ir/compile_budget.h"
#include "graph/ir/limits.h"
#include "parser/ge/lowering.h"
#include "parser/plugin/graph_ports.h"
#include "parser/plugin/ir_to_graph.h"
#include "plugin/ge/operator_node.h"
#include "plugin/ge/registration.h"
#include "plugin/guard.h"
#include "plugin/packages.h"

namespace openatc {
namespace {

using ge::HandleAccess;
using Values = std::vector<Value*>;

bool IsData(const GeOperator& op) { return op.type == "Data"; }

std::string Describe(const GeOperator& op) {
  return op.name.empty() ? op.type : fmt::format("operator {} ({})", Quote(op.name), op.type);
}

// What the results depend on, producers first.
Result<std::vector<const GeOperator*>> SortOperators(ArrayRef<GeOutput> results) {
  std::vector<const GeOperator*> order;
  llvm::DenseMap<const GeOperator*, bool> is_done;
  std::vector<std::pair<const GeOperator*, bool>> stack;  // and whether its producers are done
  for (const GeOutput& result : llvm::reverse(results)) {
    if (result.op) stack.emplace_back(result.op.get(), false);
  }
  while (!stack.empty()) {
    const auto [op, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) {
      is_done[op] = true;
      order.push_back(op);
    } else if (is_done.try_emplace(op, false).second) {
      stack.emplace_back(op, true);
      for (const auto& before : op->control_inputs) stack.emplace_back(before.get(), false);
      for (const GePort& port : llvm::reverse(op->inputs)) {
        if (port.source.op) stack.emplace_back(port.source.op.get(), false);
      }
    } else if (!is_done[op]) {
      return Invalid("it depends on its own result").At(Describe(*op)).Fix("break the cycle");
    }
  }
  return order;
}

using Namer = FunctionRef<std::string(const GeOperator& op, size_t number, size_t count)>;

Result<Values> AddOperators(const NodePlace& place, GeGraph& graph, Namer name_of,
                            FunctionRef<Value*(const GeOperator& data)> value_of) {
  if (!graph.mistake.empty()) return Invalid("{}", graph.mistake).Fix("correct the graph's code");
  graph.Refresh();
  const std::vector<GeOutput> results = ResultsOf(graph);
  std::vector<GeOutput> roots = results;
  for (const auto& op : graph.ops) {
    // The compiler's own checks have no outputs, and have to outlast a custom pass.
    if (op->is_ir_op && op->outputs.empty()) roots.push_back({op, 0});
  }
  ASSIGN_OR_RETURN(const std::vector<const GeOperator*> order, SortOperators(roots));
  // A subgraph's builder may be called from many places.
  RETURN_IF_ERROR(CompileBudget::Keep(order.size() * (sizeof(Node) + sizeof(Value))));
  const size_t count = llvm::count_if(order, [](const GeOperator* op) { return !IsData(*op); });
  std::unordered_map<const GeOperator*, Values> made;
  const auto find = [&](const GeOutput& output) -> Value* {
    if (!output.op) return nullptr;
    const Values& values = made[output.op.get()];
    return output.index < values.size() ? values[output.index] : nullptr;
  };
  size_t number = 0;
  for (const GeOperator* op : order) {
    if (IsData(*op)) {
      made[op] = {value_of(*op)};
      continue;
    }
    Values inputs;
    for (const GePort& port : op->inputs) inputs.push_back(find(port.source));
    const std::string& origin = op->origin.empty() ? place.origin : op->origin;
    Result<Values> outputs =
        AddGeOperator({place.resolver, place.graph, name_of(*op, number++, count),
                       origin.empty() ? op->type : origin, place.depth},
                      *op, inputs);
    if (!outputs.ok()) return outputs.status().At(Describe(*op));
    made[op] = *std::move(outputs);
  }
  Values outputs;
  for (const GeOutput& result : results) outputs.push_back(find(result));
  if (!outputs.empty() && !llvm::is_contained(outputs, nullptr)) return outputs;
  return Invalid("the graph has no outputs, or one that is not computed")
      .Fix(
          "call SetOutputs, connect each input of the NetOutput, and give each Data a valid index");
}

std::string OwnName(const GeOperator& op, size_t number, size_t /*count*/) {
  return op.name.empty() ? fmt::format("{}_{}", op.type, number) : op.name;
}

Result<ge::Graph> BuildSubgraph(const GeOperator& op, const std::string& name, int depth) {
  if (depth >= kMaxNesting) return NestedTooDeeply();
  const auto builders = op.subgraphs.find(name);
  if (builders == op.subgraphs.end() || builders->second.empty() || !builders->second[0]) {
    return Invalid("its subgraph {} is not set", name)
        .Fix("set a subgraph builder or, in a parser plugin, register a ParseOpToGraphFn");
  }
  ge::Graph graph;
  RETURN_IF_ERROR(CallPlugin({"the subgraph builder", op.type, ""}, [&] {
    graph = builders->second[0]();
    return ge::GRAPH_SUCCESS;
  }));
  return graph;
}

// Adds a subgraph's operators. Unless it says otherwise, its Data k is input `first_input` + k of
// its node, and its result j is output j.
Result<Values> AddSubgraph(const NodePlace& place, const GeOperator& op, const std::string& name,
                           ArrayRef<Value*> inputs, int first_input) {
  ASSIGN_OR_RETURN(const ge::Graph handle, BuildSubgraph(op, name, place.depth));
  GeGraph& graph = HandleAccess::Of(handle);
  const Result<Values> results =
      AddOperators({place.resolver, place.graph, place.name, place.origin, place.depth + 1}, graph,
                   OwnName, [&](const GeOperator& data) {
                     const int64_t index = graph.DataIndex(data);
                     const auto mapped = graph.parent_inputs.find(index);
                     const size_t parent = mapped != graph.parent_inputs.end()
                                               ? mapped->second
                                               : static_cast<size_t>(index) + first_input;
                     return parent < inputs.size() ? inputs[parent] : nullptr;
                   });
  if (!results.ok()) return results.status().At(name);
  Values outputs(std::max(op.outputs.size(), results->size()));
  for (size_t i = 0; i < results->size(); ++i) {
    const size_t parent = i < graph.parent_outputs.size() ? graph.parent_outputs[i] : i;
    if (parent < outputs.size()) outputs[parent] = (*results)[i];
  }
  if (!llvm::is_contained(outputs, nullptr)) return outputs;
  return Invalid("its subgraph {} does not give each of its {} outputs", name, outputs.size())
      .Fix("give the subgraph as many results as the operator has outputs");
}

Result<Values> AddIf(const NodePlace& place, const GeOperator& op, ArrayRef<Value*> inputs) {
  Builder builder(place.graph);
  builder.SetPlace(place.name, place.origin);
  Values operands = {builder.Cast(inputs[0], DType::kBool)};
  llvm::append_range(operands, inputs);
  std::vector<Subgraph> branches;
  for (const char* name : {"then_branch", "else_branch"}) {
    Graph& branch = *branches.emplace_back(name, std::make_unique<Graph>()).graph;
    branch.name = name;
    Values captures;
    for (const Value* input : inputs) {
      // Rules inside may need a constant's contents.
      Value* captured = branch.AddInput(input->name, input->type);
      captures.push_back(input->constant() ? branch.AddConstant(*input->constant()) : captured);
    }
    ASSIGN_OR_RETURN(const Values results,
                     AddSubgraph({place.resolver, branch, place.name, place.origin, place.depth},
                                 op, name, captures,
                                 /*first_input=*/1));
    for (Value* result : results) branch.AddOutput(result->name, result);
  }
  const int num_outputs = static_cast<int>(branches[0].graph->outputs().size());
  Values outputs = builder.MultiOp("If", operands, num_outputs, {}, std::move(branches));
  RETURN_IF_ERROR(builder.status());
  return outputs;
}

// A node of either set. Only our own operators can run subgraphs.
Result<Values> AddNode(const NodePlace& place, const GeOperator& op, ArrayRef<Value*> inputs,
                       Attributes attrs) {
  std::vector<Subgraph> subgraphs;
  for (const PortDef& port : op.prototype.graphs) {
    if (!op.is_ir_op) break;
    ASSIGN_OR_RETURN(const ge::Graph subgraph, BuildSubgraph(op, port.name, place.depth));
    ASSIGN_OR_RETURN(subgraphs.emplace_back(port.name).graph,
                     ConvertGeGraph(subgraph, nullptr, place.resolver));
  }
  Builder builder(place.graph);
  builder.SetPlace(place.name, place.origin);
  const bool is_built_in = op.is_ir_op && !DeclaresOutputs(attrs);
  ASSIGN_OR_RETURN(
      const OpDef* def,
      place.resolver.Resolve(is_built_in ? OpSet::kBuiltin : OpSet::kCustom,
                             op.type.substr(is_built_in ? kIrTypePrefix.size() : 0), attrs));
  Values outputs = builder.Apply(*def, inputs, static_cast<int>(op.outputs.size()),
                                 std::move(attrs), std::move(subgraphs));
  RETURN_IF_ERROR(builder.status());
  return outputs;
}

Result<Values> Lower(const NodePlace& place, const GeOperator& op, ArrayRef<Value*> inputs,
                     Attributes attrs) {
  if (op.type == "If") return AddIf(place, op, inputs);
  if (op.type == "PartitionedCall") return AddSubgraph(place, op, "f", inputs, /*first_input=*/0);
  const LoweringRule rule = FindLowering(op.type);
  if (rule == nullptr) {
    return Invalid("a {} cannot stand for a node", op.type).Fix("map the node to another operator");
  }
  Lowering c(place.graph);
  c.SetPlace(place.name, place.origin);
  c.attrs = std::move(attrs);
  c.inputs = inputs;
  c.num_outputs = static_cast<int>(op.outputs.size());
  for (const int port : SlotOrder(op, PortSide::kInput)) {
    c.formats.push_back(op.Describe(PortSide::kInput, port).GetFormat());
  }
  Values outputs = {rule(c)};
  RETURN_IF_ERROR(c.status());
  llvm::append_range(outputs, c.more_outputs);
  return outputs;
}

// Operators may share a name, so a class or a lowering serves only the prototype that it is for.
bool IsBuiltInGeOperator(const GeOperator& op) {
  const auto creator = BuiltInGeCreators().find(op.type);
  if (creator == BuiltInGeCreators().end()) return false;
  return HandleAccess::Of(creator->second(""))->prototype.Signature() == op.prototype.Signature();
}

Status NoKernel(const GeOperator& op) {
  if (op.prototype.outputs.empty()) {
    return Invalid("it has no ports").Fix("make it as a ge::op class, or with OperatorFactory");
  }
  return Error(Code::kNotFound, "no library implements the prototype {}\n{}",
               op.prototype.Signature(), DescribePackageSearch())
      .Fix(
          "its kernel is missing: in a package on ASCEND_CUSTOM_OPP_PATH, put its "
          "REG_AUTO_MAPPING_OP under op_graph/lib/<os>/<arch>/, or its REGISTER_CPU_KERNEL under "
          "op_impl/cpu/aicpu_kernel/impl/");
}

}  // namespace

bool HasClass(const Resolver& resolver, const GeOperator& op) {
  const OpDef* def = resolver.Find(op.type);
  return def != nullptr && def->Signature() == op.prototype.Signature();
}

Result<Values> AddGeOperator(const NodePlace& place, const GeOperator& op,
                             ArrayRef<Value*> inputs) {
  if (!op.mistake.empty()) return Invalid("{}", op.mistake).Fix("correct the code that builds it");
  const bool is_node = op.is_ir_op || HasClass(place.resolver, op);
  if (!is_node && !IsBuiltInGeOperator(op)) return NoKernel(op);
  // A package may have its own operator of that name.
  if (!is_node) RETURN_IF_ERROR(CheckNoneSkippedAbove("").At(op.type));

  Values slots;
  for (const int port : SlotOrder(op, PortSide::kInput)) {
    const GePort& input = op.inputs[port];
    slots.push_back(port < inputs.size() ? inputs[port] : nullptr);
    if (slots.back() || op.prototype.inputs[input.declaration].arity == Arity::kOptional) continue;
    return Invalid("the input {} of {} is not connected", input.name, op.type)
        .Fix("connect it, or declare the port with OPTIONAL_INPUT");
  }
  ASSIGN_OR_RETURN(Attributes attrs, EncodeAttributes(op));
  ASSIGN_OR_RETURN(Values results, is_node ? AddNode(place, op, slots, std::move(attrs))
                                           : Lower(place, op, slots, std::move(attrs)));
  Values outputs = results;
  const std::vector<int> order = SlotOrder(op, PortSide::kOutput);
  for (size_t slot = 0; slot < order.size(); ++slot) outputs[order[slot]] = results[slot];
  return outputs;
}

Result<Values> InlineGeGraph(const NodePlace& place, const ge::Graph& graph,
                             ArrayRef<Value*> inputs) {
  GeGraph& impl = HandleAccess::Of(graph);
  const auto name_of = [&](const GeOperator&, size_t number, size_t count) {
    return count == 1 ? place.name : fmt::format("PartitionedCall_{}_{}", place.name, number);
  };
  return AddOperators(place, impl, name_of, [&](const GeOperator& data) {
    const size_t index = impl.DataIndex(data);
    return index < inputs.size() ? inputs[index] : nullptr;
  });
}

Result<std::unique_ptr<Graph>> ConvertGeGraph(const ge::Graph& graph,
                                              const InputEditor& edit_inputs,
                                              const Resolver& resolver) {
  GeGraph& impl = HandleAccess::Of(graph);
  const std::vector<const GeOperator*> data = DataOperators(impl);
  ASSIGN_OR_RETURN(const std::vector<ModelInput> declared, InputsOf(data, edit_inputs));
  auto converted = std::make_unique<Graph>();
  converted->name = impl.name;
  llvm::DenseMap<const GeOperator*, Value*> inputs;
  for (size_t i = 0; i < data.size(); ++i) {
    inputs[data[i]] = converted->AddInput(declared[i].name, declared[i].type);
  }
  ASSIGN_OR_RETURN(const Values outputs,
                   AddOperators({resolver, *converted}, impl, OwnName,
                                [&](const GeOperator& op) { return inputs.lookup(&op); }));
  const std::vector<std::string> aliases = ResultAliases(graph);
  const bool has_names = impl.net_output && impl.outputs.empty();
  for (size_t i = 0; i < outputs.size(); ++i) {
    converted->AddOutput(has_names ? impl.net_output->inputs[i].name : aliases[i], outputs[i]);
  }
  return converted;
}

}  // namespace openatc
