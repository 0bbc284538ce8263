// TF_OpDefinitionBuilder, as a schema of the public API.
#include <algorithm>
#include <list>
#include <memory>
#include <new>
#include <utility>

#include "compat/itex/op_spec.h"
#include "compat/itex/shape_function.h"
#include "compat/itex/status.h"

struct TF_OpDefinitionBuilder {
  std::string name;
  std::string doc;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> attrs;
  itex::ShapeFunction shape_function = nullptr;
  itex::Rule rule;
  bool is_out_of_memory = false;
};

namespace itex {
namespace {

using openatc::OpContext;

struct Definition {
  // The first input whose types give this attribute, which a node therefore does not carry.
  const PortSpec* SourceOf(std::string_view attr) const {
    const auto port = std::ranges::find(spec.inputs, attr, &PortSpec::type_attr);
    return port == spec.inputs.end() ? nullptr : &*port;
  }
  bool IsInferredList(std::string_view attr) const {
    return !attr.empty() && spec.FindAttr(attr)->is_list && SourceOf(attr) != nullptr;
  }

  OpSpec spec;
  ShapeFunction shape_function;
  Rule rule;
};

AttrValues ValuesOf(const openatc_attr& attr) {
  AttrValues values;
  for (size_t i = 0; i < attr.count; ++i) {
    if (attr.kind == OPENATC_ATTR_FLOAT) {
      values.floats.push_back(static_cast<const float*>(attr.values)[i]);
    } else if (attr.kind == OPENATC_ATTR_STRING) {
      const openatc_string text = static_cast<const openatc_string*>(attr.values)[i];
      values.strings.emplace_back(text.data, text.size);
    } else {
      values.ints.push_back(static_cast<const int64_t*>(attr.values)[i]);
    }
  }
  return values;
}

void Check(const AttrSpec& attr, const AttrValues& values) {
  const std::string fault = attr.Fault(values);
  if (!fault.empty()) throw std::invalid_argument(fault);
}

// A schema's symbol stands for one type, so a list of types is carried from port to port here.
void InferTypeList(const Definition& op, const AttrSpec& attr, const OpContext& c) {
  AttrValues types;
  const std::string& source = op.SourceOf(attr.name)->name;
  const auto [first, end] = c.input_range(source.c_str());
  for (size_t i = first; i < end; ++i) types.ints.push_back(c.input(i).dtype());
  Check(attr, types);
  for (const PortSpec& port : op.spec.outputs) {
    if (port.type_attr != attr.name) continue;
    const auto [output, last] = c.output_range(port.name.c_str());
    if (last - output != types.size()) {
      throw std::invalid_argument(port.name + " needs as many values as " + source);
    }
    for (size_t i = 0; i < types.size(); ++i) {
      c.SetOutputType(output + i, static_cast<openatc_dtype>(types.ints[i]));
    }
  }
}

void Infer(const Definition& op, const OpContext& c) {
  size_t count = 0;
  const openatc_attr* attrs = openatc_context_attrs(c.handle(), &count);
  for (size_t i = 0; i < count; ++i) {
    if (const AttrSpec* attr = op.spec.FindAttr(attrs[i].name)) Check(*attr, ValuesOf(attrs[i]));
  }
  for (const AttrSpec& attr : op.spec.attrs) {
    if (op.IsInferredList(attr.name)) InferTypeList(op, attr, c);
  }
  if (op.shape_function != nullptr) RunShapeFunction(op.shape_function, c);
}

std::vector<openatc_schema_port> PortsOf(const Definition& op, const std::vector<PortSpec>& specs) {
  std::vector<openatc_schema_port> ports;
  for (const PortSpec& spec : specs) {
    openatc_schema_port& port = ports.emplace_back(spec.name.c_str());
    const AttrSpec* type = op.spec.FindAttr(spec.type_attr);
    if (!spec.count_attr.empty()) port.count = spec.count_attr.c_str();
    if (port.count != nullptr || (type != nullptr && type->is_list)) port.arity = OPENATC_DYNAMIC;
    if (op.IsInferredList(spec.type_attr)) continue;
    port.symbol = type == nullptr ? nullptr : type->name.c_str();
    port.dtypes = type == nullptr ? uint64_t{1} << spec.dtype : type->allowed_types;
  }
  const auto is_list = [](const auto& port) { return port.arity == OPENATC_DYNAMIC; };
  for (const openatc_schema_port& port : ports) {
    if (!is_list(port) || port.count || std::ranges::count_if(ports, is_list) == 1) continue;
    throw SpecError(std::string(port.name) +
                    " has a list of types, so no other list can stand beside it; write \"N * T\"");
  }
  return ports;
}

void Register(const TF_OpDefinitionBuilder& builder) {
  if (builder.is_out_of_memory) throw std::bad_alloc();
  auto op =
      std::make_unique<Definition>(ParseOpSpec(builder.inputs, builder.outputs, builder.attrs),
                                   builder.shape_function, builder.rule);
  const std::vector<openatc_schema_port> inputs = PortsOf(*op, op->spec.inputs);
  const std::vector<openatc_schema_port> outputs = PortsOf(*op, op->spec.outputs);
  std::vector<openatc_attr> attrs;
  std::list<std::vector<openatc_string>> texts;
  for (const AttrSpec& spec : op->spec.attrs) {
    if (op->SourceOf(spec.name) != nullptr) continue;
    openatc_attr& attr =
        attrs.emplace_back(spec.name.c_str(), spec.kind, spec.is_list, !spec.default_values);
    if (!spec.default_values) continue;
    const AttrValues& values = *spec.default_values;
    std::vector<openatc_string>& views = texts.emplace_back();
    for (const std::string& text : values.strings) views.push_back({text.data(), text.size()});
    attr.count = values.size();
    attr.values = values.ints.data();
    if (spec.kind == OPENATC_ATTR_FLOAT) attr.values = values.floats.data();
    if (spec.kind == OPENATC_ATTR_STRING) attr.values = views.data();
  }
  const auto infer = [](openatc_context* handle, void* user) {
    const OpContext c(handle);
    const Definition& defined = *static_cast<const Definition*>(user);
    const int failure = c.Guard([&] { Infer(defined, c); });
    if (failure != 0 || defined.rule.function == nullptr) return failure;
    return defined.rule.function(handle, defined.rule.user);
  };
  const openatc_schema schema = {.struct_size = sizeof(openatc_schema),
                                 .name = builder.name.c_str(),
                                 .doc = builder.doc.c_str(),
                                 .inputs = inputs.data(),
                                 .num_inputs = inputs.size(),
                                 .outputs = outputs.data(),
                                 .num_outputs = outputs.size(),
                                 .attrs = attrs.data(),
                                 .num_attrs = attrs.size(),
                                 .infer = infer,
                                 .user = op.get(),
                                 .flags = OPENATC_RULE_TAKES_UNRANKED};
  if (openatc_register_schema(&schema) != 0) throw SpecError("its schema was not accepted");
  (void)op.release();  // registrations last
}

// These calls have no status, so the registration reports it.
template <typename Change>
void Edit(TF_OpDefinitionBuilder* builder, const char* text, const Change& change) noexcept {
  try {
    change(text == nullptr ? "" : text);
  } catch (const std::bad_alloc&) {
    builder->is_out_of_memory = true;
  }
}

}  // namespace
}  // namespace itex

using itex::Edit;

TF_OpDefinitionBuilder* TF_NewOpDefinitionBuilder(const char* op_name) {
  auto* builder = new (std::nothrow) TF_OpDefinitionBuilder;
  if (builder != nullptr) Edit(builder, op_name, [&](const char* text) { builder->name = text; });
  return builder;
}

void TF_DeleteOpDefinitionBuilder(TF_OpDefinitionBuilder* builder) { delete builder; }

void TF_RegisterOpDefinition(TF_OpDefinitionBuilder* builder, TF_Status* status) {
  const std::unique_ptr<TF_OpDefinitionBuilder> owner(builder);
  itex::Report(status, [&] {
    try {
      itex::Register(*builder);
    } catch (const itex::SpecError& error) {
      // The usual check of the status does not print its message.
      const std::string text =
          "the definition of " + builder->name + " is refused: " + error.what();
      openatc_warn(text.c_str());
      throw itex::SpecError(text);
    }
  });
}

void TF_OpDefinitionBuilderAddInput(TF_OpDefinitionBuilder* builder, const char* spec) {
  Edit(builder, spec, [&](const char* text) { builder->inputs.emplace_back(text); });
}

void TF_OpDefinitionBuilderAddOutput(TF_OpDefinitionBuilder* builder, const char* spec) {
  Edit(builder, spec, [&](const char* text) { builder->outputs.emplace_back(text); });
}

void TF_OpDefinitionBuilderAddAttr(TF_OpDefinitionBuilder* builder, const char* spec) {
  Edit(builder, spec, [&](const char* text) { builder->attrs.emplace_back(text); });
}

void TF_OpDefinitionBuilderSetDoc(TF_OpDefinitionBuilder* builder, const char* doc) {
  Edit(builder, doc, [&](const char* text) { builder->doc = text; });
}

void TF_OpDefinitionBuilderSetShapeInferenceFunction(TF_OpDefinitionBuilder* builder,
                                                     itex::ShapeFunction function) {
  builder->shape_function = function;
}

void TF_OpDefinitionBuilderSetRule(TF_OpDefinitionBuilder* builder,
                                   int (*rule)(openatc_context*, void*), void* user) {
  builder->rule = {rule, user};
}

void TF_OpDefinitionBuilderSetIsCommutative(TF_OpDefinitionBuilder* /*builder*/, bool /*value*/) {}
void TF_OpDefinitionBuilderSetIsAggregate(TF_OpDefinitionBuilder* /*builder*/, bool /*value*/) {}
void TF_OpDefinitionBuilderSetIsStateful(TF_OpDefinitionBuilder* /*builder*/, bool /*value*/) {}
