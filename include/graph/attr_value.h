// The value of an attribute. Its constructors and GetValue overloads are the types that SetAttr
// and GetAttr accept, on Operator, GNode and NamedAttrs alike.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/ge_error_codes.h"
#include "graph/tensor.h"

namespace ge {

class NamedAttrs;
// The library's way in to the handles of these headers.
struct HandleAccess;

class OPENATC_PLUGIN_API AttrValue {
 public:
  using INT = int64_t;
  using FLOAT = float;
  using STR = std::string;

  // An empty list, which reads as a list of any type.
  AttrValue();
  AttrValue(const AttrValue&) = default;
  AttrValue& operator=(const AttrValue&) = default;

  AttrValue(int64_t value);
  AttrValue(float value);
  AttrValue(bool value);
  AttrValue(DataType value);
  AttrValue(const AscendString& value);
  AttrValue(const Tensor& value);
  AttrValue(const NamedAttrs& value);
  AttrValue(const std::vector<int64_t>& value);
  AttrValue(const std::vector<float>& value);
  AttrValue(const std::vector<bool>& value);
  AttrValue(const std::vector<DataType>& value);
  AttrValue(const std::vector<AscendString>& value);
  AttrValue(const std::vector<Tensor>& value);
  AttrValue(const std::vector<NamedAttrs>& value);
  AttrValue(const std::vector<uint8_t>& value);
  AttrValue(const std::vector<std::vector<int64_t>>& value);

  template <typename T, typename = typename std::enable_if<std::is_integral<T>::value ||
                                                           std::is_enum<T>::value>::type>
  AttrValue(T value) : AttrValue(static_cast<int64_t>(value)) {}
  AttrValue(double value) : AttrValue(static_cast<float>(value)) {}
  AttrValue(const char* value) : AttrValue(AscendString(value)) {}
  AttrValue(const std::string& value) : AttrValue(AscendString(value)) {}
  AttrValue(const std::vector<int32_t>& value) : AttrValue(Converted<int64_t>(value)) {}
  AttrValue(const std::vector<uint32_t>& value) : AttrValue(Converted<int64_t>(value)) {}
  AttrValue(const std::vector<double>& value) : AttrValue(Converted<float>(value)) {}
  AttrValue(const std::vector<const char*>& value) : AttrValue(Converted<AscendString>(value)) {}
  AttrValue(const std::vector<std::string>& value) : AttrValue(Converted<AscendString>(value)) {}
  AttrValue(std::initializer_list<int64_t> value) : AttrValue(std::vector<int64_t>(value)) {}
  template <typename T,
            typename = typename std::enable_if<!std::is_same<T, AttrValue>::value>::type>
  AttrValue(std::initializer_list<T> value) : AttrValue(std::vector<T>(value)) {}

  // Each fails, and leaves `value` alone, if the attribute has another type or does not fit.
  graphStatus GetValue(int64_t& value) const;
  graphStatus GetValue(int32_t& value) const;
  graphStatus GetValue(uint32_t& value) const;
  graphStatus GetValue(float& value) const;
  graphStatus GetValue(bool& value) const;
  graphStatus GetValue(DataType& value) const;
  graphStatus GetValue(AscendString& value) const;
  graphStatus GetValue(Tensor& value) const;
  graphStatus GetValue(NamedAttrs& value) const;
  graphStatus GetValue(std::vector<int64_t>& value) const;
  graphStatus GetValue(std::vector<int32_t>& value) const;
  graphStatus GetValue(std::vector<uint32_t>& value) const;
  graphStatus GetValue(std::vector<float>& value) const;
  graphStatus GetValue(std::vector<bool>& value) const;
  graphStatus GetValue(std::vector<DataType>& value) const;
  graphStatus GetValue(std::vector<AscendString>& value) const;
  graphStatus GetValue(std::vector<Tensor>& value) const;
  graphStatus GetValue(std::vector<NamedAttrs>& value) const;
  graphStatus GetValue(std::vector<uint8_t>& value) const;
  graphStatus GetValue(std::vector<std::vector<int64_t>>& value) const;

  graphStatus GetValue(AttrValue& value) const {
    value = *this;
    return GRAPH_SUCCESS;
  }
  graphStatus GetValue(std::string& value) const {
    AscendString text;
    if (GetValue(text) != GRAPH_SUCCESS) return GRAPH_FAILED;
    value = text.ToString();
    return GRAPH_SUCCESS;
  }
  graphStatus GetValue(std::vector<std::string>& value) const {
    std::vector<AscendString> texts;
    if (GetValue(texts) != GRAPH_SUCCESS) return GRAPH_FAILED;
    value.clear();
    for (const AscendString& text : texts) value.push_back(text.ToString());
    return GRAPH_SUCCESS;
  }
  template <typename T, typename Target>
  graphStatus GetValue(Target& value) const {
    T stored = T();
    if (GetValue(stored) != GRAPH_SUCCESS) return GRAPH_FAILED;
    value = stored;
    return GRAPH_SUCCESS;
  }

  template <typename T, typename Source>
  static AttrValue CreateFrom(const Source& value) {
    return AttrValue(T(value));
  }

 private:
  friend struct HandleAccess;

  template <typename To, typename From>
  static std::vector<To> Converted(const std::vector<From>& values) {
    std::vector<To> converted;
    converted.reserve(values.size());
    for (const From& value : values) converted.push_back(static_cast<To>(value));
    return converted;
  }

  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

// A named group of attributes that is itself the value of one.
class NamedAttrs {
 public:
  void SetName(NameRef name) { name_ = name.c_str(); }
  std::string GetName() const { return name_.ToString(); }

  graphStatus SetAttr(NameRef name, const AttrValue& value) {
    items_[name.c_str()] = value;
    return GRAPH_SUCCESS;
  }
  template <typename T>
  graphStatus GetAttr(NameRef name, T& value) const {
    const auto item = items_.find(name.c_str());
    return item == items_.end() ? GRAPH_FAILED : item->second.GetValue(value);
  }
  const std::map<AscendString, AttrValue>& GetAllAttrs() const { return items_; }

 private:
  AscendString name_;
  std::map<AscendString, AttrValue> items_;
};

}  // namespace ge
