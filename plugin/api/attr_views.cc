#include "plugin/api/attr_views.h"

#include <utility>

#include "base/quote.h"
#include "register/definition/node_form.h"

namespace openatc {
namespace {

struct KindRow {
  AttrType type;
  openatc_attr_kind kind;
  bool is_list;
};

// The first row of a kind is the one that a schema declares.
constexpr KindRow kKinds[] = {
    {AttrType::kInt, OPENATC_ATTR_INT, false},
    {AttrType::kListInt, OPENATC_ATTR_INT, true},
    {AttrType::kFloat, OPENATC_ATTR_FLOAT, false},
    {AttrType::kListFloat, OPENATC_ATTR_FLOAT, true},
    {AttrType::kString, OPENATC_ATTR_STRING, false},
    {AttrType::kListString, OPENATC_ATTR_STRING, true},
    {AttrType::kBool, OPENATC_ATTR_BOOL, false},
    {AttrType::kListBool, OPENATC_ATTR_BOOL, true},
    {AttrType::kType, OPENATC_ATTR_DTYPE, false},
    {AttrType::kListType, OPENATC_ATTR_DTYPE, true},
    {AttrType::kTensor, OPENATC_ATTR_TENSOR, false},
    {AttrType::kListTensor, OPENATC_ATTR_TENSOR, true},
    {AttrType::kBytes, OPENATC_ATTR_STRING, false},
    {AttrType::kListListInt, OPENATC_ATTR_TENSOR, true},
};

// Strings lie in memory in a form that C cannot read.
openatc_tensor ViewOf(const Tensor& tensor) {
  const bool is_readable = tensor.dtype() != DType::kString;
  return {static_cast<openatc_dtype>(tensor.dtype()), tensor.dims().size(), tensor.dims().data(),
          is_readable ? tensor.raw() : nullptr, is_readable ? tensor.bytes() : 0};
}

template <typename T>
Attribute OneOrAll(std::vector<T> values, bool is_list) {
  return is_list ? Attribute(std::move(values)) : Attribute(values[0]);
}

template <typename T>
ArrayRef<T> ValuesOf(const openatc_attr& attr) {
  return {static_cast<const T*>(attr.values), attr.count};
}

Attribute DefaultOf(const openatc_attr& attr) {
  const bool is_list = attr.is_list != 0;
  if (attr.kind == OPENATC_ATTR_FLOAT) return OneOrAll(ValuesOf<float>(attr).vec(), is_list);
  if (attr.kind != OPENATC_ATTR_STRING) return OneOrAll(ValuesOf<int64_t>(attr).vec(), is_list);
  std::vector<std::string> texts;
  for (const auto& text : ValuesOf<openatc_string>(attr)) texts.emplace_back(text.data, text.size);
  return OneOrAll(std::move(texts), is_list);
}

}  // namespace

template <typename T>
const T& AttrViews::Keep(T value) {
  storage_.push_back(std::make_shared<const T>(std::move(value)));
  return *static_cast<const T*>(storage_.back().get());
}

template <typename T, typename Item, typename Convert>
void AttrViews::Lay(ArrayRef<Item> items, openatc_attr& view, Convert convert) {
  std::vector<T> values;
  for (const Item& item : items) values.push_back(convert(item));
  view.count = values.size();
  view.values = Keep(std::move(values)).data();
}

void AttrViews::LayValues(const Attribute& value, openatc_attr& view) {
  const bool is_list = view.is_list != 0;
  switch (view.kind) {
    case OPENATC_ATTR_FLOAT:
      return Lay<float, float>(is_list ? value.Floats() : value.Float(), view, std::identity());
    case OPENATC_ATTR_STRING:
      return Lay<openatc_string, std::string>(
          is_list ? value.Strings() : value.String(), view,
          [](const std::string& text) { return openatc_string{text.data(), text.size()}; });
    case OPENATC_ATTR_TENSOR:
      return Lay<openatc_tensor, Tensor>(is_list ? value.Tensors() : value.AsTensor(), view,
                                         ViewOf);
    default:
      return Lay<int64_t, int64_t>(is_list ? value.Ints() : value.Int(), view, std::identity());
  }
}

Status AttrViews::Add(const std::string& name, AttrType type, const std::optional<Attribute>& given,
                      bool is_required) {
  const auto* row = llvm::find_if(kKinds, [&](const KindRow& each) { return each.type == type; });
  if (row == std::end(kKinds)) return OkStatus();  // NamedAttrs, which no model holds
  openatc_attr view = {Keep(name).c_str(), row->kind, row->is_list, is_required};
  if (given) {
    const Result<Attribute> value = ConvertAttribute(*given, KindOf(type));
    if (!value.ok()) return value.status().At("attribute " + Quote(name));
    LayValues(Keep(FromStoredDTypes(*value, type)), view);
  }
  views_.push_back(view);
  return OkStatus();
}

Result<AttrViews> AttrViews::OfNode(const Node& node) {
  AttrViews attrs;
  for (const auto& [name, value] : node.attrs) {
    if (IsBookkeeping(name) || IsLeftToKernel(node, name)) continue;
    RETURN_IF_ERROR(attrs.Add(name, TypeOfAttr(node, name), value, /*is_required=*/false));
  }
  return attrs;
}

Result<AttrViews> AttrViews::OfDefaults(const OpDef& def) {
  AttrViews attrs;
  for (const AttrDef& attr : def.attrs) {
    RETURN_IF_ERROR(attrs.Add(attr.name, attr.type(), attr.default_value, attr.is_required));
  }
  return attrs;
}

Result<AttrDef> DeclareAttr(const openatc_attr& attr, bool needs_default) {
  if (attr.name == nullptr) return Invalid("an attribute has no name");
  const auto* row = llvm::find_if(kKinds, [&](const KindRow& each) {
    return each.kind == attr.kind && each.is_list == (attr.is_list != 0);
  });
  if (row == std::end(kKinds) || attr.kind == OPENATC_ATTR_TENSOR) {
    return Invalid("the attribute {} is not of ints, floats, strings, bools or dtypes", attr.name);
  }
  AttrDef declared{attr.name, KindOf(row->type), attr.is_required != 0, std::nullopt, row->type};
  if (declared.is_required || (!needs_default && !row->is_list && attr.count == 0)) return declared;
  if ((!row->is_list && attr.count != 1) || (attr.count > 0 && attr.values == nullptr)) {
    return Invalid("the attribute {} is not required, and has no default", attr.name);
  }
  ASSIGN_OR_RETURN(declared.default_value, ToStoredDTypes(DefaultOf(attr), row->type));
  return declared;
}

}  // namespace openatc
