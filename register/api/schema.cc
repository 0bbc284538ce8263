#include "register/api/schema.h"

#include <set>
#include <utility>

#include "register/api/context.h"
#include "register/ge/node_form.h"

namespace openatc {
namespace {

static_assert(static_cast<Arity>(OPENATC_DYNAMIC) == Arity::kDynamic);

Status ReadPorts(GeSide side, const openatc_schema_port* given, size_t count,
                 std::vector<GePrototype::Port>& ports, std::vector<ApiSchema::PortType>& types) {
  if (count > 0 && given == nullptr) return Invalid("its ports are null");
  std::set<std::string> names;
  int num_dynamic = 0;
  for (const openatc_schema_port& port : ArrayRef(given, count)) {
    if (port.name == nullptr || !names.insert(port.name).second) {
      return Invalid("each port needs a name of its own");
    }
    const bool is_allowed = port.arity == OPENATC_REQUIRED ||
                            (port.arity == OPENATC_OPTIONAL && side == GeSide::kInput) ||
                            (port.arity == OPENATC_DYNAMIC && ++num_dynamic == 1);
    if (!is_allowed) {
      return Invalid("the port {} is an optional output, or a second dynamic one", port.name);
    }
    ports.push_back({port.name, static_cast<Arity>(port.arity)});
    types.push_back({port.symbol == nullptr ? "" : port.symbol, port.dtypes});
  }
  return OkStatus();
}

// Ports name their types through the symbols of an OpDef, so that the one checker serves.
void TypePorts(const std::vector<ApiSchema::PortType>& types, std::vector<PortDef>& ports,
               OpDef& def) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const ApiSchema::PortType& type = types[i];
    if (type.symbol.empty() && type.dtypes == 0) continue;
    SmallVector<DType> listed;
    TypeSet allowed;
    for (int number = 1; number < kNumDTypes; ++number) {
      if (type.dtypes != 0 && (type.dtypes >> number & 1) == 0) continue;
      allowed = {allowed, listed.emplace_back(static_cast<DType>(number))};
    }
    if (type.symbol.empty() && listed.size() == 1) {
      ports[i].type = NameOf(listed[0]);
      continue;
    }
    ports[i].type = type.symbol.empty() ? fmt::format("#{}", def.symbols.size()) : type.symbol;
    def.symbols.emplace_back(ports[i].type, allowed);
  }
}

Status RunRule(const ApiSchema& schema, const std::string& library, InferContext& c) {
  ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfNode(c.node(), schema.prototype));
  openatc_context context(c.node(), library, std::move(attrs));
  RETURN_IF_ERROR(context.Describe(c, c.outputs()));
  if (schema.infer == nullptr) return OkStatus();
  context.rule = &c;
  return context.Call("the shape rule", [&] { return schema.infer(&context, schema.user); });
}

}  // namespace

Result<ApiSchema> ApiSchema::Of(const openatc_schema& given) {
  ApiSchema schema{.doc = given.doc ? given.doc : "", .infer = given.infer, .user = given.user};
  GePrototype& prototype = schema.prototype;
  if (given.num_outputs == 0) return Invalid("it has no output");
  RETURN_IF_ERROR(ReadPorts(GeSide::kInput, given.inputs, given.num_inputs, prototype.inputs,
                            schema.input_types));
  RETURN_IF_ERROR(ReadPorts(GeSide::kOutput, given.outputs, given.num_outputs, prototype.outputs,
                            schema.output_types));
  if (given.num_attrs > 0 && given.attrs == nullptr) return Invalid("its attributes are null");
  for (const openatc_attr& attr : ArrayRef(given.attrs, given.num_attrs)) {
    ASSIGN_OR_RETURN(GePrototype::Attr declared, DeclareAttr(attr));
    if (prototype.FindAttr(declared.name)) return Invalid("it has two attributes {}", attr.name);
    prototype.attrs.push_back(std::move(declared));
  }
  return schema;
}

void AttachApiSchema(const ApiSchema& schema, const std::string& library, OpDef& def) {
  TypePorts(schema.input_types, def.inputs, def);
  TypePorts(schema.output_types, def.outputs, def);
  def.infer_type = [&schema](InferContext& c) {
    RETURN_IF_ERROR(SlotStarts(c.node(), schema.prototype, GeSide::kInput).status());
    return SlotStarts(c.node(), schema.prototype, GeSide::kOutput).status();
  };
  def.infer_shape = [&schema, &library](InferContext& c) { return RunRule(schema, library, c); };
}

}  // namespace openatc
