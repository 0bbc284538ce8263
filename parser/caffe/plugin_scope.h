// A Caffe layer as parser plugins see it: a node with attributes, and its blobs as further inputs.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "parser/caffe/layer.h"

namespace openatc::caffe {

using Leaves = std::map<std::string, std::vector<Field>>;

// The fields of each `..._param`, by their own names. Deeper ones have dotted names.
Leaves ParametersOf(const Field& layer);

class PluginScope final : public ImportScope {
 public:
  PluginScope();
  ~PluginScope() override;

  // Does an importer's job, for a layer that has this scope. `warned` is RunParserPlugin's.
  Status Import(const ParserPlugin& plugin, Layer& layer, const Net& net, const LayerSpec& spec,
                std::set<std::string>& warned);

  const onnx::NodeProto& proto() const override { return *node_; }
  std::optional<Type> DeclaredOutputType(int /*index*/) const override { return std::nullopt; }
  Result<Type> TypeAttribute(std::string_view /*name*/) const override { return Absent(); }
  Result<std::vector<Type>> DeclaredSubgraphInputs(std::string_view /*name*/) const override {
    return Absent();
  }
  Result<ImportedSubgraphs> ImportSubgraphs(ArrayRef<SubgraphRequest> /*requests*/) override {
    return Absent();
  }
  Result<std::vector<Value*>> InlineSubgraph(std::string_view /*name*/,
                                             ArrayRef<Value*> /*inputs*/) override {
    return Absent();
  }

 private:
  static Status Absent() { return Unsupported("a Caffe layer has no subgraphs or types"); }

  std::unique_ptr<onnx::NodeProto> node_;
};

}  // namespace openatc::caffe
