#include "plugin/api/schema.h"

#include <llvm/ADT/StringExtras.h>

#include <bit>
#include <set>
#include <utility>

#include "plugin/api/context.h"
#include "plugin/ge/node_form.h"

namespace openatc {
namespace {

static_assert(static_cast<Arity>(OPENATC_DYNAMIC) == Arity::kDynamic);

Status ReadPorts(GeSide side, const openatc_schema_port* given, size_t count,
                 std::vector<GePrototype::Port>& ports, std::vector<ApiSchema::PortType>& types) {
  if (count > 0 && given == nullptr) return Invalid("its ports are null");
  std::set<std::string> names;
  const auto is_dynamic = [](const auto& port) { return port.arity == OPENATC_DYNAMIC; };
  const auto num_dynamic = llvm::count_if(ArrayRef(given, count), is_dynamic);
  for (const openatc_schema_port& port : ArrayRef(given, count)) {
    if (port.name == nullptr || !names.insert(port.name).second) {
      return Invalid("each port needs a name of its own");
    }
    const bool is_allowed = port.arity == OPENATC_REQUIRED ||
                            (port.arity == OPENATC_OPTIONAL && side == GeSide::kInput) ||
                            (is_dynamic(port) && (num_dynamic == 1 || port.count != nullptr));
    if (!is_allowed) {
      return Invalid(
          "the port {} is an optional output, or one of several dynamic ones without a count",
          port.name);
    }
    ports.push_back({port.name, static_cast<Arity>(port.arity)});
    types.push_back({port.symbol == nullptr ? "" : port.symbol, port.dtypes,
                     port.count != nullptr && is_dynamic(port) ? port.count : ""});
  }
  return OkStatus();
}

// Ports name their types through the symbols of an OpDef, so that the one checker serves.
void TypePorts(const std::vector<ApiSchema::PortType>& types, std::vector<PortDef>& ports,
               OpDef& def) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const ApiSchema::PortType& type = types[i];
    if (type.symbol.empty() && type.dtypes == 0) continue;
    const int first = std::countr_zero(type.dtypes);
    if (type.symbol.empty() && std::has_single_bit(type.dtypes) && first < kNumDTypes) {
      ports[i].type = NameOf(static_cast<DType>(first));
      continue;
    }
    ports[i].type = type.symbol.empty() ? fmt::format("#{}", def.symbols.size()) : type.symbol;
    def.symbols.emplace_back(ports[i].type, TypesIn(type.dtypes));
  }
}

// Whether the types of a node's values cannot be told from their positions alone.
bool NeedsNodeForTypes(const ApiSchema& schema) {
  const auto needs_node = [&](const ApiSchema::PortType& port) {
    return !port.count.empty() || schema.prototype.FindAttr(port.symbol) != nullptr;
  };
  return llvm::any_of(schema.input_types, needs_node) ||
         llvm::any_of(schema.output_types, needs_node);
}

// Gives `flat` a port for each of the node's values on one side.
Status FlattenPorts(const ApiSchema& schema, const OpDef& typed, const Node& node, GeSide side,
                    OpDef& flat) {
  const bool is_input = side == GeSide::kInput;
  ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, schema.prototype, side));
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    const PortDef& port = (is_input ? typed.inputs : typed.outputs)[i];
    const ApiSchema::PortType& type = (is_input ? schema.input_types : schema.output_types)[i];
    const int size = starts[i + 1] - starts[i];
    const auto dtypes =
        type.symbol.empty() ? std::nullopt : DTypesOfAttr(node, schema.prototype, type.symbol);
    const bool is_list = dtypes && node.attrs.Get(type.symbol).kind() == AttrKind::kListInt;
    if ((!type.count.empty() && node.attrs.Int(type.count) != size) ||
        (is_list && dtypes->size() != size)) {
      return Invalid("its port {} has {} values, which its attribute {} contradicts", port.name,
                     size, is_list ? type.symbol : type.count)
          .Fix("make the two agree");
    }
    for (int value = 0; value < size; ++value) {
      PortDef& added = (is_input ? flat.inputs : flat.outputs).emplace_back(port);
      added.arity = Arity::kRequired;
      if (!dtypes) continue;
      const DType dtype = (*dtypes)[is_list ? value : 0];
      const auto has_name = [&](const auto& symbol) { return symbol.first == type.symbol; };
      const TypeSet allowed = llvm::find_if(typed.symbols, has_name)->second;
      if (!allowed.Has(dtype)) {
        return Invalid("its attribute {} is {}, where {} takes {}", type.symbol, dtype, typed.name,
                       allowed)
            .Fix("give one of those, by its number in ONNX");
      }
      added.type = NameOf(dtype);
    }
  }
  return OkStatus();
}

Status RunRule(const ApiSchema& schema, const std::string& library, InferContext& c) {
  ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfNode(c.node(), schema.prototype));
  openatc_context context(c.node(), schema.prototype, library, std::move(attrs));
  context.schema = &schema;
  RETURN_IF_ERROR(context.Describe(c, c.outputs()));
  if (schema.infer == nullptr) return OkStatus();
  context.rule = &c;
  return context.Call("the shape rule", [&] { return schema.infer(&context, schema.user); });
}

}  // namespace

Result<ApiSchema> ApiSchema::Of(const openatc_schema& given) {
  ApiSchema schema{.doc = given.doc ? given.doc : "",
                   .infer = given.infer,
                   .user = given.user,
                   .flags = given.flags};
  GePrototype& prototype = schema.prototype;
  if (given.num_outputs == 0) return Invalid("it has no output");
  RETURN_IF_ERROR(ReadPorts(GeSide::kInput, given.inputs, given.num_inputs, prototype.inputs,
                            schema.input_types));
  RETURN_IF_ERROR(ReadPorts(GeSide::kOutput, given.outputs, given.num_outputs, prototype.outputs,
                            schema.output_types));
  if (given.num_attrs > 0 && given.attrs == nullptr) return Invalid("its attributes are null");
  for (const openatc_attr& attr : ArrayRef(given.attrs, given.num_attrs)) {
    ASSIGN_OR_RETURN(
        GePrototype::Attr declared,
        DeclareAttr(attr, /*needs_default=*/(given.flags & OPENATC_KERNEL_APPLIES_DEFAULTS) == 0));
    if (prototype.FindAttr(declared.name)) return Invalid("it has two attributes {}", attr.name);
    prototype.attrs.push_back(std::move(declared));
  }
  for (const PortType& port : llvm::concat<PortType>(schema.input_types, schema.output_types)) {
    const GePrototype::Attr* count = prototype.FindAttr(port.count);
    if (port.count.empty() || (count != nullptr && count->type == GeAttrType::kInt)) continue;
    return Invalid("the count {} is not one of its int attributes", port.count);
  }
  return schema;
}

TypeSet TypesIn(uint64_t dtypes) {
  TypeSet types;
  for (int number = 1; number < kNumDTypes; ++number) {
    if (dtypes == 0 || (dtypes >> number & 1) != 0) types = {types, static_cast<DType>(number)};
  }
  return types;
}

Status FitCountedPorts(const ApiSchema& schema, GeSide side, size_t num_values, ge::Operator& op) {
  GeOperator& impl = *ge::HandleAccess::Of(op);
  const auto& ports = side == GeSide::kInput ? schema.input_types : schema.output_types;
  if (llvm::all_of(ports, [](const auto& port) { return port.count.empty(); })) return OkStatus();
  const auto misfit = [&] {
    std::set<std::string> counts;
    for (const ApiSchema::PortType& port : ports) counts.insert(port.count);
    counts.erase("");
    return Invalid("its {} {} cannot be shared out among the ports of {}", num_values,
                   side == GeSide::kInput ? "inputs" : "outputs", impl.type)
        .Fix("give the number of values of each list, in " + llvm::join(counts, " and "));
  };
  const auto count_of = [&](const ApiSchema::PortType& port) {
    int64_t count = 1;
    if (!port.count.empty() && op.GetAttr(port.count, count) != ge::GRAPH_SUCCESS) count = -1;
    return count;
  };
  auto left = static_cast<int64_t>(num_values);
  std::vector<std::string> open;  // a count for each port whose count the node leaves out
  for (const ApiSchema::PortType& port : ports) {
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

void AttachApiSchema(const ApiSchema& schema, const std::string& library, OpDef& def) {
  OpDef typed = def;
  TypePorts(schema.input_types, typed.inputs, typed);
  TypePorts(schema.output_types, typed.outputs, typed);
  if (!NeedsNodeForTypes(schema)) def = typed;
  def.infer_type = [&schema, typed](InferContext& c) {
    OpDef flat{.name = typed.name, .symbols = typed.symbols};
    RETURN_IF_ERROR(FlattenPorts(schema, typed, c.node(), GeSide::kInput, flat));
    RETURN_IF_ERROR(FlattenPorts(schema, typed, c.node(), GeSide::kOutput, flat));
    return RunTypeRule(flat, c);
  };
  def.accepts_unranked = (schema.flags & OPENATC_RULE_TAKES_UNRANKED) != 0;
  def.infer_shape = [&schema, &library](InferContext& c) { return RunRule(schema, library, c); };
}

}  // namespace openatc
