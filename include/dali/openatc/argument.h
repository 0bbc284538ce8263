// The value of an argument, between a node's attribute and the type that an operator asks for.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "dali/core/tensor_layout.h"
#include "dali/pipeline/data/types.h"

namespace OPENATC_DALI_NAMESPACE {
namespace detail {

template <bool condition>
using If = typename std::enable_if<condition, int>::type;
template <typename T>
using IsWhole = std::integral_constant<bool, std::is_integral<T>::value || std::is_enum<T>::value>;

class Argument {
 public:
  Argument() = default;
  explicit Argument(const openatc_attr& attr) : kind_(attr.kind), is_list_(attr.is_list != 0) {
    for (size_t i = 0; kind_ != OPENATC_ATTR_TENSOR && i < attr.count; ++i) {
      if (kind_ == OPENATC_ATTR_FLOAT) {
        reals_.push_back(static_cast<const float*>(attr.values)[i]);
      } else if (kind_ == OPENATC_ATTR_STRING) {
        const openatc_string text = static_cast<const openatc_string*>(attr.values)[i];
        texts_.emplace_back(text.data, text.size);
      } else {
        wholes_.push_back(static_cast<const int64_t*>(attr.values)[i]);
      }
    }
  }
  template <typename T>
  static Argument Of(const T& value) {
    Argument argument;
    argument.Add(value);
    return argument;
  }
  // Some value of this type.
  static Argument OfType(DALIDataType type) {
    // clang-format off
    switch (type) {
      case DALI_FLOAT16: case DALI_FLOAT: case DALI_FLOAT64: return Of(0.0);
      case DALI_BOOL: return Of(false);
      case DALI_STRING: case DALI_TENSOR_LAYOUT: return Of("");
      case DALI_BOOL_VEC: return Of(std::vector<bool>());
      case DALI_INT_VEC: case DALI_INT64_VEC: return Of(std::vector<int>());
      case DALI_STRING_VEC: return Of(std::vector<std::string>());
      case DALI_FLOAT_VEC: return Of(std::vector<float>());
      case DALI_DATA_TYPE: return Of(DALI_NO_TYPE);
      default: return Of(0);
    }
    // clang-format on
  }

  openatc_attr_kind kind() const { return kind_; }
  bool is_list() const { return is_list_; }
  const std::vector<int64_t>& wholes() const { return wholes_; }
  const std::vector<double>& reals() const { return reals_; }
  const std::vector<std::string>& texts() const { return texts_; }

  // False if the value is no T. One value also reads as a list, and a list of one as a value.
  template <typename T>
  bool Read(T& result) const {
    return size() == 1 && ReadAt(0, result);
  }
  template <typename T>
  bool Read(std::vector<T>& result) const {
    std::vector<T> values;
    for (size_t i = 0; i < size(); ++i) {
      T value = T();
      if (!ReadAt(i, value)) return false;
      values.push_back(value);
    }
    result.swap(values);
    return true;
  }

  std::string ToString() const {
    std::string text;
    for (const int64_t value : wholes_) text += make_string(", ", value);
    for (const double value : reals_) text += make_string(", ", std::showpoint, value);
    for (const std::string& value : texts_) text += make_string(", \"", value, '"');
    text.erase(0, 2);
    return is_list_ ? "[" + text + "]" : text;
  }

 private:
  size_t size() const { return wholes_.size() + reals_.size() + texts_.size(); }

  template <typename T, If<IsWhole<T>::value> = 0>
  void Add(T value) {
    kind_ = std::is_same<T, bool>::value ? OPENATC_ATTR_BOOL : OPENATC_ATTR_INT;
    wholes_.push_back(static_cast<int64_t>(value));
  }
  void Add(DALIDataType value) {
    kind_ = OPENATC_ATTR_DTYPE;
    wholes_.push_back(Describe(value).dtype);
  }
  void Add(double value) {
    kind_ = OPENATC_ATTR_FLOAT;
    reals_.push_back(value);
  }
  void Add(const char* value) { Add(std::string(value)); }
  void Add(const TensorLayout& value) { Add(value.str()); }
  void Add(const std::string& value) {
    kind_ = OPENATC_ATTR_STRING;
    texts_.push_back(value);
  }
  template <typename T>
  void Add(const std::vector<T>& values) {
    kind_ = Of(T()).kind_;
    is_list_ = true;
    for (size_t i = 0; i < values.size(); ++i) Add(static_cast<T>(values[i]));
  }

  template <typename T, If<IsWhole<T>::value> = 0>
  bool ReadAt(size_t index, T& result) const {
    if (wholes_.empty()) return false;
    const T value = static_cast<T>(wholes_[index]);
    if (static_cast<int64_t>(value) != wholes_[index]) return false;
    result = value;
    return true;
  }
  template <typename T, If<std::is_floating_point<T>::value> = 0>
  bool ReadAt(size_t index, T& result) const {
    if (!texts_.empty()) return false;
    result = reals_.empty() ? static_cast<T>(wholes_[index]) : static_cast<T>(reals_[index]);
    return true;
  }
  bool ReadAt(size_t index, DALIDataType& result) const {
    if (kind_ == OPENATC_ATTR_DTYPE) result = TypeNumbered(wholes_[index]);
    return kind_ == OPENATC_ATTR_DTYPE;
  }
  template <typename T, If<std::is_convertible<std::string, T>::value> = 0>
  bool ReadAt(size_t index, T& result) const {
    if (!texts_.empty()) result = texts_[index];
    return !texts_.empty();
  }

  openatc_attr_kind kind_ = OPENATC_ATTR_INT;
  bool is_list_ = false;
  std::vector<int64_t> wholes_;
  std::vector<double> reals_;
  std::vector<std::string> texts_;
};

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE
