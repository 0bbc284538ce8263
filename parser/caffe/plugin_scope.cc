#include "parser/caffe/plugin_scope.h"

#include <llvm/ADT/StringExtras.h>
#include <onnx/onnx_pb.h>

#include "parser/caffe/literals.h"
#include "parser/plugin/run_plugin.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/parser_plugin.h"
#include "plugin/ge/registration.h"

namespace openatc::caffe {
namespace {

void Flatten(const Field& field, const std::string& prefix, Leaves& leaves) {
  if (field.kind != Field::Kind::kMessage) leaves[prefix + field.name].push_back(field);
  for (const Field& inner : field.fields) Flatten(inner, prefix + field.name + ".", leaves);
}

// The text cannot tell 1 from 1.0 or from [1], so the operator's declaration does.
Result<Attribute> AsDeclared(ArrayRef<Field> values, const AttrDef* declared) {
  if (declared == nullptr) return AttributeOf(values, values.size() > 1);
  const AttrKind kind = KindOf(declared->type());
  ASSIGN_OR_RETURN(const Attribute value,
                   AttributeOf(values, values.size() > 1 || kind >= AttrKind::kListInt));
  // What does not convert is left to the callback.
  const Result<Attribute> converted = ConvertAttribute(value, kind);
  return converted.ok() ? *converted : value;
}

// GetAttr converts nothing, so a callback has to find the type that it expects.
AttrType GeTypeOf(const Attribute& value, const Field& first, const AttrDef* declared) {
  if (declared != nullptr && KindOf(declared->type()) == value.kind()) return declared->type();
  if (first.AsTruthWord() && value.kind() == AttrKind::kInt) return AttrType::kBool;
  if (first.AsTruthWord() && value.kind() == AttrKind::kListInt) return AttrType::kListBool;
  return PlainTypeOf(value.kind());
}

void Encode(const Attribute& value, onnx::AttributeProto& proto) {
  using Proto = onnx::AttributeProto;
  if (value.kind() == AttrKind::kInt) {
    proto.set_type(Proto::INT);
    proto.set_i(value.Int());
  } else if (value.kind() == AttrKind::kFloat) {
    proto.set_type(Proto::FLOAT);
    proto.set_f(value.Float());
  } else if (value.kind() == AttrKind::kString) {
    proto.set_type(Proto::STRING);
    proto.set_s(value.String());
  } else if (value.kind() == AttrKind::kListInt) {
    proto.set_type(Proto::INTS);
    proto.mutable_ints()->Add(value.Ints().begin(), value.Ints().end());
  } else if (value.kind() == AttrKind::kListFloat) {
    proto.set_type(Proto::FLOATS);
    proto.mutable_floats()->Add(value.Floats().begin(), value.Floats().end());
  } else if (value.kind() == AttrKind::kListString) {
    proto.set_type(Proto::STRINGS);
    proto.mutable_strings()->Add(value.Strings().begin(), value.Strings().end());
  }
}

}  // namespace

Leaves ParametersOf(const Field& layer) {
  Leaves leaves;
  for (const Field& field : layer.fields) {
    if (llvm::is_contained(llvm::split(kLayerFields, ' '), field.name)) continue;
    if (field.kind != Field::Kind::kMessage) Flatten(field, "", leaves);
    for (const Field& inner : field.fields) Flatten(inner, "", leaves);
  }
  return leaves;
}

PluginScope::PluginScope() : node_(std::make_unique<onnx::NodeProto>()) {}
PluginScope::~PluginScope() = default;

Status PluginScope::Import(const ParserPlugin& plugin, Layer& layer, const Net& net,
                           const LayerSpec& spec, std::set<std::string>& warned) {
  const Result<ge::Operator> op = CreateGeOperator(layer.name, plugin.ge_type);
  ge::Operator source(layer.name, spec.type);
  for (const auto& [name, values] : ParametersOf(*spec.text)) {
    const AttrDef* declared =
        op.ok() ? ge::HandleAccess::Of(*op)->prototype.FindAttr(name) : nullptr;
    const Result<Attribute> value = AsDeclared(values, declared);
    RETURN_IF_ERROR(value.status().At(name));
    const Result<ge::AttrValue> typed = ToGe(*value, GeTypeOf(*value, values[0], declared));
    RETURN_IF_ERROR(typed.status().At(name));
    source.SetAttr(name, *typed);
    layer.attrs.Set(name, *value);
    onnx::AttributeProto& attribute = *node_->add_attribute();
    attribute.set_name(name);
    Encode(*value, attribute);
  }
  layer.AppendBlobsToInputs();
  for (const int bottom : spec.bottoms) node_->add_input(net.blobs[bottom]);
  while (node_->input_size() < layer.num_inputs()) {
    const std::string name =
        fmt::format("{}_{}", layer.name, node_->input_size() - spec.bottoms.size());
    node_->add_input(name);
  }
  for (const int top : spec.tops) node_->add_output(net.blobs[top]);
  return RunParserPlugin(plugin, layer, &warned, &source);
}

}  // namespace openatc::caffe
