#include "parser/onnx/outputs.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace openatc {
namespace {

using Producers = llvm::StringMap<const onnx::NodeProto*>;

Producers FindProducers(const onnx::GraphProto& graph) {
  Producers producers;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty()) producers[name] = &node;
    }
  }
  return producers;
}

Result<std::string> TensorNamed(const std::string& name, const onnx::GraphProto& graph,
                                const Producers& producers) {
  if (producers.count(name) != 0) return name;
  const auto [node_name, suffix] = llvm::StringRef(name).rsplit(':');
  int index = -1;
  const bool has_index = !suffix.getAsInteger(10, index);
  std::vector<std::string> found;
  for (const onnx::NodeProto& node : graph.node()) {
    if (!has_index || NodeName(node) != node_name) continue;
    if (index >= 0 && index < node.output_size() && !node.output(index).empty()) {
      found.push_back(node.output(index));
    }
  }
  if (found.size() == 1) return found[0];
  if (found.empty() && index == 0 && producers.count(node_name) != 0) return node_name.str();
  return Invalid("{} output of a node is called \"{}\"", found.empty() ? "no" : "more than one",
                 name)
      .Fix("give the name of a tensor, or node:index with the outputs counted from 0");
}

void DropUnneededNodes(onnx::GraphProto& graph, const Producers& producers) {
  llvm::DenseSet<const onnx::NodeProto*> needed;
  std::vector<llvm::StringRef> pending;
  for (const onnx::ValueInfoProto& output : graph.output()) pending.emplace_back(output.name());
  while (!pending.empty()) {
    const onnx::NodeProto* node = producers.lookup(pending.back());
    pending.pop_back();
    if (node && needed.insert(node).second) llvm::append_range(pending, NamesReadBy(*node));
  }
  NodeList& nodes = *graph.mutable_node();
  int kept = 0;
  for (int i = 0; i < nodes.size(); ++i) {
    if (needed.contains(&nodes[i])) nodes.SwapElements(kept++, i);
  }
  nodes.DeleteSubrange(kept, nodes.size() - kept);
}

}  // namespace

Status ChooseOutputs(const std::vector<std::string>& names, onnx::GraphProto& graph) {
  const Producers producers = FindProducers(graph);
  // Their declared types remain useful as hints.
  graph.mutable_value_info()->MergeFrom(graph.output());
  graph.clear_output();
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const std::string tensor, TensorNamed(name, graph, producers));
    onnx::ValueInfoProto& output = *graph.add_output();
    output.set_name(tensor);
    for (const onnx::ValueInfoProto& hint : graph.value_info()) {
      if (hint.name() == tensor) output = hint;
    }
  }
  DropUnneededNodes(graph, producers);
  return OkStatus();
}

std::vector<std::string> OutputAliases(const onnx::GraphProto& graph) {
  llvm::StringMap<std::pair<const onnx::NodeProto*, int>> makers;
  for (const onnx::NodeProto& node : graph.node()) {
    for (int i = 0; i < node.output_size(); ++i) {
      if (!node.output(i).empty()) makers[node.output(i)] = {&node, i};
    }
  }
  std::vector<std::string> aliases;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const auto [node, index] = makers.lookup(output.name());
    aliases.push_back(node != nullptr ? fmt::format("{}:{}", NodeName(*node), index) : "");
  }
  return aliases;
}

}  // namespace openatc
