#include "parser/plugin/attribute_watch.h"

#include <onnx/onnx_pb.h>

#include <utility>

#include "base/suggest.h"
#include "plugin/ge/handles.h"

namespace openatc {
namespace {

using domi::FieldSource;
using ge::HandleAccess;
using Proto = onnx::AttributeProto;

// A node, or with a name one of its attributes. Each accessor starts by counting its field.
class WatchedFields final : public FieldSource {
 public:
  WatchedFields(std::shared_ptr<const FieldSource> fields,
                std::shared_ptr<std::set<std::string>> read, std::optional<std::string> name = {})
      : fields_(std::move(fields)), read_(std::move(read)), name_(std::move(name)) {}

  int Count(int field) const override {
    if (name_ && field != Proto::kNameFieldNumber && field != Proto::kTypeFieldNumber) {
      read_->insert(*name_);
    }
    return fields_->Count(field);
  }
  int64_t Integer(int field, int index) const override { return fields_->Integer(field, index); }
  double Real(int field, int index) const override { return fields_->Real(field, index); }
  const char* Bytes(int field, int index, size_t* size) const override {
    return fields_->Bytes(field, index, size);
  }
  std::shared_ptr<const FieldSource> Child(int field, int index) const override {
    std::shared_ptr<const FieldSource> child = fields_->Child(field, index);
    if (name_ || field != onnx::NodeProto::kAttributeFieldNumber) return child;
    size_t size = 0;
    const char* name = child->Bytes(Proto::kNameFieldNumber, 0, &size);
    return std::make_shared<WatchedFields>(child, read_, std::string(name, size));
  }

 private:
  std::shared_ptr<const FieldSource> fields_;
  std::shared_ptr<std::set<std::string>> read_;
  std::optional<std::string> name_;
};

// ONNX leaves names that start with __ to tools. The rest choose which code runs a Caffe layer.
bool IsForOthers(std::string_view name, Framework framework) {
  if (framework == Framework::kOnnx) return name.starts_with("__");
  return IsTrainingField(name) || name == "engine" || name == "module" || name == "layer";
}

}  // namespace

bool IsTrainingField(std::string_view name) {
  return name.find("filler.") != std::string_view::npos;
}

std::shared_ptr<const FieldSource> AttributeWatch::WatchMessage(
    std::shared_ptr<const FieldSource> node) {
  return std::make_shared<WatchedFields>(std::move(node), read_);
}

void AttributeWatch::WatchOperator(const ge::Operator& op) {
  HandleAccess::Of(op)->asked_attrs = asked_;
}

void AttributeWatch::WatchJson(const ge::Operator& source) {
  WatchOperator(source);
  for (const auto& entry : HandleAccess::Of(source)->attrs) json_fields_.insert(entry.first);
}

// What a plugin takes from the text cannot be seen. So it may have used any attribute, unless all
// that it has set has another source.
bool AttributeWatch::MayUseJson(const ImportContext& node, const ge::Operator& op,
                                bool reaches_kernel) const {
  if (json_fields_.empty()) return false;
  const GeOperator& made = *HandleAccess::Of(op);
  const bool passes_text_on = made.prototype.FindAttr("attribute") != nullptr ||
                              (reaches_kernel && made.attrs.contains("attribute"));
  if (passes_text_on) return true;
  if (!asked_->contains("attribute")) return false;
  const auto is_dynamic = [](const PortDef& port) { return port.arity == Arity::kDynamic; };
  const auto may_be_derived = [&](const auto& entry) {
    const std::string& name = entry.first;
    return !node.attrs.Has(name) && name != "original_type" && name != "name";
  };
  return llvm::any_of(made.attrs, may_be_derived) ||
         llvm::any_of(made.prototype.outputs, is_dynamic);
}

std::vector<AttributeWatch::Unread> AttributeWatch::Find(const ImportContext& node,
                                                         const ge::Operator& op,
                                                         bool reaches_kernel) const {
  const GeOperator& made = *HandleAccess::Of(op);
  Names known = *asked_;
  for (const AttrDef& attr : made.prototype.attrs) known.insert(attr.name);
  std::vector<std::string> lacking;  // that the plugin knows, and the node does not have
  std::vector<std::string> unset;    // those of them that have their default
  for (const std::string& name : known) {
    if (node.attrs.Has(name) || json_fields_.contains(name)) continue;
    lacking.push_back(name);
    if (!made.attrs.contains(name)) unset.push_back(name);
  }
  const bool may_use_any = MayUseJson(node, op, reaches_kernel);
  std::vector<Unread> unread;
  for (const auto& entry : node.attrs) {
    const std::string& name = entry.first;
    const bool is_copied = made.attrs.contains(name);
    if (known.contains(name) || IsForOthers(name, node.key.framework)) continue;
    // A callback that copies every attribute has read a misspelt one too.
    const bool was_read = read_->contains(name) || (is_copied && !json_fields_.empty());
    if (was_read && !is_copied) continue;
    const bool is_certain = !was_read && !may_use_any && !(is_copied && reaches_kernel);
    if (const auto near = NearestName(name, is_certain ? lacking : unset)) {
      unread.push_back({name, fmt::format("did you mean {}?", *near)});
    } else if (is_certain) {
      unread.push_back({name, "have the plugin read it, or take it off the node"});
    }
  }
  return unread;
}

}  // namespace openatc
