#include "plugin/ge/custom_op_def.h"

#include <utility>

#include "plugin/api/schema.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/kernel_choice.h"
#include "plugin/ge/node_form.h"
#include "plugin/ge/rules.h"
#include "plugin/plugin_activity.h"

namespace openatc {

Result<std::shared_ptr<ge::BaseCustomOp>> CustomOp::Construct(const Node& node) const {
  if (!pieces.custom_op->value.make_class) return nullptr;
  std::unique_ptr<ge::BaseCustomOp> instance;
  RETURN_IF_ERROR(CallPlugin(Callback("the constructor"), [&] {
    instance = pieces.custom_op->value.make_class();
    return instance ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }));
  const auto destroy = [this, &node](const ge::BaseCustomOp* object) {
    const PluginCallback callback = Callback("the destructor");
    const PluginActivity at_node(node);
    const PluginActivity in_callback(callback);
    delete object;
  };
  return std::shared_ptr<ge::BaseCustomOp>(instance.release(), destroy);
}

OpDef DeclareGeOp(const std::string& type, const GePrototype& prototype) {
  OpDef def{.set = OpSet::kCustom, .name = type};
  for (const auto& port : prototype.inputs) def.inputs.push_back({port.name, port.arity});
  for (const auto& port : prototype.outputs) def.outputs.push_back({port.name, port.arity});
  for (const GePrototype::Attr& attr : prototype.attrs) {
    AttrDef& declared = def.attrs.emplace_back(attr.name, KindOf(attr.type), !attr.default_value);
    if (!attr.default_value || IsOptionalWithoutDefault(attr)) continue;
    const Result<Attribute> value = FromGe(*attr.default_value);
    if (value.ok()) declared.default_value = *value;
  }
  return def;
}

OpDef MakeCustomOpDef(const std::string& type, GePrototype prototype, const GePieces& pieces) {
  OpDef def = DeclareGeOp(type, prototype);
  const auto op = std::make_shared<const CustomOp>(CustomOp{type, std::move(prototype), pieces});
  def.library = pieces.custom_op->library;
  def.sizes_outputs = true;
  if (pieces.schema != nullptr) {
    AttachApiSchema(*pieces.schema->value, pieces.schema->library, def);
  } else {
    def.infer_type = [op](InferContext& c) { return InferCustomTypes(*op, c); };
    def.infer_shape = [op](InferContext& c) { return InferCustomShapes(*op, c); };
  }
  AttachKernels(*op, def);
  return def;
}

}  // namespace openatc
