#include "parser/onnx/parser.h"

#include <llvm/ADT/StringMap.h>

#include <climits>
#include <utility>

#include "base/error_number.h"
#include "base/file.h"
#include "base/file_kind.h"
#include "base/log.h"
#include "parser/onnx/amct_layers.h"
#include "parser/onnx/expansion.h"
#include "parser/onnx/outputs.h"
#include "parser/onnx/scope.h"

namespace openatc {
namespace {

Status ExplainNotOnnx(std::string_view bytes) {
  if (const std::optional<FileKind> kind = RecognizeFile(bytes);
      kind && kind->format != FileFormat::kOnnx) {
    return kind->InsteadOf("an ONNX model")
        .Fix(kind->remedy)
        .Fix("pass the binary file that onnx.save writes");
  }
  if (bytes.size() > INT_MAX) {
    return Invalid("the file has {} bytes, and an ONNX file cannot exceed 2 GB", bytes.size())
        .Fix("save the model with its weights as external data");
  }
  return Invalid("its {} bytes are no ONNX model: it is cut short, damaged or of another format",
                 bytes.size())
      .Fix("download or export the model again, or pass a Caffe model with --framework=0");
}

Status ParseBytes(std::string_view bytes, onnx::ModelProto& model) {
  const bool parses =
      bytes.size() <= INT_MAX && model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  if (!parses) RETURN_IF_ERROR(CheckMessageNesting(bytes));
  return parses && model.has_graph() ? OkStatus() : ExplainNotOnnx(bytes);
}

void GiveNotes(const ImportState& state) {
  for (const std::string& note : state.notes) Note(note);
  if (state.stale_hints.empty()) return;
  const size_t more = state.stale_hints.size() - 1;
  Note(fmt::format("ignoring declared types that the operators contradict: {}{}",
                   state.stale_hints[0], more > 0 ? fmt::format(" (and {} more)", more) : ""));
}

// Of two entries with one key the later counts, as in ONNX Runtime.
ModelDescription DescriptionOf(const onnx::ModelProto& model) {
  ModelDescription description{.producer_name = model.producer_name(),
                               .producer_version = model.producer_version(),
                               .model_version = model.model_version(),
                               .domain = model.domain(),
                               .doc_string = model.doc_string(),
                               .graph_doc_string = model.graph().doc_string()};
  llvm::StringMap<size_t> positions;
  for (const onnx::StringStringEntryProto& entry : model.metadata_props()) {
    const auto [position, is_new] = positions.try_emplace(entry.key(), positions.size());
    if (is_new) description.metadata.emplace_back(entry.key(), "");
    description.metadata[position->second].second = entry.value();
  }
  return description;
}

Status ImportModel(const onnx::ModelProto& model, const OnnxSource& source, Graph& graph) {
  const onnx::GraphProto& proto = model.graph();
  if (proto.output().empty()) {
    return Numbered(ErrorNumber::kNoOutputs, Invalid("the graph has no outputs"))
        .Fix("declare the values that the model returns");
  }
  ASSIGN_OR_RETURN(const OperatorTable operators, OperatorTable::Create(model, source.resolver));
  RETURN_IF_ERROR(CheckExpansion(proto, operators));
  ASSIGN_OR_RETURN(std::vector<ModelInput> inputs, DecodeModelInputs(proto));
  if (source.edit_inputs) RETURN_IF_ERROR(source.edit_inputs(inputs));

  ImportState state{.operators = operators, .decoder = TensorDecoder(source.path)};
  Region region(graph);
  const BoundAttributes no_arguments;
  Scope scope(state, region, operators.opsets(), no_arguments, /*prefix=*/"");
  for (const ModelInput& input : inputs) {
    RETURN_IF_ERROR(scope.Define(input.name, graph.AddInput(input.name, input.type)));
  }
  const Result<std::vector<Value*>> outputs = scope.ImportGraph(proto);
  GiveNotes(state);
  if (state.met_unknown_operator) {
    return ReportUnknownOperators(source.resolver, FindUnknownOperators(proto, operators),
                                  source.bytes ? "" : source.path);
  }
  RETURN_IF_ERROR(outputs.status());
  graph.name = proto.name();
  for (int i = 0; i < proto.output_size(); ++i) {
    graph.AddOutput(proto.output(i).name(), (*outputs)[i]);
  }
  return OkStatus();
}

}  // namespace

Status ReadOnnxModel(const OnnxSource& source, onnx::ModelProto& model) {
  if (source.bytes) return ParseBytes(*source.bytes, model).At(source.path);
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(source.path));
  return ParseBytes(file.bytes(), model).At(source.path);
}

Result<std::unique_ptr<Graph>> ParseOnnx(const OnnxSource& source) {
  onnx::ModelProto model;
  RETURN_IF_ERROR(ReadOnnxModel(source, model));
  if (!source.outputs.empty()) {
    RETURN_IF_ERROR(ChooseOutputs(source.outputs, *model.mutable_graph()).At("--out_nodes"));
  }
  if (source.output_aliases != nullptr) *source.output_aliases = OutputAliases(model.graph());
  if (source.description != nullptr) *source.description = DescriptionOf(model);
  RETURN_IF_ERROR(JoinAmctLayers(model, source.resolver).At(source.path));
  auto graph = std::make_unique<Graph>();
  RETURN_IF_ERROR(ImportModel(model, source, *graph).At(source.path));
  return graph;
}

std::vector<SurveyedNode> SurveyOnnx(const OnnxSource& source) {
  onnx::ModelProto model;
  if (!ReadOnnxModel(source, model).ok()) return {};
  const Result<OperatorTable> operators = OperatorTable::Create(model, source.resolver);
  if (!operators.ok()) return {};
  std::vector<SurveyedNode> nodes;
  for (const onnx::NodeProto& node : model.graph().node()) {
    const Callee callee = operators->Resolve(node, operators->opsets());
    nodes.push_back({NodeName(node), callee.key.ToString(), callee.function || callee.mapping});
  }
  return nodes;
}

}  // namespace openatc
