#include "parser/onnx/model.h"

#include <google/protobuf/unknown_field_set.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <utility>

#include "parser/horizon/onnx_nodes.h"
#include "parser/plugin/schema_mapping.h"

namespace openatc {
namespace {

// Fields that are younger than the oldest ONNX library that we build against.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

// Goes through the wire format, which is the same whether or not the library knows the field.
std::vector<std::string> ReadField(const google::protobuf::MessageLite& message, int number) {
  using google::protobuf::UnknownField;
  google::protobuf::UnknownFieldSet fields;
  CHECK_THAT(fields.ParseFromString(message.SerializeAsString()));
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
      values.emplace_back(field.length_delimited());
    }
  }
  return values;
}

std::string ReadStringField(const google::protobuf::MessageLite& message, int number) {
  const std::vector<std::string> values = ReadField(message, number);
  return values.empty() ? "" : values.back();
}

std::string DomainNamed(const std::string& domain) {
  return domain.empty() ? std::string(kOnnxDomain) : domain;
}

Opsets ReadOpsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& import : imports) {
    int64_t& version = opsets[DomainNamed(import.domain())];
    version = std::max(version, import.version());
  }
  return opsets;
}

}  // namespace

std::vector<llvm::StringRef> NamesReadBy(const onnx::NodeProto& node) {
  std::vector<llvm::StringRef> names(node.input().begin(), node.input().end());
  for (const onnx::GraphProto* graph : SubgraphsOf(node)) {
    llvm::StringSet<> seen;
    for (const auto& input : graph->input()) seen.insert(input.name());
    for (const auto& weight : graph->initializer()) seen.insert(weight.name());
    for (const auto& weight : graph->sparse_initializer()) seen.insert(weight.values().name());
    for (const onnx::NodeProto& inner : graph->node()) {
      for (const std::string& output : inner.output()) seen.insert(output);
    }
    const auto read = [&](llvm::StringRef name) {
      if (seen.insert(name).second) names.push_back(name);
    };
    for (const onnx::NodeProto& inner : graph->node()) llvm::for_each(NamesReadBy(inner), read);
    for (const auto& output : graph->output()) read(output.name());
  }
  return names;
}

const std::string& NodeName(const onnx::NodeProto& node) {
  if (!node.name().empty()) return node.name();
  const auto named = llvm::find_if(node.output(), [](const auto& name) { return !name.empty(); });
  return named != node.output().end() ? *named : node.op_type();
}

std::vector<const onnx::GraphProto*> SubgraphsOf(const onnx::NodeProto& node) {
  std::vector<const onnx::GraphProto*> graphs;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) graphs.push_back(&attribute.g());
    for (const onnx::GraphProto& graph : attribute.graphs()) graphs.push_back(&graph);
  }
  return graphs;
}

Result<std::vector<const onnx::NodeProto*>> SortedNodes(const NodeList& nodes) {
  llvm::StringMap<int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      if (!name.empty()) producers.try_emplace(name, i);
    }
  }
  // Depth first, on a stack of our own, since a chain of nodes may be of any length.
  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<std::pair<int, std::vector<llvm::StringRef>>> stack;
  const auto open = [&](int index) {
    if (states[index] != State::kNew) return;
    states[index] = State::kOpen;
    stack.emplace_back(index, NamesReadBy(nodes[index]));
  };
  std::vector<const onnx::NodeProto*> sorted;
  for (int root = 0; root < nodes.size(); ++root) {
    for (open(root); !stack.empty();) {
      auto& [index, unread] = stack.back();
      if (unread.empty()) {
        states[index] = State::kDone;
        sorted.push_back(&nodes[index]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(unread.back());
      unread.pop_back();
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::kOpen) {
        return Invalid("its input \"{}\" depends on its own result", producer->first().str())
            .At(fmt::format("node \"{}\" ({})", NodeName(nodes[index]), nodes[index].op_type()))
            .Fix("break the cycle; repetition is written with Loop or Scan");
      }
      open(producer->second);
    }
  }
  return sorted;
}

Status CheckImporterKnowsOpset(const Callee& callee) {
  // The last opset of each domain whose changes are known.
  constexpr std::pair<std::string_view, int64_t> kLastKnown[] = {
      {kOnnxDomain, kNewestOpset}, {"ai.onnx.ml", 5}, {"ai.onnx.preview", 1}};
  if (callee.mapping == nullptr || callee.mapping->importer == nullptr) return OkStatus();
  const OriginKey& key = callee.key;
  for (const auto& [domain, last] : kLastKnown) {
    if (key.domain != domain || key.version <= last) continue;
    return Unsupported(
               "opset {} may give the operator another meaning, and this release reads {} up to "
               "opset {} of {}",
               key.version, key.type, last, key.domain)
        .Fix(fmt::format("export the model with opset {} or lower, or upgrade OpenATC", last));
  }
  return OkStatus();
}

Result<std::vector<onnx::AttributeProto>> DefaultAttributes(const onnx::FunctionProto& function) {
  std::vector<onnx::AttributeProto> defaults;
  for (const std::string& bytes : ReadField(function, kFunctionDefaultsField)) {
    if (!defaults.emplace_back().ParseFromString(bytes)) {
      return Invalid("a default attribute of function \"{}\" is damaged", function.name())
          .Fix("export the model again");
    }
  }
  return defaults;
}

Result<OperatorTable> OperatorTable::Create(const onnx::ModelProto& model,
                                            const Resolver& resolver) {
  OperatorTable table;
  table.resolver_ = resolver;
  table.opsets_ = ReadOpsets(model.opset_import());
  // Opset imports came with version 3 of the format.
  if (model.ir_version() == 1 || model.ir_version() == 2) table.opsets_.emplace(kOnnxDomain, 1);
  for (const onnx::FunctionProto& proto : model.functions()) {
    auto& overloads = table.functions_[{DomainNamed(proto.domain()), proto.name()}];
    LocalFunction& function = overloads[ReadStringField(proto, kFunctionOverloadField)];
    function = {.proto = &proto, .opsets = ReadOpsets(proto.opset_import())};
    function.opsets.insert(table.opsets_.begin(), table.opsets_.end());
    ASSIGN_OR_RETURN(function.defaults, DefaultAttributes(proto));
  }
  return table;
}

Callee OperatorTable::Resolve(const onnx::NodeProto& node, const Opsets& opsets) const {
  // Graph editors add nodes of a custom domain without importing it; such domains start at 1.
  OriginKey key{Framework::kOnnx, DomainNamed(node.domain()), 1, node.op_type()};
  if (const auto opset = opsets.find(key.domain); opset != opsets.end())
    key.version = opset->second;

  const OriginMapping* mapping = FindOrigin(key);
  const bool is_exact_plugin = mapping && mapping->plugin && mapping->key.version == key.version;
  const auto overloads = functions_.find({key.domain, key.type});
  if (overloads != functions_.end() && !is_exact_plugin) {
    const auto function = overloads->second.find(ReadStringField(node, kNodeOverloadField));
    if (function != overloads->second.end()) return {.key = key, .function = &function->second};
  }
  if (mapping != nullptr && !mapping->is_withdrawn) return {.key = key, .mapping = mapping};
  const OriginMapping* by_name = FindPythonMapping(resolver_, key);
  if (by_name == nullptr) by_name = FindSchemaMapping(key);
  return {.key = key, .mapping = by_name != nullptr ? by_name : mapping};
}

std::vector<UnknownOperator> FindUnknownOperators(const onnx::GraphProto& graph,
                                                  const OperatorTable& table) {
  std::vector<UnknownOperator> unknown;
  llvm::StringMap<size_t> positions;
  llvm::SmallPtrSet<const LocalFunction*, 8> called;
  std::vector<std::pair<const NodeList*, const Opsets*>> bodies{{&graph.node(), &table.opsets()}};
  for (size_t next = 0; next < bodies.size(); ++next) {
    const auto [nodes, opsets] = bodies[next];
    for (const onnx::NodeProto& node : *nodes) {
      for (const auto* inner : SubgraphsOf(node)) bodies.emplace_back(&inner->node(), opsets);
      const Callee callee = table.Resolve(node, *opsets);
      if (callee.function != nullptr && called.insert(callee.function).second) {
        bodies.emplace_back(&callee.function->proto->node(), &callee.function->opsets);
      }
      if (callee.function != nullptr || callee.mapping != nullptr) continue;
      const auto [position, is_new] = positions.try_emplace(callee.key.ToString(), unknown.size());
      if (is_new) unknown.push_back({.key = callee.key, .first_node = NodeName(node)});
      ++unknown[position->second].num_nodes;
      unknown[position->second].nodes.push_back(&node);
    }
  }
  return unknown;
}

}  // namespace openatc
