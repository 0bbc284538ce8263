#include "atc/cann/reports.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/log.h"
#include "parser/caffe/parser.h"
#include "parser/onnx/parser.h"

namespace openatc {
namespace {

using Json = nlohmann::json;

// Names in a model need not be UTF-8.
std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json AttributeJson(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kInt:
      return value.Int();
    case AttrKind::kFloat:
      return value.Float();
    case AttrKind::kString:
      return value.String();
    case AttrKind::kTensor:
      return value.AsTensor().TypeText();
    case AttrKind::kListInt:
      return value.Ints().vec();
    case AttrKind::kListFloat:
      return value.Floats().vec();
    case AttrKind::kListString:
      return value.Strings().vec();
    case AttrKind::kListTensor:
      break;
  }
  Json types = Json::array();
  for (const Tensor& tensor : value.Tensors()) types.push_back(tensor.TypeText());
  return types;
}

// Names may repeat, so an operator is referred to by its position.
Json GraphJson(const Graph& graph) {
  Json ops = Json::array();
  std::unordered_map<const Value*, std::string> sources;
  const auto add = [&](const std::string& name, const std::string& type,
                       ArrayRef<Value*> outputs) -> Json& {
    Json op = {{"id", ops.size()}, {"name", name}, {"type", type}};
    for (int i = 0; i < outputs.size(); ++i) {
      sources[outputs[i]] = fmt::format("{}:{}", ops.size(), i);
      op["output_desc"].push_back(outputs[i]->type.ToString());
    }
    return ops.emplace_back(std::move(op));
  };
  for (Value* input : graph.inputs()) add(input->name, "Data", input);
  for (Value* constant : graph.constants()) add(constant->name, "Const", constant);
  for (const Node& node : graph.nodes()) {
    Json& op = add(node.name, node.op(), node.outputs());
    for (const Value* input : node.inputs()) op["input"].push_back(sources[input]);
    for (const auto& [name, value] : node.attrs) op["attr"][name] = AttributeJson(value);
    for (const Subgraph& inner : node.subgraphs) op["graph"].push_back(GraphJson(*inner.graph));
  }
  Json& result = add("output", "NetOutput", {});
  for (int i = 0; i < graph.outputs().size(); ++i) {
    result["input"].push_back(sources[graph.outputs()[i]]);
    result["input_name"].push_back(graph.output_name(i));
  }
  return {{"name", graph.name}, {"op", std::move(ops)}};
}

}  // namespace

std::string ProgramJson(const Program& program) {
  return Dump({{"name", program.graph->name},
               {"gears", program.gears.choices},
               {"graph", Json::array({GraphJson(*program.graph)})}});
}

std::string CheckReport(const CompileOptions& options, const Status& outcome) {
  const MessageCapture given_already([](Severity, std::string_view) {});
  Json ops = Json::array();
  size_t num_failed = 0;
  const auto survey = FrameworkOf(options) == Framework::kCaffe ? SurveyCaffe : SurveyOnnx;
  for (const SurveyedNode& node : survey(
           {.path = options.model, .bytes = options.model_bytes, .resolver = options.resolver})) {
    num_failed += node.is_known ? 0 : 1;
    ops.push_back({{"name", node.name},
                   {"type", node.origin},
                   {"result", node.is_known ? "success" : "failed"}});
  }
  Json report = {{"name", options.model}, {"result", outcome.ok() ? "success" : "failed"},
                 {"total", ops.size()},   {"pass", ops.size() - num_failed},
                 {"fail", num_failed},    {"op", ops}};
  if (!outcome.ok()) report["error"] = outcome.ToString();
  return Dump(report);
}

}  // namespace openatc
