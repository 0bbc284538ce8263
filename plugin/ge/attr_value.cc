#include "graph/attr_value.h"

#include <utility>

#include "plugin/ge/handles.h"

namespace ge {
namespace {

template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>> = true;

template <typename T>
bool IsEmptyList(const T& value) {
  if constexpr (kIsList<T>) return value.empty();
  return false;
}

template <typename T>
graphStatus Read(const std::any& stored, bool is_empty_list, T& value) {
  if (const T* same = std::any_cast<T>(&stored)) {
    value = *same;
  } else if (kIsList<T> && is_empty_list) {
    value = T();
  } else {
    return GRAPH_FAILED;
  }
  return GRAPH_SUCCESS;
}

template <typename T>
graphStatus ReadNarrow(const AttrValue& attr, T& value) {
  int64_t wide = 0;
  if (attr.GetValue(wide) != GRAPH_SUCCESS || !std::in_range<T>(wide)) return GRAPH_FAILED;
  value = static_cast<T>(wide);
  return GRAPH_SUCCESS;
}

template <typename T>
graphStatus ReadNarrow(const AttrValue& attr, std::vector<T>& values) {
  std::vector<int64_t> wide;
  if (attr.GetValue(wide) != GRAPH_SUCCESS) return GRAPH_FAILED;
  for (const int64_t value : wide) {
    if (!std::in_range<T>(value)) return GRAPH_FAILED;
  }
  values.assign(wide.begin(), wide.end());
  return GRAPH_SUCCESS;
}

}  // namespace

AttrValue::AttrValue() : AttrValue(std::vector<int64_t>()) {}

#define STORED_TYPE(kind, Parameter)                                                               \
  AttrValue::AttrValue(Parameter value)                                                            \
      : impl_(std::make_shared<Impl>(Impl{openatc::AttrType::kind, value, IsEmptyList(value)})) {} \
  graphStatus AttrValue::GetValue(std::decay_t<Parameter>& value) const {                          \
    return Read(impl_->value, impl_->is_empty_list, value);                                        \
  }

STORED_TYPE(kInt, int64_t)
STORED_TYPE(kFloat, float)
STORED_TYPE(kBool, bool)
STORED_TYPE(kType, DataType)
STORED_TYPE(kString, const AscendString&)
STORED_TYPE(kTensor, const Tensor&)
STORED_TYPE(kNamedAttrs, const NamedAttrs&)
STORED_TYPE(kListInt, const std::vector<int64_t>&)
STORED_TYPE(kListFloat, const std::vector<float>&)
STORED_TYPE(kListBool, const std::vector<bool>&)
STORED_TYPE(kListType, const std::vector<DataType>&)
STORED_TYPE(kListString, const std::vector<AscendString>&)
STORED_TYPE(kListTensor, const std::vector<Tensor>&)
STORED_TYPE(kListNamedAttrs, const std::vector<NamedAttrs>&)
STORED_TYPE(kBytes, const std::vector<uint8_t>&)
STORED_TYPE(kListListInt, const std::vector<std::vector<int64_t>>&)

graphStatus AttrValue::GetValue(int32_t& value) const { return ReadNarrow(*this, value); }
graphStatus AttrValue::GetValue(uint32_t& value) const { return ReadNarrow(*this, value); }

graphStatus AttrValue::GetValue(std::vector<int32_t>& value) const {
  return ReadNarrow(*this, value);
}

graphStatus AttrValue::GetValue(std::vector<uint32_t>& value) const {
  return ReadNarrow(*this, value);
}

}  // namespace ge
