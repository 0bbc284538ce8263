#include "plugin/api/schema.h"

#include <set>
#include <utility>

#include "plugin/api/context.h"
#include "plugin/packages.h"
#include "register/definition/node_form.h"

namespace openatc {
namespace {

static_assert(static_cast<Arity>(OPENATC_DYNAMIC) == Arity::kDynamic);

Status ReadPorts(PortSide side, const openatc_schema_port* given, size_t count, OpDef& def) {
  if (count > 0 && given == nullptr) return Invalid("its ports are null");
  std::set<std::string> names;
  const auto is_dynamic = [](const auto& port) { return port.arity == OPENATC_DYNAMIC; };
  const auto num_dynamic = llvm::count_if(ArrayRef(given, count), is_dynamic);
  for (const openatc_schema_port& port : ArrayRef(given, count)) {
    if (port.name == nullptr || !names.insert(port.name).second) {
      return Invalid("each port needs a name of its own");
    }
    const bool is_allowed = port.arity == OPENATC_REQUIRED ||
                            (port.arity == OPENATC_OPTIONAL && side == PortSide::kInput) ||
                            (is_dynamic(port) && (num_dynamic == 1 || port.count != nullptr));
    if (!is_allowed) {
      return Invalid(
          "the port {} is an optional output, or one of several dynamic ones without a count",
          port.name);
    }
    PortDef added{port.name, static_cast<Arity>(port.arity), port.symbol ? port.symbol : ""};
    if (!added.type.empty() && def.FindSymbol(added.type) == nullptr) {
      def.symbols.emplace_back(added.type, TypesIn(port.dtypes));
    }
    if (port.dtypes != 0) added.List(TypesIn(port.dtypes));
    if (port.count != nullptr && is_dynamic(port)) added.count = port.count;
    const AttrDef* counter = def.FindAttr(added.count);
    if (!added.count.empty() && (counter == nullptr || counter->type() != AttrType::kInt)) {
      return Invalid("the count {} is not one of its int attributes", added.count);
    }
    (side == PortSide::kInput ? def.inputs : def.outputs).push_back(std::move(added));
  }
  return OkStatus();
}

// Gives `flat` a port for each of the node's values on one side, so that the one checker serves.
Status FlattenPorts(const Node& node, PortSide side, OpDef& flat) {
  ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, side));
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    PortDef port = node.def->ports(side)[i];
    const int size = starts[i + 1] - starts[i];
    const TypeSet* allowed = node.def->FindSymbol(port.type);
    const auto dtypes = allowed == nullptr ? std::nullopt : DTypesOfAttr(node, port.type);
    const bool is_list = dtypes && node.attrs.Get(port.type).kind() == AttrKind::kListInt;
    if ((!port.count.empty() && node.attrs.Int(port.count) != size) ||
        (is_list && dtypes->size() != size)) {
      return Invalid("its port {} has {} values, which its attribute {} contradicts", port.name,
                     size, is_list ? port.type : port.count)
          .Fix("make the two agree");
    }
    if (port.type.empty() && port.listed) {
      port.type = fmt::format("#{}", flat.symbols.size());
      flat.symbols.emplace_back(port.type, *port.listed);
    }
    for (int value = 0; value < size; ++value) {
      PortDef& added = (side == PortSide::kInput ? flat.inputs : flat.outputs).emplace_back(port);
      added.arity = Arity::kRequired;
      if (!dtypes) continue;
      const DType dtype = (*dtypes)[is_list ? value : 0];
      if (!allowed->Has(dtype)) {
        return Invalid("its attribute {} is {}, where {} takes {}", port.type, dtype, flat.name,
                       *allowed)
            .Fix("give one of those, by its number in ONNX");
      }
      added.type = NameOf(dtype);
    }
  }
  return OkStatus();
}

Status InferTypes(InferContext& c) {
  OpDef flat{.name = c.node().op(), .symbols = c.node().def->symbols};
  RETURN_IF_ERROR(FlattenPorts(c.node(), PortSide::kInput, flat));
  RETURN_IF_ERROR(FlattenPorts(c.node(), PortSide::kOutput, flat));
  return RunTypeRule(flat, c);
}

}  // namespace

Result<OpDef> ReadSchema(const openatc_schema& given) {
  OpDef def{.set = OpSet::kCustom,
            .name = given.name,
            .doc = given.doc ? given.doc : "",
            .infer_type = InferTypes,
            .infers_types = true,
            .maps_by_name = true,
            .kernel_applies_defaults = (given.flags & OPENATC_KERNEL_APPLIES_DEFAULTS) != 0,
            .accepts_unranked = (given.flags & OPENATC_RULE_TAKES_UNRANKED) != 0,
            .takes_strings = (given.flags & OPENATC_TAKES_STRINGS) != 0};
  if (given.num_outputs == 0) return Invalid("it has no output");
  if (given.num_attrs > 0 && given.attrs == nullptr) return Invalid("its attributes are null");
  for (const openatc_attr& attr : ArrayRef(given.attrs, given.num_attrs)) {
    ASSIGN_OR_RETURN(AttrDef declared, DeclareAttr(attr, !def.kernel_applies_defaults));
    if (def.FindAttr(declared.name)) return Invalid("it has two attributes {}", attr.name);
    def.attrs.push_back(std::move(declared));
  }
  RETURN_IF_ERROR(ReadPorts(PortSide::kInput, given.inputs, given.num_inputs, def));
  RETURN_IF_ERROR(ReadPorts(PortSide::kOutput, given.outputs, given.num_outputs, def));
  def.infer_shape = [infer = given.infer, user = given.user,
                     library = LoadingLibrary()](InferContext& c) -> Status {
    ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfNode(c.node()));
    openatc_context context(c.node(), library, std::move(attrs));
    RETURN_IF_ERROR(context.Describe(c, c.outputs()));
    if (infer == nullptr) return OkStatus();
    context.rule = &c;
    return context.Call("the shape rule", [&] { return infer(&context, user); });
  };
  return def;
}

TypeSet TypesIn(uint64_t dtypes) {
  TypeSet types;
  for (int number = 1; number < kNumDTypes; ++number) {
    if (dtypes == 0 || (dtypes >> number & 1) != 0) types = {types, static_cast<DType>(number)};
  }
  return types;
}

}  // namespace openatc
