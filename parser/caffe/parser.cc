#include "parser/caffe/parser.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <utility>

#include "base/error_number.h"
#include "base/file.h"
#include "base/file_kind.h"
#include "base/log.h"
#include "base/quote.h"
#include "base/text_file.h"
#include "parser/caffe/layer.h"
#include "parser/caffe/missing_layers.h"
#include "parser/caffe/plugin_scope.h"
#include "parser/onnx/unknown_operators.h"
#include "parser/plugin/run_plugin.h"
#include "plugin/packages.h"

namespace openatc {
namespace caffe {
namespace {

Result<Net> ReadSource(const OnnxSource& source) {
  const std::string path = source.path.empty() ? "prototxt" : source.path;
  std::string bytes(source.bytes.value_or(""));
  if (!source.bytes) {
    ASSIGN_OR_RETURN(bytes, ReadFile(path));
  }
  const Result<std::string> text = PlainText(bytes);
  if (text.ok() && !bytes.empty() && !path.ends_with(".caffemodel")) return ReadNet(*text, path);
  constexpr std::string_view kWanted = "the text of a Caffe network";
  const std::optional<FileKind> kind = RecognizeFile(bytes);
  if (!text.ok() && kind && kind->format == FileFormat::kText) {
    return text.status().At(path);
  }
  return (kind ? kind->InsteadOf(kWanted).Fix(kind->remedy) : Invalid("this is not {}", kWanted))
      .At(path)
      .Fix("pass --model=net.prototxt, in UTF-8, and --weight=net.caffemodel");
}

const OriginMapping* MappingOf(const LayerSpec& layer) {
  return FindOrigin({.framework = Framework::kCaffe, .type = layer.type});
}

Status CheckTypes(const Net& net, const OnnxSource& source, const std::string& weights) {
  std::vector<UnknownOperator> unknown;
  for (const LayerSpec& layer : net.layers) {
    if (MappingOf(layer) != nullptr) continue;
    auto same = llvm::find_if(unknown, [&](const auto& op) { return op.key.type == layer.type; });
    if (same == unknown.end()) {
      same = unknown.insert(same, {.key = {.framework = Framework::kCaffe, .type = layer.type},
                                   .first_node = layer.name,
                                   .first_line = layer.text->line});
    }
    ++same->num_nodes;
  }
  if (unknown.empty()) return OkStatus();
  return ReportUnknownOperators(source.resolver, unknown, source.path, weights)
      .At(net.Place(unknown[0].first_line));
}

class NetImporter {
 public:
  NetImporter(const Net& net, Graph& graph, const Resolver& resolver)
      : net_(net), graph_(graph), resolver_(resolver), values_(net.blobs.size()) {}

  Status AddInputs(const InputEditor& edit) {
    std::vector<ModelInput> inputs;
    for (const Net::Input& input : net_.inputs) {
      inputs.push_back({net_.blobs[input.blob], Type::OfTensor(DType::kF32, input.shape)});
      Shape& shape = inputs.back().type.shape;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis].is_unknown()) shape.Set(axis, FreshDim(inputs, inputs.back().name, axis));
      }
    }
    if (edit) RETURN_IF_ERROR(edit(inputs).At(net_.path));
    for (const auto [input, declared] : llvm::zip(inputs, net_.inputs)) {
      if (!input.type.shape.has_rank()) {
        return Invalid("input {} has no shape", Quote(input.name))
            .At(net_.Place(declared.line))
            .Fix("give it one here or with --input_shape");
      }
      values_[declared.blob] = graph_.AddInput(input.name, input.type);
    }
    return OkStatus();
  }

  Status AddLayers(const Weights& weights) {
    for (const LayerSpec& layer : net_.layers) {
      if (Status status = AddLayer(layer, weights); !status.ok()) {
        // An earlier layer's unknown field may be the cause, as when it changes a size.
        RETURN_IF_ERROR(RefuseUnknownFields(net_, unknown_fields_));
        return status;
      }
    }
    for (const std::string& note : notes_) Note(note);
    return RefuseUnknownFields(net_, unknown_fields_);
  }

  // In place of AddLayers. A prototxt does not tell the shape of an unknown layer's top, so it is
  // taken for that of the first bottom.
  Result<std::vector<MissingNode>> AddLayersOrStandIns(const Weights& weights) {
    std::vector<MissingNode> nodes;
    bool has_warned = false;
    for (const LayerSpec& spec : net_.layers) {
      PluginScope scope;
      Layer layer(graph_, scope, resolver_, spec, weights);
      for (const int bottom : spec.bottoms) layer.inputs.push_back(values_[bottom]);
      const Shape first = layer.inputs.empty() ? Shape::Unranked() : layer.inputs[0]->shape();
      std::vector<Type> tops(spec.tops.size(), Type::OfTensor(DType::kF32, first));
      const Result<std::optional<MissingNode>> missing = DescribeIfMissing(layer, net_, spec);
      RETURN_IF_ERROR(missing.status().At(net_.Place(spec, spec.text->line)));
      if (const std::optional<MissingNode>& node = *missing) {
        nodes.push_back(*node);
        for (auto [top, declared] : llvm::zip(tops, node->outputs)) {
          if (declared.shape.has_rank()) top = declared;
        }
      } else {
        const Status status = AddLayer(spec, weights);
        if (status.ok()) continue;
        if (nodes.empty()) return status;
        if (!std::exchange(has_warned, true)) {
          Warn(
              "shapes are not known past this layer. If an unknown layer before it changes a "
              "shape, write that into its rule:\n" +
              status.ToString());
        }
        for (Type& top : tops) top.shape = first.has_rank() ? Shape::OfRank(first.rank()) : first;
      }
      RETURN_IF_ERROR(AddStandIn(tops, layer));
      for (const auto [top, value] : llvm::zip(spec.tops, layer.outputs)) values_[top] = value;
    }
    return nodes;
  }

  Status AddOutputs() {
    if (net_.outputs.empty()) {
      return Numbered(ErrorNumber::kNoOutputs, Invalid("the network has no outputs"))
          .At(net_.path)
          .Fix("give its last layer a top, or choose blobs with --out_nodes");
    }
    for (const Net::Output& output : net_.outputs)
      graph_.AddOutput(output.name, values_[output.blob]);
    return OkStatus();
  }

 private:
  Status AddLayer(const LayerSpec& spec, const Weights& weights) {
    PluginScope scope;
    Layer layer(graph_, scope, resolver_, spec, weights);
    for (const int bottom : spec.bottoms) layer.inputs.push_back(values_[bottom]);
    const OriginMapping& mapping = *MappingOf(spec);
    Status imported;
    Status leftovers;
    if (mapping.plugin == nullptr) {
      imported = mapping.importer(layer);
      leftovers = layer.CheckLeftovers();
    } else {
      if (HasBuiltInImporter(mapping.key)) {
        notes_.insert(fmt::format("the parser plugin in {} replaces the built-in {}",
                                  PackageLabel(mapping.library), spec.type));
      }
      imported = scope.Import(*mapping.plugin, layer, net_, spec, warned_attributes_);
    }
    const Findings& findings = layer.findings();
    // Each of these may be the cause of those after it.
    for (const Status& status : {findings.failure, layer.status(), imported, leftovers}) {
      RETURN_IF_ERROR(status.At(net_.Place(spec, findings.line))
                          .Fix("correct the layer's parameters or its bottoms"));
    }
    llvm::append_range(unknown_fields_, findings.unknown);
    for (const auto [top, value] : llvm::zip(spec.tops, layer.outputs)) {
      if (value->name.empty()) value->name = net_.blobs[top];
      values_[top] = value;
    }
    return OkStatus();
  }

  const Net& net_;
  Graph& graph_;
  const Resolver& resolver_;
  std::vector<Value*> values_;  // for each blob
  std::vector<const Field*> unknown_fields_ = net_.unknown_fields;
  std::set<std::string> notes_;
  std::set<std::string> warned_attributes_;
};

}  // namespace
}  // namespace caffe

Result<std::unique_ptr<Graph>> ParseCaffe(const OnnxSource& source, const std::string& weights) {
  ASSIGN_OR_RETURN(caffe::Net net, caffe::ReadSource(source));
  if (!source.outputs.empty()) {
    RETURN_IF_ERROR(caffe::ChooseOutputs(source.outputs, net).At("--out_nodes"));
  }
  if (source.output_aliases != nullptr) {
    for (const caffe::Net::Output& output : net.outputs)
      source.output_aliases->push_back(output.alias);
  }
  RETURN_IF_ERROR(caffe::CheckTypes(net, source, weights));
  auto graph = std::make_unique<Graph>();
  graph->name = net.name;
  caffe::NetImporter importer(net, *graph, source.resolver);
  RETURN_IF_ERROR(importer.AddInputs(source.edit_inputs));
  ASSIGN_OR_RETURN(const caffe::Weights blobs, caffe::ReadWeights(weights, net));
  RETURN_IF_ERROR(importer.AddLayers(blobs));
  RETURN_IF_ERROR(importer.AddOutputs());
  return graph;
}

Result<std::vector<MissingNode>> FindMissingLayers(const OnnxSource& source,
                                                   const std::string& weights) {
  ASSIGN_OR_RETURN(const caffe::Net net, caffe::ReadSource(source));
  Graph graph;
  caffe::NetImporter importer(net, graph, source.resolver);
  RETURN_IF_ERROR(importer.AddInputs(source.edit_inputs));
  ASSIGN_OR_RETURN(const caffe::Weights blobs, caffe::ReadWeights(weights, net));
  return importer.AddLayersOrStandIns(blobs);
}

std::vector<SurveyedNode> SurveyCaffe(const OnnxSource& source) {
  const Result<caffe::Net> net = caffe::ReadSource(source);
  std::vector<SurveyedNode> nodes;
  if (!net.ok()) return nodes;
  for (const caffe::LayerSpec& layer : net->layers) {
    nodes.push_back({layer.name, layer.type, caffe::MappingOf(layer) != nullptr});
  }
  return nodes;
}

}  // namespace openatc
