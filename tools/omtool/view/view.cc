// Describes a model as JSON, inside the page that draws it (page.html, page.css and page.js).
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "base/cancellation.h"
#include "base/command_files.h"
#include "base/file.h"
#include "base/log.h"
#include "base/quote.h"
#include "runtime/model_loader.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/inputs.h"
#include "tools/omtool/node_numbers.h"
#include "tools/omtool/run_plan.h"
#include "tools/omtool/view/picture.h"

namespace openatc::omtool {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kPage =
#include "tools/omtool/page.inc"
    ;
constexpr std::string_view kDataMark = "MODEL_JSON";

constexpr size_t kMaxListedItems = 16;

template <typename Items, typename Format>
std::string ListText(const Items& items, size_t size, Format format) {
  std::string text;
  for (size_t i = 0; i < std::min(size, kMaxListedItems); ++i)
    text += (i > 0 ? ", " : "") + format(items, i);
  return fmt::format("[{}{}]", text, size > kMaxListedItems ? ", ..." : "");
}

template <typename T>
std::string ListText(ArrayRef<T> items) {
  return ListText(items, items.size(),
                  [](ArrayRef<T> all, size_t i) { return fmt::format("{}", all[i]); });
}

std::string ElementsText(const Tensor& tensor) {
  if (!kRealTypes.Has(tensor.dtype()) || tensor.size() > kMaxListedItems) return "";
  return ListText(tensor, tensor.size(), [](const Tensor& all, size_t i) {
    return fmt::format("{:.7g}", all.DoubleAt(static_cast<int64_t>(i)));
  });
}

std::string AttributeText(const Attribute& value) {
  constexpr size_t kMaxText = 200;
  switch (value.kind()) {
    case AttrKind::kInt:
      return std::to_string(value.Int());
    case AttrKind::kFloat:
      return fmt::format("{}", value.Float());
    case AttrKind::kString:
      return value.String().size() > kMaxText ? fmt::format("{} bytes", value.String().size())
                                              : Quote(value.String());
    case AttrKind::kTensor:
      return value.AsTensor().TypeText() + " " + ElementsText(value.AsTensor());
    case AttrKind::kListInt:
      return ListText(value.Ints());
    case AttrKind::kListFloat:
      return ListText(value.Floats());
    case AttrKind::kListString:
      return ListText(value.Strings());
    case AttrKind::kListTensor:
      break;
  }
  return fmt::format("{} tensors", value.Tensors().size());
}

// Milliseconds by node, from the trace of omtool profile.
Result<llvm::DenseMap<const Node*, double>> ReadProfile(const std::string& path,
                                                        const Graph& graph) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const std::vector<const Node*> nodes = NumberNodes(graph);
  llvm::DenseMap<const Node*, double> times;
  const auto refuse = [&](std::string_view cause) {
    return Invalid("{}", cause)
        .At(path)
        .Fix("make it with omtool profile --trace=FILE, from this compile of the model");
  };
  try {
    const Json trace = Json::parse(text);
    for (const Json& event : trace.at("traceEvents")) {
      const Json& details = event.at("args");
      const size_t number = details.at("node");
      if (number >= nodes.size() || trace.at("nodes") != nodes.size() ||
          details.at("op") != nodes[number]->op()) {
        return refuse("it is the profile of another model");
      }
      times[nodes[number]] = details.at("median_ms");
    }
  } catch (const Json::exception& exception) {
    return refuse(fmt::format("it is no profile: {}", exception.what()));
  }
  return times;
}

// Each graph has a list of boxes: its inputs, its nodes, and its outputs.
class Describer {
 public:
  Describer(const RunPlan* plan, llvm::DenseMap<const Node*, double> times)
      : plan_(plan), times_(std::move(times)) {
    if (plan == nullptr) return;
    for (int slot = 0; slot < std::ssize(plan->schedule().slots); ++slot)
      slots_[plan->schedule().slots[slot]] = slot;
    for (const Step& step : plan->plan->steps) {
      if (!step.scheduled->def->is_view) working_.insert(step.scheduled->node);
    }
  }

  Result<Json> Describe(const Graph& graph) {
    AddGraph(graph, "main graph");
    RETURN_IF_ERROR(AddPictures(graphs_));
    size_t weight_bytes = 0;
    for (const auto& [address, bytes] : weights_) weight_bytes += bytes;
    return Json{{"graphs", std::move(graphs_)},
                {"weight_bytes", weight_bytes},
                {"memory", plan_ != nullptr ? Memory() : Json()}};
  }

 private:
  size_t AddGraph(const Graph& graph, const std::string& title) {
    const size_t index = graphs_.size();
    graphs_.emplace_back();
    Json boxes = Json::array();
    const auto add = [&](Json box, ArrayRef<Value*> inputs, ArrayRef<Value*> outputs) {
      box["inputs"] = box["outputs"] = Json::array();
      for (const Value* input : inputs)
        box["inputs"].push_back(input != nullptr ? DescribeValue(*input) : Json());
      for (const Value* output : outputs) {
        boxes_[output] = boxes.size();
        box["outputs"].push_back(DescribeValue(*output));
      }
      boxes.push_back(std::move(box));
    };
    for (Value* input : graph.inputs()) add({{"kind", "input"}, {"name", input->name}}, {}, input);
    for (const Node& node : graph.nodes()) {
      const bool is_idle = plan_ != nullptr && index == 0 && !working_.contains(&node);
      add(DescribeNode(node, is_idle), node.inputs(), node.outputs());
    }
    for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
      add({{"kind", "output"}, {"name", graph.output_name(i)}}, graph.outputs()[i], {});
    }
    graphs_[index] = {{"title", title}, {"boxes", std::move(boxes)}};
    return index;
  }

  Json DescribeNode(const Node& node, bool is_idle) {
    Json box = {{"kind", is_idle ? "idle" : "node"},
                {"op", node.set() == OpSet::kBuiltin ? node.op() : "ge::" + node.op()},
                {"name", node.name},
                {"origin", node.origin},
                {"fused_from", node.fused_from},
                {"device", node.device}};
    if (times_.count(&node) != 0) box["ms"] = times_[&node];
    for (const auto& [name, value] : node.attrs)
      box["attrs"].push_back(Json::array({name, AttributeText(value)}));
    for (const Subgraph& subgraph : node.subgraphs) {
      box["subgraphs"].push_back(
          AddGraph(*subgraph.graph, fmt::format("{} of {}", subgraph.name, node.name)));
    }
    return box;
  }

  Json DescribeValue(const Value& value) {
    Json json = {{"name", value.source.name.empty() ? value.name : value.source.name},
                 {"type", value.type.ToString()}};
    if (!value.source.axes.empty()) json["axes"] = value.source.axes;
    if (boxes_.count(&value) != 0)
      json.update({{"box", boxes_[&value]}, {"output", value.output_index()}});
    if (const Tensor* tensor = value.constant()) {
      json["bytes"] = weights_[tensor->raw()] = tensor->bytes();
      json["elements"] = ElementsText(*tensor);
    } else if (slots_.count(&value) != 0) {
      json["planned"] = plan_->plan->types[slots_[&value]].ToString();
    }
    return json;
  }

  // The last box that reads the value, or a view of it.
  size_t LastReader(const Value& value,
                    const llvm::DenseMap<const Node*, size_t>& positions) const {
    size_t last = 0;
    const size_t first = plan_->schedule().graph->inputs().size();
    for (std::vector<const Value*> views = {&value}; !views.empty();) {
      const Value* view = views.back();
      views.pop_back();
      last = std::max(last, boxes_.lookup(view));
      for (const Use& use : view->uses()) {
        const size_t position = positions.lookup(use.node);
        if (use.index == 0 && plan_->schedule().nodes[position].def->is_view) {
          views.push_back(use.node->output());
        } else if (working_.contains(use.node)) {
          last = std::max(last, first + position);
        }
      }
    }
    return last;
  }

  Json Memory() const {
    const Plan& plan = *plan_->plan;
    llvm::DenseMap<const Node*, size_t> positions;
    const std::vector<ScheduledNode>& nodes = plan_->schedule().nodes;
    for (size_t i = 0; i < nodes.size(); ++i) positions[nodes[i].node] = i;
    Json blocks = Json::array();
    for (const auto& [slot, offset] : plan.placements) {
      const Value& value = *plan_->schedule().slots[slot];
      if (!working_.contains(value.producer())) continue;
      blocks.push_back({{"box", boxes_.lookup(&value)},
                        {"output", value.output_index()},
                        {"last", LastReader(value, positions)},
                        {"offset", offset},
                        {"bytes", plan.values[slot].tensor().bytes()}});
    }
    size_t scratch_bytes = 0;
    for (const Step& step : plan.steps) scratch_bytes = std::max(scratch_bytes, step.scratch_bytes);
    return {
        {"arena_bytes", plan.arena_bytes}, {"scratch_bytes", scratch_bytes}, {"blocks", blocks}};
  }

  const RunPlan* plan_;  // may be null
  llvm::DenseMap<const Node*, double> times_;
  llvm::DenseMap<const Value*, int> slots_;
  llvm::DenseSet<const Node*> working_;         // those of the main graph that the run has work for
  llvm::DenseMap<const Value*, size_t> boxes_;  // that make them, each within its graph
  std::map<const void*, size_t> weights_;       // equal constants share an address
  Json graphs_ = Json::array();
};

// No "<" is left, so nothing in it can end its element.
std::string ScriptText(const Json& json) {
  std::string text;
  for (const char c : json.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return text;
}

Status WritePage(const Request& request, const Graph& graph, const RunPlan* plan) {
  llvm::DenseMap<const Node*, double> times;
  if (!request.profile.empty()) {
    ASSIGN_OR_RETURN(times, ReadProfile(request.profile, graph));
  }
  Result<Json> data = Describer(plan, std::move(times)).Describe(graph);
  if (!CheckCancellation().ok()) {
    return Error(Code::kCancelled, "the page was not ready in time")
        .At("omtool view")
        .Fix("raise --timeout, or list the nodes with omtool info --graph");
  }
  RETURN_IF_ERROR(data.status().At("omtool view"));
  std::filesystem::path path = request.model;
  (*data)["title"] = path.filename().string();
  path = request.output.empty() ? path.concat(".html") : std::filesystem::path(request.output);
  RETURN_IF_ERROR(CommandFiles::PlanOutput(path, kPageOutput));
  std::string page(kPage);
  RETURN_IF_ERROR(
      WriteFile(path, page.replace(page.find(kDataMark), kDataMark.size(), ScriptText(*data))));
  fmt::print("wrote {}\n", path.string());
  return OkStatus();
}

Result<RunPlan> PlanWithMadeUpInputs(const LoadedModel& model, std::vector<Datum> inputs) {
  RETURN_IF_ERROR(GenerateMissingInputs(model.program(), inputs));
  return RunPlan::For(model, inputs);
}

}  // namespace

// Only the memory plan needs the operators and the inputs. Where the user gave no inputs, the page
// can do without it.
Status View(const Request& request) {
  const auto go_without_plan = [&](const Status& cause) -> Status {
    if (!request.inputs.empty()) return cause;
    ASSIGN_OR_RETURN(const Program program, ReadProgram(request.model, request.read));
    Warn(fmt::format("the page has no memory plan: {}\n  fix:   {}", cause.cause(), cause.fix()));
    return WritePage(request, *program.graph, nullptr);
  };
  const auto model = LoadModel(request.model, request.read);
  if (!model.ok()) return go_without_plan(model.status());
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, ReadInputs(**model, request.inputs));
  const Result<RunPlan> plan = PlanWithMadeUpInputs(**model, std::move(inputs));
  if (!plan.ok() && !request.inputs.empty()) return plan.status().At(request.model);
  if (!plan.ok())
    return go_without_plan(
        Invalid("{}", plan.status().cause()).Fix("name input files after the model"));
  return WritePage(request, (*model)->graph(), &*plan);
}

}  // namespace openatc::omtool
