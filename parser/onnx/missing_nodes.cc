#include "parser/onnx/missing_nodes.h"

#include <llvm/ADT/SmallPtrSet.h>

#include <utility>

#include "base/log.h"
#include "parser/onnx/importer.h"
#include "parser/onnx/scope.h"

namespace openatc {
namespace {

// With all but the types and the attributes' values.
MissingNode Outline(const OriginKey& key, const onnx::NodeProto& proto) {
  MissingNode node{.key = key, .name = NodeName(proto)};
  for (const std::string& name : proto.input()) node.inputs.push_back({name});
  while (!node.inputs.empty() && node.inputs.back().name.empty()) node.inputs.pop_back();
  for (int i = 0; i < proto.output_size(); ++i) {
    if (!proto.output(i).empty()) node.outputs.resize(i + 1);
  }
  node.has_graphs = llvm::any_of(proto.attribute(), [](const onnx::AttributeProto& attribute) {
    return attribute.has_g() || attribute.has_tp() || !attribute.graphs().empty();
  });
  return node;
}

MissingNode Describe(ImportContext& c, const Scope& scope) {
  MissingNode node = Outline(c.key, c.scope().proto());
  DescribeInputs(c, node);
  for (MissingNode::Input& input : node.inputs) {
    if (const std::optional<Type> hint = scope.Hint(input.name)) input.declared = hint->shape;
  }
  for (int i = 0; i < node.outputs.size(); ++i) {
    node.outputs[i] = c.scope().DeclaredOutputType(i).value_or(Type());
  }
  node.attrs = c.attrs;
  return node;
}

Status Import(const onnx::GraphProto& proto, ImportState& state) {
  ASSIGN_OR_RETURN(const std::vector<ModelInput> inputs, DecodeModelInputs(proto));
  Graph graph;
  Region region(graph);
  const BoundAttributes no_arguments;
  Scope scope(state, region, state.operators.opsets(), no_arguments, /*prefix=*/"");
  for (const ModelInput& input : inputs) {
    RETURN_IF_ERROR(scope.Define(input.name, graph.AddInput(input.name, input.type)));
  }
  return scope.ImportGraph(proto).status();
}

}  // namespace

Result<std::vector<MissingNode>> FindMissingNodes(const std::string& path,
                                                  const Resolver& resolver) {
  onnx::ModelProto model;
  RETURN_IF_ERROR(ReadOnnxModel({.path = path}, model));
  ASSIGN_OR_RETURN(const OperatorTable operators, OperatorTable::Create(model, resolver));
  const std::vector<UnknownOperator> unknown = FindUnknownOperators(model.graph(), operators);
  std::vector<MissingNode> nodes;
  if (unknown.empty()) return nodes;

  llvm::SmallPtrSet<const onnx::NodeProto*, 16> imported;
  ImportState state{.operators = operators, .decoder = TensorDecoder(path)};
  state.import_unknown = [&](const onnx::NodeProto& proto, const Scope& scope, ImportContext& c) {
    imported.insert(&proto);
    return AddStandIn(nodes.emplace_back(Describe(c, scope)).outputs, c);
  };
  if (const Status status = Import(model.graph(), state); !status.ok()) {
    Warn("types are not known past this point, so check those that are written:\n" +
         status.ToString());
  }
  // Those past a failure, and in branches that are never taken.
  for (const UnknownOperator& op : unknown) {
    for (const onnx::NodeProto* proto : op.nodes) {
      if (imported.contains(proto)) continue;
      MissingNode& node = nodes.emplace_back(Outline(op.key, *proto));
      for (const onnx::AttributeProto& attribute : proto->attribute()) {
        const auto value = state.decoder.Decode(attribute, Payload::kKeep);
        if (!value.ok()) continue;
        if (const std::optional<Attribute>& plain = *value)
          node.attrs.Set(attribute.name(), *plain);
      }
    }
  }
  return nodes;
}

}  // namespace openatc
