#include "parser/plugin/run_plugin.h"

#include <llvm/ADT/StringExtras.h>
#include <onnx/onnx_pb.h>

#include <numeric>
#include <set>

#include "base/log.h"
#include "base/printable.h"
#include "base/quote.h"
#include "io/tensor_proto.h"
#include "parser/plugin/attribute_watch.h"
#include "parser/plugin/graph_to_ir.h"
#include "parser/plugin/ir_to_graph.h"
#include "parser/plugin/message_view.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/operator_node.h"
#include "plugin/ge/registration.h"
#include "plugin/guard.h"
#include "plugin/origin_attr.h"
#include "plugin/packages.h"
#include "plugin/plugin_activity.h"
#include "proto/onnx/ge_onnx.pb.h"

namespace openatc {
namespace {

using ge::HandleAccess;
using Values = std::vector<Value*>;

// Shares a node's values out among the dynamic ports that have a count, and sets the counts that
// were left out.
Status FitCountedPorts(PortSide side, size_t num_values, ge::Operator& op) {
  GeOperator& impl = *HandleAccess::Of(op);
  const auto& ports = impl.declared(side);
  if (llvm::all_of(ports, [](const auto& port) { return port.count.empty(); })) return OkStatus();
  const auto misfit = [&] {
    std::set<std::string> counts;
    for (const PortDef& port : ports) counts.insert(port.count);
    counts.erase("");
    return Invalid("its {} {} cannot be shared out among the ports of {}", num_values,
                   side == PortSide::kInput ? "inputs" : "outputs", impl.type)
        .Fix("give the number of values of each list, in " + llvm::join(counts, " and "));
  };
  const auto count_of = [&](const PortDef& port) {
    int64_t count = 1;
    if (!port.count.empty() && op.GetAttr(port.count, count) != ge::GRAPH_SUCCESS) count = -1;
    return count;
  };
  auto left = static_cast<int64_t>(num_values);
  std::vector<std::string> open;  // a count for each port whose count the node leaves out
  for (const PortDef& port : ports) {
    if (!port.count.empty() && !impl.attrs.contains(port.count)) {
      open.push_back(port.count);
      continue;
    }
    const int64_t count = count_of(port);
    if (count < 0 || std::cmp_greater(count, num_values)) return misfit();
    left -= count;
  }
  if (!open.empty() && std::equal(open.begin() + 1, open.end(), open.begin())) {
    if (left < 0 || left % std::ssize(open) != 0) return misfit();
    op.SetAttr(open[0], static_cast<int64_t>(left / std::ssize(open)));
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].count.empty()) continue;
    const int64_t count = count_of(ports[i]);
    if (count < 0 || std::cmp_greater(count, num_values)) return misfit();
    impl.CreateInstances(side, impl.declared(side)[i].name, count);
  }
  return impl.ports(side).size() < num_values ? misfit() : OkStatus();
}

// One node, on its way through one plugin.
class PluginImport {
 public:
  PluginImport(const ParserPlugin& plugin, ImportContext& c, std::set<std::string>* warned,
               const ge::Operator* plain_source)
      : plugin_(plugin),
        c_(c),
        warned_(warned),
        plain_source_(plain_source),
        origin_(c.key.ToString()),
        inputs_(c.inputs) {}

  Status Run() {
    const PluginActivity activity(c_.name, origin_);
    RETURN_IF_ERROR(CreateOperator());
    RETURN_IF_ERROR(ParseParams());
    RETURN_IF_ERROR(CheckNoAttributeIsLost());
    RETURN_IF_ERROR(ArrangeInputs());
    RETURN_IF_ERROR(FitCountedPorts(PortSide::kInput, inputs_.size(), handle_));
    RETURN_IF_ERROR(FitCountedPorts(PortSide::kOutput, c_.num_outputs(), handle_));
    FitDynamicPort(PortSide::kInput, inputs_.size());
    FitDynamicPort(PortSide::kOutput, c_.num_outputs());
    RETURN_IF_ERROR(ParseSubgraphs());
    DescribePorts();
    const ParserPlugin* expander = FindExpander();
    const Result<Values> added = expander ? Expand(*expander) : AddOperator();
    // Also after a failure, which a misspelt attribute may have caused.
    if (added.ok() || expander == nullptr) WarnOfUnreadAttributes(expander != nullptr);
    ASSIGN_OR_RETURN(const Values outputs, added);
    if (outputs.size() < c_.num_outputs()) {
      return Invalid("the node has {} outputs, but {} gives {}", c_.num_outputs(),
                     expander ? "the graph from ParseOpToGraphFn" : op().type, outputs.size())
          .Fix("make the plugin give one for each of the node's outputs");
    }
    return c_.Return(outputs);
  }

  ~PluginImport() { op().constant_of = nullptr; }

 private:
  GeOperator& op() { return *HandleAccess::Of(handle_); }

  NodePlace Place() { return {c_.resolver(), c_.graph(), c_.name, origin_}; }

  Status Call(const ParserPlugin& plugin, std::string_view name, FunctionRef<uint32_t()> call) {
    return CallPlugin({name, plugin.ge_type, plugin.library}, call);
  }

  Status CreateOperator() {
    Result<ge::Operator> created = CreateGeOperator(c_.name, plugin_.ge_type);
    // An operator that is always expanded has no use for a prototype.
    if (!created.ok() && plugin_.parse_op_to_graph)
      created = ge::Operator(c_.name, plugin_.ge_type);
    ASSIGN_OR_RETURN(handle_, created);
    watch_.WatchOperator(handle_);
    return OkStatus();
  }

  std::shared_ptr<onnx::NodeProto> Message() const {
    auto message = std::make_shared<onnx::NodeProto>(c_.scope().proto());
    message->set_name(c_.name);
    message->set_op_type(origin_);
    for (onnx::AttributeProto& attribute : *message->mutable_attribute()) {
      const Attribute* decoded = c_.attrs.Find(attribute.name());
      if (attribute.t().external_data().empty() || decoded == nullptr ||
          decoded->kind() != AttrKind::kTensor) {
        continue;
      }
      onnx::TensorProto& tensor = *attribute.mutable_t();
      tensor.set_raw_data(RawDataOf(decoded->AsTensor()));
      tensor.clear_external_data();
      tensor.clear_data_location();
    }
    return message;
  }

  Status ParseParams() {
    if (plugin_.parse_params_by_operator) {
      const ge::Operator source =
          plain_source_ ? *plain_source_ : SourceOperator(c_.name, origin_, *Message());
      plain_source_ ? watch_.WatchOperator(source) : watch_.WatchJson(source);
      return Call(plugin_, "ParseParamsByOperatorFn",
                  [&] { return plugin_.parse_params_by_operator(source, handle_); });
    }
    if (plugin_.parse_params) {
      const ge::onnx::NodeProto node(watch_.WatchMessage(ViewFields(Message())));
      return Call(plugin_, "ParseParamsFn", [&] { return plugin_.parse_params(&node, handle_); });
    }
    // Without a callback, attributes keep their names.
    for (const auto& [name, value] : c_.attrs) {
      const AttrDef* declared = op().prototype.FindAttr(name);
      const AttrType type = declared ? declared->type() : PlainTypeOf(value.kind());
      const Result<Attribute> given =
          op().prototype.maps_by_name ? ToStoredDTypes(value, type) : value;
      const Result<ge::AttrValue> mapped = given.ok() ? ToGe(*given, type) : given.status();
      if (!mapped.ok()) return mapped.status().At(fmt::format("attribute \"{}\"", name));
      handle_.SetAttr(name, *mapped);
    }
    return OkStatus();
  }

  // A default that takes the place of the node's value would give a wrong answer in silence.
  Status CheckNoAttributeIsLost() {
    for (const AttrDef& attr : op().prototype.attrs) {
      const Attribute* given = c_.attrs.Find(attr.name);
      if (!attr.default_value || op().attrs.contains(attr.name) || given == nullptr) continue;
      Result<Attribute> wanted = ToStoredDTypes(*given, attr.type());
      if (wanted.ok()) wanted = ConvertAttribute(*wanted, attr.kind);
      if (wanted.ok() && wanted->SameAs(*attr.default_value)) continue;
      return Error(Code::kPlugin,
                   "the node has the attribute \"{}\", but the callback in {} does not set it, so "
                   "{} would get its default instead",
                   attr.name, plugin_.library, op().type)
          .Fix(
              "call SetAttr there (AutoMappingByOpFn does not unpack ONNX attributes), or register "
              "no callback");
    }
    return OkStatus();
  }

  void WarnOfUnreadAttributes(bool is_expanded) {
    if (warned_ == nullptr) return;
    const bool reaches_kernel = !is_expanded && HasClass(c_.resolver(), op());
    for (const auto& [name, remedy] : watch_.Find(c_, handle_, reaches_kernel)) {
      if (!warned_->insert(origin_ + " " + name).second) continue;
      Warn(fmt::format(
          "node {} ({}) has the attribute {}, which the plugin in {} does not read: {}",
          Quote(c_.name), Printable(origin_), Quote(name), PackageLabel(plugin_.library), remedy));
    }
  }

  bool IsDropped(int input) const {
    return llvm::any_of(plugin_.dropped_inputs, [&](const ParserPlugin::DroppedInput& rule) {
      bool value = false;
      if (rule.index != input) return false;
      if (rule.attr.empty()) return rule.origin == origin_ || rule.origin == c_.key.type;
      return handle_.GetAttr(rule.attr, value) == ge::GRAPH_SUCCESS && value == rule.value;
    });
  }

  Status ArrangeInputs() {
    inputs_.clear();
    for (int i = 0; i < c_.num_inputs(); ++i) {
      if (!IsDropped(i)) inputs_.push_back(c_.inputs[i]);
    }
    const std::vector<int32_t>& order = plugin_.input_order;
    if (order.empty()) return OkStatus();
    std::vector<int32_t> ports(std::max(order.size(), inputs_.size()));
    std::iota(ports.begin(), ports.end(), 0);
    if (!std::is_permutation(order.begin(), order.end(), ports.begin(), ports.end())) {
      return PluginFault({"InputReorderVector", plugin_.ge_type, plugin_.library},
                         fmt::format("is no order of the node's {} inputs", inputs_.size()));
    }
    Values ordered(order.size());
    for (size_t i = 0; i < inputs_.size(); ++i) ordered[order[i]] = inputs_[i];
    inputs_ = std::move(ordered);
    return OkStatus();
  }

  // Null unless there is exactly one.
  const PortDef* OnlyDynamicPort(PortSide side) {
    const auto is_dynamic = [](const auto& port) { return port.arity == Arity::kDynamic; };
    const std::vector<PortDef>& ports = op().declared(side);
    return llvm::count_if(ports, is_dynamic) == 1 ? &*llvm::find_if(ports, is_dynamic) : nullptr;
  }

  // Where the callback has created no instances, and only one number of them would fit.
  void FitDynamicPort(PortSide side, size_t num_values) {
    const PortDef* port = OnlyDynamicPort(side);
    const size_t num_static = op().declared(side).size() - 1;
    if (port == nullptr || op().ports(side).size() != num_static || num_values <= num_static)
      return;
    op().CreateInstances(side, port->name, num_values - num_static);
  }

  // Among the plugins in use that have this node's GE type.
  const ParserPlugin* FindSibling(FunctionRef<bool(const OriginMapping&)> is_wanted) {
    for (const OriginMapping* mapping : ListOrigins(Framework::kOnnx)) {
      if (mapping->plugin && mapping->plugin->ge_type == plugin_.ge_type && is_wanted(*mapping)) {
        return mapping->plugin.get();
      }
    }
    return nullptr;
  }

  const ParserPlugin* FindExpander() {
    std::string original;
    handle_.GetAttr("original_type", original);
    const Result<OriginKey> key = ParseOnnxOrigin(original);
    const ParserPlugin* own = plugin_.parse_op_to_graph ? &plugin_ : nullptr;
    if (!key.ok() || (own && llvm::is_contained(plugin_.origins, original))) return own;
    const ParserPlugin* named = FindSibling([&](const OriginMapping& mapping) {
      return mapping.plugin->parse_op_to_graph && mapping.key.ToString() == key->ToString();
    });
    return named != nullptr ? named : own;
  }

  // The node's graph attributes that the prototype declares. A graph's own inputs are the last of
  // the node's.
  Result<std::vector<SubgraphRequest>> SubgraphRequests() {
    std::vector<SubgraphRequest> requests;
    for (const PortDef& port : op().prototype.graphs) {
      const auto is_it = [&](const auto& attr) { return attr.has_g() && attr.name() == port.name; };
      if (llvm::none_of(c_.scope().proto().attribute(), is_it)) continue;
      ASSIGN_OR_RETURN(std::vector<Type> types, c_.scope().DeclaredSubgraphInputs(port.name));
      const ArrayRef<Value*> own = ArrayRef<Value*>(inputs_).take_back(types.size());
      for (size_t i = 0; own.size() == types.size() && i < own.size(); ++i) {
        if (own[i] != nullptr) types[i] = own[i]->type;
      }
      requests.push_back({port.name, std::move(types)});
    }
    return requests;
  }

  Status ParseSubgraphs() {
    ASSIGN_OR_RETURN(const std::vector<SubgraphRequest> requests, SubgraphRequests());
    if (requests.empty()) return OkStatus();
    ASSIGN_OR_RETURN(const ImportedSubgraphs imported, c_.scope().ImportSubgraphs(requests));
    Values captures = imported.captures;
    llvm::stable_sort(captures, [](const Value* a, const Value* b) { return a->name < b->name; });
    const int num_inputs = static_cast<int>(inputs_.size());
    for (const Subgraph& subgraph : imported.subgraphs) {
      ASSIGN_OR_RETURN(const ge::Graph graph, ExposeGraph(*subgraph.graph));
      GeGraph& impl = HandleAccess::Of(graph);
      const int num_own = static_cast<int>(impl.inputs.size() - captures.size());
      for (int i = 0; i < impl.inputs.size(); ++i) {
        const int index =
            i < num_own
                ? i
                : num_own + llvm::find(captures, imported.captures[i - num_own]) - captures.begin();
        impl.inputs[i]->attrs.insert_or_assign("index", index);
        impl.parent_inputs[index] = num_inputs - num_own + index;
      }
      impl.name = fmt::format("{}_{}", c_.name, subgraph.name);
      op().subgraphs[subgraph.name] = {[graph] { return graph; }};
      RETURN_IF_ERROR(PostProcess(graph));
    }
    // An operator with a class and no dynamic input has no use for what its subgraphs capture.
    if (const PortDef* port = OnlyDynamicPort(PortSide::kInput)) {
      const size_t count = handle_.GetDynamicInputNum(port->name) + captures.size();
      op().CreateInstances(PortSide::kInput, port->name, count);
      llvm::append_range(inputs_, captures);
    }
    return OkStatus();
  }

  Status PostProcess(const ge::Graph& graph) {
    const auto has_one = [](const OriginMapping& m) { return bool(m.plugin->parse_subgraph_post); };
    const ParserPlugin* plugin = plugin_.parse_subgraph_post ? &plugin_ : FindSibling(has_one);
    if (plugin == nullptr) return OkStatus();
    return Call(*plugin, "ParseSubgraphPostFn", [&] {
      return plugin->parse_subgraph_post(ge::AscendString(graph.GetName()), graph);
    });
  }

  // Formats that the callback has set are kept, since the lowering of Conv2D reads them.
  void DescribePorts() {
    for (size_t i = 0; i < std::min(inputs_.size(), op().inputs.size()); ++i) {
      if (inputs_[i] == nullptr) continue;
      ge::TensorDesc desc = ToGeDesc(inputs_[i]->type);
      desc.SetFormat(op().Describe(PortSide::kInput, i).GetFormat());
      op().inputs[i].desc = desc;
    }
    op().constant_of = [this](size_t input) {
      return input < inputs_.size() && inputs_[input] ? inputs_[input]->constant() : nullptr;
    };
  }

  Result<Values> Expand(const ParserPlugin& expander) {
    ge::Graph graph(c_.name);
    RETURN_IF_ERROR(Call(expander, "ParseOpToGraphFn",
                         [&] { return expander.parse_op_to_graph(handle_, graph); }));
    Result<Values> outputs = InlineGeGraph(Place(), graph, inputs_);
    if (outputs.ok()) return outputs;
    return outputs.status().At("the graph from ParseOpToGraphFn in " + expander.library);
  }

  Result<Values> AddOperator() {
    if (inputs_.size() > op().inputs.size()) {
      return Invalid("the node has {} inputs, but {} has {} ports", inputs_.size(), op().type,
                     op().inputs.size())
          .Fix("declare a port for each in REG_OP, and create the instances of dynamic ones");
    }
    Dims hints;
    for (const int port : SlotOrder(op(), PortSide::kOutput)) {
      hints.push_back(
          static_cast<int64_t>(c_.scope().DeclaredOutputType(port).value_or(Type()).dtype));
    }
    op().hidden_attrs.Set(kTypeHintsAttr, hints);
    if (op().prototype.maps_by_name) op().hidden_attrs.Set(kOriginAttr, origin_);
    return AddGeOperator(Place(), op(), inputs_);
  }

  const ParserPlugin& plugin_;
  ImportContext& c_;
  std::set<std::string>* warned_;
  const ge::Operator* plain_source_;
  const std::string origin_;
  Values inputs_;
  ge::Operator handle_;
  AttributeWatch watch_;
};

}  // namespace

Status RunParserPlugin(const ParserPlugin& plugin, ImportContext& c, std::set<std::string>* warned,
                       const ge::Operator* plain_source) {
  return PluginImport(plugin, c, warned, plain_source).Run();
}

bool HasBuiltInImporter(const OriginKey& key) {
  return llvm::any_of(ListOrigins(key.framework), [&](const OriginMapping* mapping) {
    return mapping->importer != nullptr && mapping->key.type == key.type &&
           mapping->key.domain == key.domain && mapping->key.version <= key.version;
  });
}

}  // namespace openatc
