// Finds the first node whose result differs from the tensor of that name in a reference.
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/log.h"
#include "base/quote.h"
#include "runtime/model_loader.h"
#include "tools/omtool/agreement.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/dump_folder.h"
#include "tools/omtool/expected.h"
#include "tools/omtool/inputs.h"

namespace openatc::omtool {
namespace {

// Gives an undefined tensor for a name that it lacks.
using Reference = std::function<Result<TracedTensor>(const std::string& name, DType expected)>;

Result<Reference> FromDump(const std::string& path, const LoadedModel& model,
                           std::vector<Datum>& inputs) {
  ASSIGN_OR_RETURN(DumpFolder folder, DumpFolder::Open(path));
  RETURN_IF_ERROR(folder.FillInputs(model.graph(), inputs));
  return Reference([folder = std::move(folder)](const std::string& name, DType expected) {
    return folder.Find(name, expected);
  });
}

Result<Reference> FromModel(const Request& request, const LoadedModel& model,
                            std::vector<Datum>& inputs) {
  ASSIGN_OR_RETURN(const auto other, LoadModel(request.reference, request.read));
  RETURN_IF_ERROR(GenerateMissingInputs(model.program(), inputs));
  std::vector<Datum> other_inputs(other->graph().inputs().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Result<int> index = other->InputIndex(model.graph().inputs()[i]->name);
    RETURN_IF_ERROR(index.status().At(request.reference));
    other_inputs[*index] = inputs[i];
  }
  std::map<std::string, TracedTensor> tensors;
  const auto keep = [&](const TracedTensor& traced) -> Status {
    if (tensors.contains(traced.name)) return OkStatus();
    ASSIGN_OR_RETURN(Tensor copy, traced.tensor.Clone());
    tensors[traced.name] = {traced.name, std::move(copy), traced.step};
    return OkStatus();
  };
  RETURN_IF_ERROR(RunTraced(*other, other_inputs, {keep}).status().At(request.reference));
  return Reference([tensors = std::move(tensors)](const std::string& name, DType /*expected*/) {
    const auto found = tensors.find(name);
    return found != tensors.end() ? found->second : TracedTensor();
  });
}

Result<Reference> FromFiles(const Request& request, const LoadedModel& model,
                            std::vector<Datum>& inputs, std::set<std::string>& names) {
  ASSIGN_OR_RETURN(auto tensors, ReadExpected(model.program(), request.expected, inputs));
  for (const auto& [name, tensor] : tensors) names.insert(name);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *model.graph().inputs()[i];
    if (!inputs[i].is_none() || input.type.is_optional) continue;
    return Invalid("it has no file, and the expected values come from {}",
                   NameList(request.expected))
        .At("input " + Quote(input.name))
        .Fix(
            "also give the inputs that led to those values, as in: omtool diff net.om x.npy "
            "--expect=y.npy");
  }
  return Reference([tensors = std::move(tensors)](const std::string& name, DType /*expected*/) {
    const auto found = tensors.find(name);
    return found != tensors.end() ? TracedTensor{name, found->second} : TracedTensor();
  });
}

struct Finding {
  std::string name;
  const Value* value;
  Agreement agreement;
};

bool IsEarlierForm(const TracedTensor& traced, const Graph& graph) {
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    if (graph.output_name(i) == traced.name) return graph.outputs()[i] != traced.value;
  }
  return false;
}

void SortByNode(const Graph& graph, std::vector<Finding>& findings) {
  llvm::DenseMap<const Node*, int> positions;
  int position = 0;
  for (const Node& node : graph.nodes()) positions[&node] = ++position;
  std::stable_sort(findings.begin(), findings.end(), [&](const Finding& a, const Finding& b) {
    return positions.lookup(a.value->producer()) < positions.lookup(b.value->producer());
  });
}

// The nodes between `node` and the nearest values that were compared, the nearest first.
std::vector<const Node*> UncheckedBefore(const Node& node, const std::vector<Finding>& findings) {
  llvm::DenseSet<const Value*> compared;
  for (const Finding& finding : findings) compared.insert(finding.value);
  llvm::SetVector<const Node*> nodes;
  nodes.insert(&node);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* value : nodes[i]->inputs()) {
      if (value == nullptr || value->producer() == nullptr || compared.contains(value)) continue;
      nodes.insert(value->producer());
    }
  }
  return {nodes.begin() + 1, nodes.end()};
}

// Their source nodes, but for those of `last`.
std::vector<std::string> SourcesOf(ArrayRef<const Node*> nodes, const Node& last) {
  std::set<std::string> seen = {"", last.name};
  seen.insert(last.fused_from.begin(), last.fused_from.end());
  std::vector<std::string> names;
  for (const Node* node : nodes) {
    if (seen.insert(node->name).second) names.push_back(node->name);
    for (const std::string& name : node->fused_from) {
      if (seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

// With only the outputs to compare, these may be the whole model.
std::string ShortList(ArrayRef<std::string> names) {
  constexpr size_t kMaxNames = 10;
  if (names.size() <= kMaxNames) return NameList(names);
  return fmt::format("{} and {} more", NameList(names.take_front(kMaxNames)),
                     names.size() - kMaxNames);
}

Status Blame(const Request& request, const Finding& first, const std::vector<Finding>& findings) {
  std::string cause = fmt::format("{} is the first tensor to diverge: {}", Quote(first.name),
                                  first.agreement.mismatch);
  const Node* node = first.value->producer();
  if (node == nullptr) {
    return Invalid("{}", cause)
        .Fix("it is an input or a constant; compile with --optimize=false to keep its nodes");
  }
  const std::vector<const Node*> earlier = UncheckedBefore(*node, findings);
  const std::vector<std::string> unchecked = SourcesOf(earlier, *node);
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> custom;
  for (const Node* one : earlier) {
    if (one->set() == OpSet::kCustom) custom.insert(one->op());
  }
  if (!node->fused_from.empty()) cause += "\n    fused into it: " + NameList(node->fused_from);
  if (!unchecked.empty())
    cause += "\n    before it, with no tensor to compare: " + ShortList(unchecked);
  if (!custom.empty())
    cause += "\n    custom operators before it: " + ShortList(custom.getArrayRef());
  std::string_view remedy = "to tell these nodes apart, compile with --optimize=false";
  if (!request.expected.empty() && !earlier.empty()) {
    remedy = "to narrow it down, add an earlier tensor with --expect=NAME=FILE";
  } else if (node->fused_from.empty() && unchecked.empty()) {
    remedy = "check this node's operator, attributes and weights";
  }
  return Invalid("{}", cause)
      .At(node->Describe())
      .Fix(fmt::format("{}; if this is only rounding, raise --rtol", remedy));
}

void PrintTable(const std::vector<Finding>& findings) {
  fmt::print("{:>9}  {:<8} tensor\n", "error", "");
  for (const Finding& finding : findings) {
    const Node* node = finding.value->producer();
    fmt::print("{:>9.2e}  {:<8} {}{}\n", finding.agreement.error,
               finding.agreement.mismatch.empty() ? "agrees" : "DIVERGES", Quote(finding.name),
               node != nullptr ? " of " + node->Describe() : "");
  }
}

void PrintJson(const std::vector<Finding>& findings) {
  nlohmann::json list = nlohmann::json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"name", finding.name}, {"mismatch", finding.agreement.mismatch}});
  }
  fmt::print("{}\n", list.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
}

// `unseen` are the tensors that the user gave a file for, and that the run did not show.
Status Report(const Request& request, const Graph& graph, const std::vector<Finding>& findings,
              const std::set<std::string>& unseen) {
  if (request.json) PrintJson(findings);
  if (findings.empty() && request.expected.empty()) {
    return Invalid("none of its tensors has a name that {} has", request.reference)
        .Fix("make both from the same source model");
  }
  bool has_output = false;
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    const auto is_of_output = [&](const Finding& one) { return one.value == graph.outputs()[i]; };
    const bool is_compared = llvm::any_of(findings, is_of_output);
    has_output |= is_compared;
    if (!is_compared)
      Warn(fmt::format("the output {} was not compared", Quote(graph.output_name(i))));
  }
  if (request.all && !request.json) PrintTable(findings);
  const auto diverges = [](const Finding& one) { return !one.agreement.mismatch.empty(); };
  const auto first = llvm::find_if(findings, diverges);
  if (first != findings.end()) {
    const auto count = llvm::count_if(findings, diverges);
    if (!request.json) fmt::print("{} of {} tensors diverge\n", count, findings.size());
    return Blame(request, *first, findings);
  }
  if (!unseen.empty() || findings.empty()) {
    return Invalid("the run gave no tensor to compare with {}",
                   unseen.empty() ? NameList(request.expected) : Quote(*unseen.begin()))
        .Fix("omtool run --dump shows the tensors that can be compared");
  }
  if (!has_output && request.expected.empty()) {
    return Invalid("{} tensors agree, but no output is among them", findings.size())
        .Fix("make both from the same source model, with the same --out_nodes");
  }
  if (request.json) return OkStatus();
  const auto worst = std::max_element(
      findings.begin(), findings.end(),
      [](const Finding& a, const Finding& b) { return a.agreement.error < b.agreement.error; });
  fmt::print("all {} tensors agree; the largest error is {:.2g}, in {}\n", findings.size(),
             worst->agreement.error, Quote(worst->name));
  return OkStatus();
}

}  // namespace

Status Diff(const Request& request) {
  ASSIGN_OR_RETURN(const auto model, LoadModel(request.model, request.read));
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, ReadInputs(*model, request.inputs));
  std::error_code ignored;
  std::set<std::string> unseen;
  ASSIGN_OR_RETURN(const Reference reference,
                   !request.expected.empty() ? FromFiles(request, *model, inputs, unseen)
                   : std::filesystem::is_directory(request.reference, ignored)
                       ? FromDump(request.reference, *model, inputs)
                       : FromModel(request, *model, inputs));
  std::vector<Finding> findings;
  std::set<std::pair<const Value*, std::string>> compared;
  const auto compare = [&](const TracedTensor& found) -> Status {
    if (!compared.emplace(found.value, found.name).second) return OkStatus();
    // An output's name may also be that of an earlier form of it, such as before a cast.
    if (!request.expected.empty() && IsEarlierForm(found, model->graph())) return OkStatus();
    ASSIGN_OR_RETURN(const TracedTensor expected, reference(found.name, found.tensor.dtype()));
    if (!expected.tensor.defined()) return OkStatus();
    unseen.erase(found.name);
    findings.push_back(
        {found.name, found.value, Agreement::Of(found, expected, request.rtol, request.atol)});
    return OkStatus();
  };
  const Status run = RunTraced(*model, inputs, {compare}).status().At(request.model);
  if (!run.ok()) {
    // A wrong value may be what made a later node fail.
    const auto agrees = [](const Finding& one) { return one.agreement.mismatch.empty(); };
    if (llvm::all_of(findings, agrees)) return run;
    Warn(fmt::format("the run ended early: {}: {}", run.place(), run.cause()));
  }
  SortByNode(model->graph(), findings);
  return Report(request, model->graph(), findings, unseen).At(request.model);
}

}  // namespace openatc::omtool
