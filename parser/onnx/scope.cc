#include "parser/onnx/scope.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringSet.h>

#include <deque>
#include <memory>
#include <utility>

#include "base/error_number.h"
#include "base/quote.h"
#include "graph/ir/compile_budget.h"
#include "graph/ir/limits.h"
#include "parser/onnx/importer.h"
#include "parser/plugin/run_plugin.h"
#include "plugin/packages.h"

namespace openatc {
namespace {

// Functions and loops have one piece of the file imported many times, so the memory that this takes
// is counted: a name or an entry of a list, and the numbers and text of an attribute.
constexpr size_t kBytesPerEntry = 32;

size_t CopiedBytes(const onnx::AttributeProto& attribute) {
  size_t bytes = attribute.name().size() + attribute.s().size() +
                 sizeof(int64_t) * (attribute.ints_size() + attribute.floats_size()) +
                 kBytesPerEntry * (1 + attribute.strings_size() + attribute.tensors_size());
  for (const std::string& text : attribute.strings()) bytes += text.size();
  for (const std::string& text : attribute.t().string_data()) bytes += kBytesPerEntry + text.size();
  return bytes;
}

size_t CopiedBytes(const onnx::NodeProto& node, const BoundAttributes& attributes,
                   const std::string& prefix) {
  size_t bytes = prefix.size() + NodeName(node).size() + node.doc_string().size();
  for (const std::string& name : node.input()) bytes += kBytesPerEntry + name.size();
  for (const std::string& name : node.output()) {
    bytes += sizeof(Value) + 2 * (prefix.size() + name.size());
  }
  for (const auto& [name, bound] : attributes) bytes += CopiedBytes(*bound.proto);
  return bytes;
}

std::string OriginText(const OriginKey& key) {
  if (key.domain != kOnnxDomain) return key.ToString();
  return fmt::format("{}, opset {}", key.type, key.version);
}

int CountWithoutTrailingBlanks(const google::protobuf::RepeatedPtrField<std::string>& names) {
  int count = names.size();
  while (count > 0 && names[count - 1].empty()) --count;
  return count;
}

// An optimisation hint of the first opsets, and what ONNX leaves to tools.
bool IsIgnoredAttribute(std::string_view name) {
  return name == "consumed_inputs" || name.starts_with("__");
}

// Old models list a subgraph's weights among its inputs.
std::vector<const onnx::ValueInfoProto*> FedInputs(const onnx::GraphProto& graph) {
  llvm::StringSet<> weights;
  for (const onnx::TensorProto& weight : graph.initializer()) weights.insert(weight.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

}  // namespace

// What the importer of one node may ask of the scope around it.
class Scope::NodeScope final : public ImportScope {
 public:
  NodeScope(Scope& scope, const onnx::NodeProto& node)
      : scope_(scope), node_(node), attributes_(scope.BindAttributes(node)) {}

  const onnx::NodeProto& proto() const override {
    if (!RefersToArguments()) return node_;
    if (!resolved_) {
      resolved_ = node_;
      resolved_->clear_attribute();
      for (const auto& [name, bound] : attributes_) {
        (*resolved_->add_attribute() = *bound.proto).set_name(name);
      }
    }
    return *resolved_;
  }

  std::optional<Type> DeclaredOutputType(int index) const override {
    return index < node_.output_size() ? scope_.Hint(node_.output(index)) : std::nullopt;
  }

  Result<Type> TypeAttribute(std::string_view name) const override {
    const auto bound = attributes_.find(name);
    if (bound == attributes_.end()) return Missing("type", name);
    return DecodeType(bound->second.proto->tp());
  }

  Result<std::vector<Type>> DeclaredSubgraphInputs(std::string_view attribute) const override {
    ASSIGN_OR_RETURN(const BoundAttribute bound, GraphAttribute(attribute));
    std::vector<Type> types;
    for (const onnx::ValueInfoProto* input : FedInputs(bound.proto->g())) {
      const Result<Type> type = DecodeType(input->type());
      types.push_back(type.ok() ? *type : Type());
    }
    return types;
  }

  Result<ImportedSubgraphs> ImportSubgraphs(ArrayRef<SubgraphRequest> requests) override {
    ImportedSubgraphs imported;
    std::vector<std::unique_ptr<Graph>> graphs;
    std::deque<Region> regions;
    for (const SubgraphRequest& request : requests) {
      Graph& graph = *graphs.emplace_back(NewGraph(request));
      regions.emplace_back(graph, scope_.region_, imported.captures, /*hides_shapes=*/false);
      const Status status = Fill(regions.back(), request);
      if (status.ok()) continue;
      if (request.shape_error == nullptr || !FailsOnlyForTheseShapes(request, status))
        return status;
      *request.shape_error = status;
      regions.pop_back();
      graphs.back() = nullptr;
    }
    for (Region& region : regions) region.AddCaptureInputs();
    for (size_t i = 0; i < requests.size(); ++i) {
      imported.subgraphs.push_back({requests[i].attribute, std::move(graphs[i])});
    }
    return imported;
  }

  Result<std::vector<Value*>> InlineSubgraph(std::string_view attribute,
                                             ArrayRef<Value*> inputs) override {
    return ImportInto(scope_.region_, attribute, inputs);
  }

  Result<Attributes> DecodeAttributes(const OriginMapping& mapping) const {
    // A plugin reads the message itself, and an argument may go on to one.
    const bool is_builtin = mapping.plugin == nullptr;
    const Payload payload = is_builtin && !RefersToArguments() ? Payload::kTake : Payload::kKeep;
    Attributes attrs;
    for (const auto& [name, bound] : attributes_) {
      if (is_builtin && IsIgnoredAttribute(name)) continue;
      const auto value = scope_.state_.decoder.Decode(*bound.proto, payload);
      if (!value.ok()) return value.status().At(fmt::format("attribute \"{}\"", name));
      if (const std::optional<Attribute>& plain = *value) attrs.Set(name, *plain);
    }
    return attrs;
  }

 private:
  static Status Missing(std::string_view kind, std::string_view name) {
    return Invalid("the required attribute \"{}\" is missing", name)
        .Fix(fmt::format("give the node this attribute, of kind {}", kind));
  }

  static std::unique_ptr<Graph> NewGraph(const SubgraphRequest& request) {
    auto graph = std::make_unique<Graph>();
    graph->name = request.attribute;
    for (const Type& type : request.input_types) graph->AddInput("", type);
    return graph;
  }

  bool RefersToArguments() const {
    return llvm::any_of(node_.attribute(), [](auto& one) { return !one.ref_attr_name().empty(); });
  }

  Result<BoundAttribute> GraphAttribute(std::string_view name) const {
    const auto bound = attributes_.find(name);
    if (bound == attributes_.end() || !bound->second.proto->has_g()) return Missing("graph", name);
    return bound->second;
  }

  Result<std::vector<Value*>> ImportInto(Region& region, std::string_view attribute,
                                         ArrayRef<Value*> inputs) {
    ASSIGN_OR_RETURN(const BoundAttribute bound, GraphAttribute(attribute));
    const std::vector<const onnx::ValueInfoProto*> declared = FedInputs(bound.proto->g());
    if (declared.size() != inputs.size()) {
      return Invalid("{} has {} inputs, but gets {}", attribute, declared.size(), inputs.size())
          .Fix("give the subgraph one input for each value that its node passes");
    }
    Scope inner(*bound.scope, region);
    for (size_t i = 0; i < inputs.size(); ++i) {
      RETURN_IF_ERROR(inner.Define(declared[i]->name(), inputs[i]).At(attribute));
    }
    Result<std::vector<Value*>> outputs = inner.ImportGraph(bound.proto->g());
    if (!outputs.ok()) return outputs.status().At(attribute);
    return outputs;
  }

  Status Fill(Region& region, const SubgraphRequest& request) {
    Graph& graph = region.graph();
    const std::vector<Value*> inputs = graph.inputs().take_front(request.input_types.size());
    ASSIGN_OR_RETURN(const auto outputs, ImportInto(region, request.attribute, inputs));
    for (Value* output : outputs) graph.AddOutput(output->name, output);
    return OkStatus();
  }

  bool FailsOnlyForTheseShapes(const SubgraphRequest& request, const Status& failure) {
    if (failure.code() != Code::kParamInvalid || scope_.state_.met_unknown_operator) return false;
    // Inside such a trial the shapes are hidden already, and cannot be the cause.
    if (scope_.region_.hides_shapes()) return false;
    const std::unique_ptr<Graph> graph = NewGraph(request);
    std::vector<Value*> captures;
    Region trial(*graph, scope_.region_, captures, /*hides_shapes=*/true);
    return Fill(trial, request).ok();
  }

  Scope& scope_;
  const onnx::NodeProto& node_;
  BoundAttributes attributes_;
  mutable std::optional<onnx::NodeProto> resolved_;
};

Scope::Scope(ImportState& state, Region& region, const Opsets& opsets,
             const BoundAttributes& arguments, std::string prefix)
    : state_(state),
      region_(region),
      opsets_(opsets),
      arguments_(arguments),
      prefix_(std::move(prefix)) {}

Scope::Scope(const Scope& parent, Region& region)
    : Scope(parent.state_, region, parent.opsets_, parent.arguments_, parent.prefix_) {
  parent_ = &parent;
}

Status Scope::Define(const std::string& name, Value* value) {
  if (name.empty()) return OkStatus();
  if (!values_.try_emplace(name, value).second) {
    return Invalid("the value \"{}\" is defined twice", name).Fix("give each value its own name");
  }
  if (value != nullptr && value->name.empty()) value->name = prefix_ + name;
  return OkStatus();
}

Result<Value*> Scope::Find(const std::string& name) {
  if (name.empty()) return nullptr;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    const auto found = scope->values_.find(name);
    if (found != scope->values_.end()) return region_.Bring(found->second, scope->region_);
  }
  return Invalid("\"{}\" is not an input, an initializer or the output of a node", name)
      .Fix("correct the name, or restore what made this value");
}

std::optional<Type> Scope::Hint(const std::string& name) const {
  const onnx::TypeProto* proto = hints_.lookup(name);
  if (proto == nullptr) return std::nullopt;
  Result<Type> type = DecodeType(*proto);
  if (!type.ok()) return std::nullopt;
  const onnx::TensorShapeProto& shape = proto->tensor_type().shape();
  for (int axis = 0; axis < shape.dim_size(); ++axis) {
    const std::string& dim = shape.dim(axis).dim_param();
    if (!dim.empty()) type->shape.Set(axis, Dim::Named(dim));
  }
  return *type;
}

void Scope::CheckHint(const std::string& name, const Type& actual) {
  // The types in a subgraph may be those of a trial.
  if (parent_ != nullptr) return;
  const std::optional<Type> hint = Hint(name);
  if (!hint) return;
  if (hint->kind != actual.kind || hint->dtype != actual.dtype ||
      (actual.is_tensor() && ProvablyDiffer(hint->shape, actual.shape))) {
    state_.stale_hints.push_back(fmt::format("\"{}\" is {}, not {}", name, actual, *hint));
  }
}

template <typename Proto>
Status Scope::DefineWeight(const std::string& name, const Proto& proto) {
  const Result<Tensor> tensor = state_.decoder.Decode(proto, Payload::kTake);
  if (!tensor.ok()) return tensor.status().At(fmt::format("initializer \"{}\"", name));
  // Exporters repeat shared weights under one name. The last one counts.
  values_[name] = region_.graph().AddConstant(*tensor, name);
  return OkStatus();
}

Result<std::vector<Value*>> Scope::ImportGraph(const onnx::GraphProto& graph) {
  const size_t num_values = graph.input_size() + graph.initializer_size() +
                            graph.sparse_initializer_size() + graph.output_size();
  RETURN_IF_ERROR(
      CompileBudget::Keep(sizeof(Value) * num_values + kBytesPerEntry * graph.value_info_size()));
  for (const auto& info : graph.value_info()) hints_[info.name()] = &info.type();
  for (const auto& info : graph.output()) hints_[info.name()] = &info.type();
  for (const auto& weight : graph.initializer()) {
    RETURN_IF_ERROR(DefineWeight(weight.name(), weight));
  }
  for (const auto& weight : graph.sparse_initializer()) {
    RETURN_IF_ERROR(DefineWeight(weight.values().name(), weight));
  }
  RETURN_IF_ERROR(ImportNodes(graph.node()));

  std::vector<Value*> outputs;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const std::string place = fmt::format("output \"{}\"", output.name());
    const Result<Value*> value = Find(output.name());
    if (!value.ok()) return value.status().At(place);
    if (*value == nullptr) return Invalid("it has no value").At(place).Fix("connect it to a node");
    outputs.push_back(*value);
  }
  return outputs;
}

Status Scope::ImportNodes(const NodeList& nodes) {
  // CheckExpansion cannot foresee graphs that are passed to functions, or how often a body is read.
  if (state_.depth > kMaxNesting) return NestedTooDeeply();
  if ((state_.num_nodes += nodes.size()) > kMaxNodes) return TooManyNodes();
  ++state_.depth;
  const auto leave = llvm::make_scope_exit([&] { --state_.depth; });

  ASSIGN_OR_RETURN(const auto sorted, SortedNodes(nodes));
  for (const onnx::NodeProto* node : sorted) {
    const Callee callee = state_.operators.Resolve(*node, opsets_);
    if (const Status status = ImportNode(*node, callee); !status.ok()) {
      return status.At(fmt::format("node {} ({})", Quote(NodeName(*node)), OriginText(callee.key)));
    }
  }
  return OkStatus();
}

Status Scope::ImportNode(const onnx::NodeProto& node, const Callee& callee) {
  if (callee.key.domain == kOnnxDomain && !opsets_.contains(callee.key.domain)) {
    return Numbered(ErrorNumber::kNoOpset,
                    Invalid("the model does not say which opset of ONNX it uses"))
        .Fix("add the default domain to the model's opset_import");
  }
  if (callee.function == nullptr && callee.mapping == nullptr && !state_.import_unknown) {
    state_.met_unknown_operator = true;
    return Invalid("the operator is unknown");
  }
  if (state_.depth > 1) {
    RETURN_IF_ERROR(CompileBudget::Keep(CopiedBytes(node, BindAttributes(node), prefix_)));
  }
  std::vector<Value*> inputs;
  for (const std::string& name : node.input()) {
    ASSIGN_OR_RETURN(inputs.emplace_back(), Find(name));
  }
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();

  ASSIGN_OR_RETURN(const std::vector<Value*> outputs, callee.function != nullptr
                                                          ? Call(*callee.function, node, inputs)
                                                          : Translate(callee, node, inputs));
  for (int i = 0; i < node.output_size(); ++i) {
    const std::string& name = node.output(i);
    if (name.empty()) continue;
    if (i >= outputs.size() || outputs[i] == nullptr) {
      return Invalid("the operator has no output {}, which the node calls \"{}\"", i, name)
          .Fix("remove that output from the node");
    }
    RETURN_IF_ERROR(Define(name, outputs[i]));
    CheckHint(name, outputs[i]->type);
  }
  return OkStatus();
}

BoundAttributes Scope::BindAttributes(const onnx::NodeProto& node) const {
  BoundAttributes bound;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      bound[attribute.name()] = {&attribute, this};
    } else if (const auto passed = arguments_.find(attribute.ref_attr_name());
               passed != arguments_.end()) {
      bound[attribute.name()] = passed->second;
    }
  }
  return bound;
}

Result<std::vector<Value*>> Scope::Call(const LocalFunction& function, const onnx::NodeProto& node,
                                        ArrayRef<Value*> inputs) {
  const onnx::FunctionProto& proto = *function.proto;
  if (llvm::is_contained(state_.open_calls, &function)) {
    return Invalid("the function \"{}\" calls itself", proto.name())
        .Fix("ONNX functions may not be recursive; write the repetition as a Loop");
  }
  if (inputs.size() > proto.input_size()) {
    return Invalid("the function has {} inputs, but gets {}", proto.input_size(), inputs.size())
        .Fix("make the call match the function's definition");
  }
  RETURN_IF_ERROR(CompileBudget::Keep(
      kBytesPerEntry * (proto.input_size() + proto.output_size() + function.defaults.size())));
  state_.open_calls.push_back(&function);
  const auto leave = llvm::make_scope_exit([&] { state_.open_calls.pop_back(); });

  BoundAttributes arguments = BindAttributes(node);
  Scope body(state_, region_, function.opsets, arguments, prefix_ + NodeName(node) + "/");
  for (const onnx::AttributeProto& fallback : function.defaults) {
    arguments.emplace(fallback.name(), BoundAttribute{&fallback, &body});
  }
  for (int i = 0; i < proto.input_size(); ++i) {
    RETURN_IF_ERROR(body.Define(proto.input(i), i < inputs.size() ? inputs[i] : nullptr));
  }
  RETURN_IF_ERROR(body.ImportNodes(proto.node()));
  std::vector<Value*> outputs;
  for (const std::string& name : proto.output()) {
    ASSIGN_OR_RETURN(Value * output, body.Find(name));
    // The model knows it by the caller's name.
    if (output != nullptr && output->name == body.prefix_ + name) output->name.clear();
    outputs.push_back(output);
  }
  return outputs;
}

Result<std::vector<Value*>> Scope::Translate(const Callee& callee, const onnx::NodeProto& node,
                                             std::vector<Value*> inputs) {
  RETURN_IF_ERROR(CheckImporterKnowsOpset(callee));
  const OriginMapping none;
  const OriginMapping& mapping = callee.mapping != nullptr ? *callee.mapping : none;
  if (mapping.plugin != nullptr && mapping.key.version != callee.key.version) {
    state_.notes.insert(fmt::format("{} is not registered; using the parser plugin of {} in {}",
                                    callee.key.ToString(), mapping.key.ToString(),
                                    PackageLabel(mapping.library)));
  } else if (mapping.plugin != nullptr && HasBuiltInImporter(callee.key)) {
    state_.notes.insert(fmt::format("the parser plugin in {} replaces the built-in {}",
                                    PackageLabel(mapping.library), callee.key.ToString()));
  }
  NodeScope scope(*this, node);
  ImportContext context(region_.graph(), scope, state_.operators.resolver());
  context.key = callee.key;
  context.name = prefix_ + NodeName(node);
  context.inputs = std::move(inputs);
  context.outputs.resize(CountWithoutTrailingBlanks(node.output()));
  ASSIGN_OR_RETURN(context.attrs, scope.DecodeAttributes(mapping));
  context.SetPlace(context.name, OriginText(callee.key));

  const Status status = mapping.plugin != nullptr
                            ? RunParserPlugin(*mapping.plugin, context, &state_.warned_attributes)
                        : mapping.importer != nullptr ? mapping.importer(context)
                                                      : state_.import_unknown(node, *this, context);
  // The first failure is the cause: what follows it has worked on values without a type.
  RETURN_IF_ERROR(context.status());
  RETURN_IF_ERROR(status);
  return std::move(context.outputs);
}

}  // namespace openatc
