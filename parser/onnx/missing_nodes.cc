#include "parser/onnx/missing_nodes.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/ADT/StringExtras.h>

#include <utility>

#include "base/log.h"
#include "parser/onnx/importer.h"
#include "parser/onnx/scope.h"
#include "register/definition/declared_outputs.h"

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

MissingNode Describe(ImportContext& c) {
  MissingNode node = Outline(c.key, c.scope().proto());
  // A function's caller may leave out more.
  node.inputs.resize(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.inputs[i] == nullptr) {
      node.inputs[i] = {};
      continue;
    }
    node.inputs[i].type = c.inputs[i]->type;
    if (const Tensor* constant = c.inputs[i]->constant()) node.inputs[i].constant = *constant;
  }
  for (int i = 0; i < node.outputs.size(); ++i) {
    node.outputs[i] = c.scope().DeclaredOutputType(i).value_or(Type());
  }
  node.attrs = c.attrs;
  return node;
}

std::string FormulaOf(Dim dim, ArrayRef<const Type*> inputs) {
  if (dim.is_constant()) return dim.value() >= 0 ? dim.ToString() : "?";
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int axis = 0; inputs[i] != nullptr && axis < inputs[i]->shape.rank(); ++axis) {
      if (inputs[i]->shape[axis] == dim) return FormulaOfDim(inputs, i, axis);
    }
  }
  return "?";
}

// Gives the node outputs of the declared types, so that those of later nodes can be inferred.
Status AddStandIn(const MissingNode& node, ImportContext& c) {
  if (node.outputs.empty()) return OkStatus();
  SmallVector<const Type*> inputs;
  for (const Value* input : c.inputs) inputs.push_back(input ? &input->type : nullptr);
  const DType usual = c.optional_input(0) ? c.inputs[0]->dtype() : DType::kF32;
  std::vector<DeclaredOutput> outputs;
  for (const Type& type : node.outputs) {
    DeclaredOutput& output = outputs.emplace_back();
    output.dtype = type.dtype == DType::kUndefined ? usual : type.dtype;
    std::vector<std::string> dims;
    for (const Dim dim : type.shape) dims.push_back(FormulaOf(dim, inputs));
    output.shape = type.shape.has_rank() ? llvm::join(dims, ",") : std::string(kUnrankedFormula);
  }
  Attributes attrs;
  DeclareOutputs(outputs, attrs);
  ASSIGN_OR_RETURN(const OpDef* def, c.resolver().Resolve(OpSet::kCustom, "(missing)", attrs));
  return c.Return(c.Apply(*def, c.inputs, c.num_outputs(), attrs));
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
  state.import_unknown = [&](const onnx::NodeProto& proto, ImportContext& c) {
    imported.insert(&proto);
    return AddStandIn(nodes.emplace_back(Describe(c)), c);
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
