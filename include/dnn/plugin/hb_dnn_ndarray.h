// The tensors that a Horizon layer is given. All of it is inline over openatc/kernel_c.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "openatc/kernel.h"

namespace hobot {
namespace dnn {
inline namespace layer_v1 {

enum class TypeFlag {
  kBool = OPENATC_BOOL,
  kUInt8 = OPENATC_U8,
  kInt8 = OPENATC_I8,
  kUInt16 = OPENATC_U16,
  kInt16 = OPENATC_I16,
  kUInt32 = OPENATC_U32,
  kInt32 = OPENATC_I32,
  kUInt64 = OPENATC_U64,
  kInt64 = OPENATC_I64,
  kFloat16 = OPENATC_F16,
  kFloat32 = OPENATC_F32,
  kFloat64 = OPENATC_F64,
  kUnused = OPENATC_UNDEFINED
};

class TShape {
 public:
  TShape() = default;
  TShape(const int64_t* begin, const int64_t* end) : dims_(begin, end) {}

  uint32_t NDim() const { return static_cast<uint32_t>(dims_.size()); }
  uint32_t operator[](size_t axis) const { return dims_.at(axis); }
  const uint32_t* begin() const { return dims_.data(); }
  const uint32_t* end() const { return dims_.data() + dims_.size(); }
  // The product of the dims from `first` up to, and without, `last`.
  uint32_t ProdShape(size_t first, size_t last) const {
    uint32_t product = 1;
    for (size_t axis = first; axis < last; ++axis) product *= dims_.at(axis);
    return product;
  }
  uint32_t ProdSize() const { return ProdShape(0, dims_.size()); }
  bool operator==(const TShape& other) const { return dims_ == other.dims_; }
  bool operator!=(const TShape& other) const { return dims_ != other.dims_; }

 private:
  std::vector<uint32_t> dims_;
};

// A dense, row-major tensor, valid during one Forward. An input's memory is read-only.
class NDArray {
 public:
  NDArray() = default;  // an input that the node leaves out
  explicit NDArray(const openatc_operand& operand)
      : operand_(&operand), shape_(operand.dims, operand.dims + operand.rank) {}

  bool IsNone() const { return operand_ == nullptr; }
  const TShape& Shape() const { return shape_; }
  uint32_t Size() const { return IsNone() ? 0 : shape_.ProdSize(); }  // in elements
  TypeFlag Dtype() const {
    return IsNone() ? TypeFlag::kUnused : static_cast<TypeFlag>(operand_->dtype);
  }
  void* RawData() const { return IsNone() ? nullptr : operand_->data; }

  // Throws, and so fails the run, if T is a number type other than the tensor's. Bytes are allowed
  // for any tensor, and uint16_t for half floats.
  template <typename T>
  T* Dptr() const {
    if (!IsNone() && !CanReadAs<typename std::remove_cv<T>::type>(operand_->dtype)) {
      throw std::invalid_argument("Dptr was called with another type than the tensor's");
    }
    return static_cast<T*>(RawData());
  }

 private:
  template <typename T>
  static bool CanReadAs(openatc_dtype dtype) {
    const bool is_half = dtype == OPENATC_F16 || dtype == OPENATC_BF16;
    return Is<T, float>(dtype) && Is<T, double>(dtype) && Is<T, int16_t>(dtype) &&
           (is_half || Is<T, uint16_t>(dtype)) && Is<T, int32_t>(dtype) && Is<T, uint32_t>(dtype) &&
           Is<T, int64_t>(dtype) && Is<T, uint64_t>(dtype);
  }
  // Whether the tensor holds `Number`, provided that T is that type.
  template <typename T, typename Number>
  static bool Is(openatc_dtype dtype) {
    return !std::is_same<T, Number>::value ||
           openatc::ElementTypeOf(static_cast<const Number*>(nullptr)) == dtype;
  }

  const openatc_operand* operand_ = nullptr;
  TShape shape_;
};

}  // namespace layer_v1
}  // namespace dnn
}  // namespace hobot
