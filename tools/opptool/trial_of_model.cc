// Nodes cut out of a model, with the values that reach them.
#include <memory>
#include <utility>

#include "base/quote.h"
#include "base/suggest.h"
#include "register/definition/infer.h"
#include "runtime/loaded_model.h"
#include "tools/omtool/inputs.h"
#include "tools/opptool/trial.h"

namespace openatc::opptool {
namespace {

// By their place in the graph, which is the same in each import.
Result<std::vector<size_t>> ChooseNodes(const Graph& graph, const std::string& name,
                                        const std::function<bool(const Node&)>& accept) {
  std::vector<size_t> chosen;
  std::vector<std::string> names;
  bool is_known = name.empty();
  for (const auto& entry : llvm::enumerate(graph.nodes())) {
    const Node& node = entry.value();
    if (node.set() != OpSet::kCustom) continue;
    names.push_back(node.name);
    if (!name.empty() && node.name != name && node.op() != name) continue;
    is_known = true;
    if (accept(node)) chosen.push_back(entry.index());
  }
  if (names.empty())
    return Invalid("its main graph has no custom operator").Fix("name another model");
  if (is_known) return chosen;
  return Invalid("it has no custom node {}", Quote(name)).Fix(Suggest(name, names, "custom nodes"));
}

const Node& NodeAt(const Graph& graph, size_t index) {
  return *std::next(graph.nodes().begin(), static_cast<ptrdiff_t>(index));
}

bool IsComputed(const Value* value) { return value != nullptr && value->constant() == nullptr; }

// Runs only what leads up to the nodes, and gives their computed inputs in order.
Result<std::vector<Datum>> ComputeInputs(const Arguments& arguments, const CompileOptions& options,
                                         ArrayRef<size_t> chosen) {
  ASSIGN_OR_RETURN(Program program, ImportProgram(options));
  Graph& graph = *program.graph;
  const size_t num_replaced = graph.outputs().size();
  Value* nothing = graph.AddConstant(Tensor::OfInts({}));
  for (int i = 0; i < num_replaced; ++i) graph.SetOutput(i, nothing);
  for (const size_t index : chosen) {
    for (Value* input : NodeAt(graph, index).inputs()) {
      if (IsComputed(input)) graph.AddOutput(input->name, input);
    }
  }
  for (Node& node : llvm::make_early_inc_range(llvm::reverse(graph.nodes()))) {
    if (llvm::all_of(node.outputs(), [](Value* value) { return value->IsUnused(); }))
      graph.Erase(&node);
  }
  RETURN_IF_ERROR(RunPipeline(program, {}));
  ASSIGN_OR_RETURN(const auto model, LoadedModel::Create(std::move(program), /*threads=*/0));
  ASSIGN_OR_RETURN(const auto files, omtool::InputFiles::Of(arguments.words, arguments));
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, omtool::ReadInputs(*model, files));
  RETURN_IF_ERROR(omtool::GenerateMissingInputs(model->program(), inputs));
  ASSIGN_OR_RETURN(const std::vector<Datum> outputs, model->Run(inputs));
  return ArrayRef(outputs).drop_front(num_replaced).vec();
}

Result<Program> CutOut(const Resolver& resolver, const Node& source,
                       const std::vector<Tensor>& operands) {
  Program program{.graph = std::make_unique<Graph>()};
  Graph& graph = *program.graph;
  std::vector<Value*> inputs(operands.size());
  for (int i = 0; i < source.num_inputs(); ++i) {
    if (source.input(i) == nullptr) continue;
    inputs[i] = IsComputed(source.input(i))
                    ? graph.AddInput(std::to_string(i), Type::Of(operands[i]))
                    : graph.AddConstant(operands[i]);
  }
  Node& node = *graph.AddNode(source.set(), source.op(), inputs, source.num_outputs());
  node.name = source.name;
  node.origin = source.origin;
  node.attrs = source.attrs;
  RETURN_IF_ERROR(resolver.Bind(graph));
  RETURN_IF_ERROR(InferNode(node));
  for (int i = 0; i < node.num_outputs(); ++i)
    graph.AddOutput(source.output(i)->name, node.output(i));
  return program;
}

}  // namespace

Result<std::vector<Trial>> TrialsOfModel(const Arguments& arguments, const CompileOptions& options,
                                         const std::function<bool(const Node&)>& accept) {
  RETURN_IF_ERROR(arguments.Refuse({"attr", "num_outputs", "seed"}, "with a model"));
  ASSIGN_OR_RETURN(Program program, ImportProgram(options));
  const std::shared_ptr<const Graph> graph = std::move(program.graph);
  const Result<std::vector<size_t>> chosen = ChooseNodes(*graph, arguments.Get("node"), accept);
  RETURN_IF_ERROR(chosen.status().At(options.model));
  std::vector<Trial> trials;
  if (chosen->empty()) return trials;
  ASSIGN_OR_RETURN(const std::vector<Datum> computed, ComputeInputs(arguments, options, *chosen));
  auto next = computed.begin();
  for (const size_t index : *chosen) {
    const Node& node = NodeAt(*graph, index);
    Trial trial{.name = fmt::format("node {}: {}", Quote(node.name), node.op()),
                .attrs = VisibleAttributes(node)};
    for (const Value* input : node.inputs()) {
      if (IsComputed(input)) {
        trial.operands.push_back(trial.inputs.emplace_back((next++)->tensor()));
      } else {
        trial.operands.push_back(input == nullptr ? Tensor() : *input->constant());
      }
    }
    trial.make_program = [graph, index, operands = trial.operands](const Resolver& resolver) {
      return CutOut(resolver, NodeAt(*graph, index), operands);
    };
    trials.push_back(std::move(trial));
  }
  return trials;
}

}  // namespace openatc::opptool
