#include "plugin/api/attr_views.h"

#include <utility>

#include "base/quote.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/node_form.h"

namespace openatc {
namespace {

struct KindRow {
  GeAttrType type;
  openatc_attr_kind kind;
  bool is_list;
};

// The first row of a kind is the one that a schema declares.
constexpr KindRow kKinds[] = {
    {GeAttrType::kInt, OPENATC_ATTR_INT, false},
    {GeAttrType::kListInt, OPENATC_ATTR_INT, true},
    {GeAttrType::kFloat, OPENATC_ATTR_FLOAT, false},
    {GeAttrType::kListFloat, OPENATC_ATTR_FLOAT, true},
    {GeAttrType::kString, OPENATC_ATTR_STRING, false},
    {GeAttrType::kListString, OPENATC_ATTR_STRING, true},
    {GeAttrType::kBool, OPENATC_ATTR_BOOL, false},
    {GeAttrType::kListBool, OPENATC_ATTR_BOOL, true},
    {GeAttrType::kType, OPENATC_ATTR_DTYPE, false},
    {GeAttrType::kListType, OPENATC_ATTR_DTYPE, true},
    {GeAttrType::kTensor, OPENATC_ATTR_TENSOR, false},
    {GeAttrType::kListTensor, OPENATC_ATTR_TENSOR, true},
    {GeAttrType::kBytes, OPENATC_ATTR_STRING, false},
    {GeAttrType::kListListInt, OPENATC_ATTR_TENSOR, true},
};

int64_t DTypeNumber(int64_t ge_number) {
  if (ge_number < 0 || ge_number >= ge::DT_MAX) return OPENATC_UNDEFINED;
  const Result<DType> dtype = FromGe(static_cast<ge::DataType>(ge_number));
  return static_cast<int64_t>(dtype.ok() ? *dtype : DType::kUndefined);
}

bool IsOfDTypes(GeAttrType type) {
  return type == GeAttrType::kType || type == GeAttrType::kListType;
}

std::vector<int64_t> NumbersOf(const Attribute& value) {
  return value.kind() == AttrKind::kInt ? std::vector{value.Int()} : value.Ints().vec();
}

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
      return Lay<int64_t, int64_t>(is_list ? value.Ints() : value.Int(), view, [&](int64_t n) {
        return view.kind == OPENATC_ATTR_DTYPE ? DTypeNumber(n) : n;
      });
  }
}

Status AttrViews::Add(const std::string& name, GeAttrType type, const Attribute* given) {
  const auto* row = llvm::find_if(kKinds, [&](const KindRow& each) { return each.type == type; });
  if (row == std::end(kKinds)) return OkStatus();  // NamedAttrs, which no model holds
  openatc_attr view = {Keep(name).c_str(), row->kind, row->is_list, given == nullptr};
  if (given != nullptr) {
    const Result<Attribute> value = ConvertAttribute(*given, KindOf(type));
    if (!value.ok()) return value.status().At("attribute " + Quote(name));
    LayValues(Keep(*value), view);
  }
  views_.push_back(view);
  return OkStatus();
}

Result<AttrViews> AttrViews::OfNode(const Node& node, const GePrototype& prototype) {
  AttrViews attrs;
  for (const auto& [name, value] : node.attrs) {
    if (IsBookkeeping(name) || IsLeftToKernel(node, name)) continue;
    RETURN_IF_ERROR(attrs.Add(name, GeTypeOfAttr(node, prototype, name), &value));
  }
  return attrs;
}

Result<AttrViews> AttrViews::OfDefaults(const GePrototype& prototype) {
  AttrViews attrs;
  for (const GePrototype::Attr& attr : prototype.attrs) {
    const bool has_default = attr.default_value && !IsOptionalWithoutDefault(attr);
    const Result<Attribute> value = has_default ? FromGe(*attr.default_value) : Invalid("");
    RETURN_IF_ERROR(attrs.Add(attr.name, attr.type, value.ok() ? &*value : nullptr));
    if (IsOptionalWithoutDefault(attr)) attrs.views_.back().is_required = 0;
  }
  return attrs;
}

std::optional<SmallVector<DType>> DTypesOfAttr(const Node& node, const GePrototype& prototype,
                                               const std::string& name) {
  const Attribute* value = node.attrs.Find(name);
  if (value == nullptr) return std::nullopt;
  const GeAttrType type = GeTypeOfAttr(node, prototype, name);
  if (!IsOfDTypes(type) || value->kind() != KindOf(type)) return std::nullopt;
  SmallVector<DType> dtypes;
  for (const int64_t number : NumbersOf(*value)) {
    dtypes.push_back(static_cast<DType>(DTypeNumber(number)));
  }
  return dtypes;
}

Result<Attribute> RenumberDTypesForGe(const Attribute& given, GeAttrType type) {
  if (!IsOfDTypes(type)) return given;
  ASSIGN_OR_RETURN(const Attribute value, ConvertAttribute(given, KindOf(type)));
  std::vector<int64_t> numbers;
  for (const int64_t number : NumbersOf(value)) {
    ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(number));
    ASSIGN_OR_RETURN(numbers.emplace_back(), ToGe(dtype));
  }
  return OneOrAll(std::move(numbers), type == GeAttrType::kListType);
}

Result<GePrototype::Attr> DeclareAttr(const openatc_attr& attr, bool needs_default) {
  if (attr.name == nullptr) return Invalid("an attribute has no name");
  const auto* row = llvm::find_if(kKinds, [&](const KindRow& each) {
    return each.kind == attr.kind && each.is_list == (attr.is_list != 0);
  });
  if (row == std::end(kKinds) || attr.kind == OPENATC_ATTR_TENSOR) {
    return Invalid("the attribute {} is not of ints, floats, strings, bools or dtypes", attr.name);
  }
  GePrototype::Attr declared{attr.name, row->type};
  if (attr.is_required != 0) return declared;
  if (!needs_default && !row->is_list && attr.count == 0) {
    declared.default_value.emplace();
    return declared;
  }
  if ((!row->is_list && attr.count != 1) || (attr.count > 0 && attr.values == nullptr)) {
    return Invalid("the attribute {} is not required, and has no default", attr.name);
  }
  ASSIGN_OR_RETURN(const Attribute value, RenumberDTypesForGe(DefaultOf(attr), row->type));
  ASSIGN_OR_RETURN(declared.default_value, ToGe(value, row->type));
  return declared;
}

}  // namespace openatc
