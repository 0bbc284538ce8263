// Finds the first node whose result differs from the tensor of that name in a reference.
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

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

struct Finding {
  std::string name;
  const Value* value;
  Agreement agreement;
};

void SortByNode(const Graph& graph, std::vector<Finding>& findings) {
  llvm::DenseMap<const Node*, int> positions;
  int position = 0;
  for (const Node& node : graph.nodes()) positions[&node] = ++position;
  std::stable_sort(findings.begin(), findings.end(), [&](const Finding& a, const Finding& b) {
    return positions.lookup(a.value->producer()) < positions.lookup(b.value->producer());
  });
}

// The source nodes between `node` and the nearest values that were compared.
std::vector<std::string> UncheckedBefore(const Node& node, const std::vector<Finding>& findings) {
  llvm::DenseSet<const Value*> seen;
  for (const Finding& finding : findings) seen.insert(finding.value);
  std::set<std::string> names;
  std::vector<Value*> open = node.inputs().vec();
  while (!open.empty()) {
    const Value* value = open.back();
    open.pop_back();
    if (value == nullptr || value->producer() == nullptr || !seen.insert(value).second) continue;
    const Node& earlier = *value->producer();
    names.insert(earlier.name);
    names.insert(earlier.fused_from.begin(), earlier.fused_from.end());
    llvm::append_range(open, earlier.inputs());
  }
  for (const std::string& name : {node.name, std::string()}) names.erase(name);
  for (const std::string& name : node.fused_from) names.erase(name);
  return {names.begin(), names.end()};
}

Status Blame(const Finding& first, const std::vector<Finding>& findings) {
  std::string cause = fmt::format("{} is the first tensor to diverge: {}", Quote(first.name),
                                  first.agreement.mismatch);
  const Node* node = first.value->producer();
  if (node == nullptr) {
    return Invalid("{}", cause)
        .Fix("it is an input or a constant; compile with --optimize=false to keep its nodes");
  }
  const std::vector<std::string> unchecked = UncheckedBefore(*node, findings);
  if (!node->fused_from.empty()) cause += "\n    fused into it: " + NameList(node->fused_from);
  if (!unchecked.empty())
    cause += "\n    before it, with no tensor to compare: " + NameList(unchecked);
  const bool is_alone = node->fused_from.empty() && unchecked.empty();
  return Invalid("{}", cause)
      .At(node->Describe())
      .Fix(fmt::format("{}; if this is only rounding, raise --rtol",
                       is_alone ? "check this node's operator, attributes and weights"
                                : "to tell these nodes apart, compile with --optimize=false"));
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

Status Report(const Request& request, const Graph& graph, const std::vector<Finding>& findings) {
  if (request.json) PrintJson(findings);
  if (findings.empty()) {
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
    return Blame(*first, findings);
  }
  if (!has_output) {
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
  ASSIGN_OR_RETURN(const Reference reference,
                   std::filesystem::is_directory(request.reference, ignored)
                       ? FromDump(request.reference, *model, inputs)
                       : FromModel(request, *model, inputs));
  std::vector<Finding> findings;
  std::set<std::pair<const Value*, std::string>> compared;
  const auto compare = [&](const TracedTensor& found) -> Status {
    if (!compared.emplace(found.value, found.name).second) return OkStatus();
    ASSIGN_OR_RETURN(const TracedTensor expected, reference(found.name, found.tensor.dtype()));
    if (!expected.tensor.defined()) return OkStatus();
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
  return Report(request, model->graph(), findings).At(request.model);
}

}  // namespace openatc::omtool
