#include "plugin/ge/node_attrs.h"

#include <utility>

#include "base/quote.h"
#include "plugin/ge/convert.h"
#include "register/definition/node_form.h"

namespace openatc {

template <typename T>
const T* NodeAttrs::Keep(T value) {
  storage_.push_back(std::make_shared<const T>(std::move(value)));
  return static_cast<const T*>(storage_.back().get());
}

template <typename T, typename Range>
const void* NodeAttrs::KeepList(const Range& items) {
  // Unlike std::vector, it keeps bools in bytes.
  SmallVector<T, 0> list;
  for (const auto& item : items) list.push_back(static_cast<T>(item));
  return Keep(gert::TypedContinuousVector<T>(Keep(std::move(list))->data(), items.size()));
}

Status NodeAttrs::Fill(const Node& node) {
  for (const AttrDef& attr : node.def->attrs) {
    const Attribute* value = node.attrs.Find(attr.name);
    if (value == nullptr) return Invalid("the attribute {} is missing", Quote(attr.name));
    RETURN_IF_ERROR(Add(attr.name, *value, attr.type()));
  }
  num_declared_ = entries_.size();
  for (const auto& [name, value] : node.attrs) {
    if (IsBookkeeping(name) || node.def->FindAttr(name) != nullptr) continue;
    RETURN_IF_ERROR(Add(name, value, TypeOfAttr(node, name)));
  }
  return OkStatus();
}

Status NodeAttrs::Add(const std::string& name, const Attribute& given, AttrType type) {
  const Result<Attribute> value = ConvertAttribute(given, KindOf(type));
  const Result<const void*> pointer = value.ok() ? Lay(*Keep(*value), type) : value.status();
  if (!pointer.ok()) return pointer.status().At("attribute " + Quote(name));
  entries_.push_back({name, type, *pointer});
  return OkStatus();
}

Result<const void*> NodeAttrs::Lay(const Attribute& value, AttrType type) {
  switch (type) {
    // All in eight bytes, since plugins read these through GetAttrPointer<int64_t> as well.
    case AttrType::kInt:
    case AttrType::kType:
      return Keep(value.Int());
    case AttrType::kBool:
      return Keep<int64_t>(value.Int() != 0 ? 1 : 0);
    case AttrType::kFloat:
      return Keep(value.Float());
    case AttrType::kString:
      return value.String().c_str();
    case AttrType::kBytes:
      return KeepList<uint8_t>(value.String());
    case AttrType::kListInt:
      return KeepList<int64_t>(value.Ints());
    case AttrType::kListBool:
      return KeepList<bool>(value.Ints());
    case AttrType::kListType:
      return KeepList<ge::DataType>(value.Ints());
    case AttrType::kListFloat:
      return KeepList<float>(value.Floats());
    case AttrType::kListString: {
      std::vector<const char*> texts;
      for (const std::string& text : value.Strings()) texts.push_back(text.c_str());
      return KeepList<const char*>(texts);
    }
    case AttrType::kTensor:
      return LayTensors(value.AsTensor(), type);
    case AttrType::kListTensor:
    case AttrType::kListListInt:
      return LayTensors(value.Tensors(), type);
    default:
      return nullptr;
  }
}

Result<const void*> NodeAttrs::LayTensors(ArrayRef<Tensor> tensors, AttrType type) {
  std::vector<gert::Tensor> views;
  std::vector<gert::ContinuousVector> rows;
  for (const Tensor& tensor : tensors) {
    ASSIGN_OR_RETURN(views.emplace_back(), ToGert(Type::Of(tensor), &tensor));
    rows.emplace_back(tensor.raw(), tensor.bytes() / sizeof(int64_t));
  }
  if (type == AttrType::kTensor) return Keep(views[0]);
  if (type == AttrType::kListTensor) return KeepList<gert::Tensor>(views);
  return Keep(gert::ContinuousVectorVector(Keep(std::move(rows))->data(), tensors.size()));
}

}  // namespace openatc

namespace gert {

size_t RuntimeAttrs::GetAttrNum() const {
  return static_cast<const openatc::NodeAttrs*>(this)->num_declared();
}

const void* RuntimeAttrs::Find(Key key, Kind kind) const {
  const auto& entries = static_cast<const openatc::NodeAttrs*>(this)->entries();
  const auto is_named = [&](const auto& entry) { return entry.name == key.name_; };
  const size_t index = key.name_ ? llvm::find_if(entries, is_named) - entries.begin() : key.index_;
  if (index >= entries.size()) return nullptr;
  static_assert(static_cast<Kind>(openatc::AttrType::kInt) == Kind::kInt &&
                static_cast<Kind>(openatc::AttrType::kListNamedAttrs) == Kind::kListNamedAttrs);
  const auto type = static_cast<Kind>(entries[index].type);
  const bool widens = kind == Kind::kInt && (type == Kind::kBool || type == Kind::kType);
  return kind == Kind::kAny || kind == type || widens ? entries[index].pointer : nullptr;
}

}  // namespace gert
