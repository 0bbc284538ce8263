#include "parser/onnx/amct_layers.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/ADT/StringMap.h>

#include <initializer_list>

#include "base/quote.h"
#include "parser/onnx/model.h"

namespace openatc {
namespace {

using NodeTypes = std::initializer_list<std::string_view>;

bool HasOffset(const onnx::NodeProto& quant) {
  return llvm::any_of(quant.attribute(), [](const onnx::AttributeProto& attribute) {
    return attribute.name() == "offset" && (attribute.f() != 0 || attribute.i() != 0);
  });
}

class LayerJoiner {
 public:
  LayerJoiner(onnx::GraphProto& graph, const OperatorTable& operators)
      : graph_(graph), operators_(operators) {
    for (const onnx::NodeProto& node : graph.node()) {
      for (const std::string& name : node.output()) producers_[name] = &node;
      for (const llvm::StringRef name : NamesReadBy(node)) ++num_readers_[name];
    }
    for (const onnx::ValueInfoProto& output : graph.output()) ++num_readers_[output.name()];
  }

  Status Run() {
    for (onnx::NodeProto& node : *graph_.mutable_node()) {
      if (Is(&node, {"AscendDequant"}) && node.input_size() == 2) RETURN_IF_ERROR(Join(node));
    }
    NodeList kept;
    for (onnx::NodeProto& node : *graph_.mutable_node()) {
      if (!joined_.contains(&node)) *kept.Add() = std::move(node);
    }
    graph_.mutable_node()->Swap(&kept);
    return OkStatus();
  }

 private:
  // Whether it has one of these types, and our own importer.
  bool Is(const onnx::NodeProto* node, NodeTypes types) const {
    if (node == nullptr || node->input().empty() || !llvm::is_contained(types, node->op_type())) {
      return false;
    }
    const Callee callee = operators_.Resolve(*node, operators_.opsets());
    return callee.mapping != nullptr && callee.mapping->plugin == nullptr &&
           callee.mapping->key.type == node->op_type();
  }

  const onnx::NodeProto* SoleSource(const std::string& tensor, NodeTypes types) const {
    const onnx::NodeProto* source = producers_.lookup(tensor);
    return num_readers_.lookup(tensor) == 1 && Is(source, types) ? source : nullptr;
  }

  Status Join(onnx::NodeProto& dequant) {
    // A MatMul has its bias in a node of its own, where PyTorch puts the bias first.
    const onnx::NodeProto* add = SoleSource(dequant.input(0), {"Add"});
    if (add != nullptr && add->input_size() != 2) return OkStatus();
    const int side = add != nullptr && SoleSource(add->input(0), {"MatMul"}) == nullptr ? 1 : 0;
    const onnx::NodeProto* product =
        add != nullptr ? SoleSource(add->input(side), {"MatMul"})
                       : SoleSource(dequant.input(0), {"Conv", "ConvTranspose", "Gemm", "MatMul"});
    if (product == nullptr || product->input_size() < 2) return OkStatus();
    const onnx::NodeProto* quant = producers_.lookup(product->input(0));
    if (!Is(quant, {"AscendQuant"})) return OkStatus();
    const onnx::NodeProto* second = producers_.lookup(product->input(1));
    if (Is(second, {"AscendQuant"}) && HasOffset(*second)) {
      return Unsupported("the second input of node {} is quantised with an offset",
                         Quote(NodeName(*product)))
          .Fix("quantise it with an offset of 0, or leave this layer out when quantising");
    }

    dequant.set_name(NodeName(*product));
    dequant.set_input(0, quant->input(0));
    for (const std::string& name : llvm::drop_begin(product->input())) dequant.add_input(name);
    joined_.insert(product);
    if (add != nullptr) {
      dequant.add_input(add->input(1 - side));
      joined_.insert(add);
    }
    dequant.mutable_attribute()->MergeFrom(quant->attribute());
    dequant.mutable_attribute()->MergeFrom(product->attribute());
    onnx::AttributeProto& layer = *dequant.add_attribute();
    layer.set_name(std::string(kAmctLayerAttribute));
    layer.set_type(onnx::AttributeProto::STRING);
    layer.set_s(product->op_type());
    return OkStatus();
  }

  onnx::GraphProto& graph_;
  const OperatorTable& operators_;
  llvm::StringMap<const onnx::NodeProto*> producers_;
  llvm::StringMap<int> num_readers_;
  llvm::SmallPtrSet<const onnx::NodeProto*, 16> joined_;
};

}  // namespace

Status JoinAmctLayers(onnx::ModelProto& model, const Resolver& resolver) {
  const auto is_dequant = [](const onnx::NodeProto& node) {
    return node.op_type() == "AscendDequant";
  };
  if (llvm::none_of(model.graph().node(), is_dequant)) return OkStatus();
  ASSIGN_OR_RETURN(const OperatorTable operators, OperatorTable::Create(model, resolver));
  return LayerJoiner(*model.mutable_graph(), operators).Run();
}

}  // namespace openatc
