// A row-major array in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/data/dtype.h"
#include "graph/shapes/shape.h"

namespace openatc {

inline constexpr size_t kTensorAlignment = 64;

// The bytes that a tensor takes; an error if a dim is negative or the size is absurd.
Result<size_t> ByteSize(DType dtype, DimsRef dims);
// Aligned, uninitialised memory, with an address even when `bytes` is 0.
Result<std::shared_ptr<void>> AllocateBytes(size_t bytes);

// A handle: copies share the data. Only its maker writes to a tensor, and only before sharing it.
//
// The elements of a string tensor are views. A kernel may copy them from its inputs like any other
// element, since the runtime calls OwnStrings on its outputs; new text goes through SetString.
class Tensor {
 public:
  Tensor() = default;

  // Uninitialised, except that strings are empty.
  static Result<Tensor> Allocate(DType dtype, DimsRef dims);
  static Result<Tensor> Zeros(DType dtype, DimsRef dims);
  // Over memory that `owner` keeps alive or, without one, that is only borrowed.
  static Tensor View(DType dtype, DimsRef dims, const void* data,
                     std::shared_ptr<const void> owner = nullptr);

  // Copies of values that are in memory already, so these cannot fail.
  static Tensor Copy(DType dtype, DimsRef dims, const void* data);
  template <typename T>
  static Tensor Of(DimsRef dims, ArrayRef<T> values) {
    CHECK_THAT(Product(dims) == static_cast<int64_t>(values.size()));
    return Copy(kDTypeOf<T>, dims, values.data());
  }
  static Tensor OfInts(DimsRef values);  // i64, rank 1
  static Tensor OfStrings(DimsRef dims, ArrayRef<std::string> values);
  static Tensor Scalar(DType dtype, double value);

  bool defined() const { return dtype_ != DType::kUndefined; }
  DType dtype() const { return dtype_; }
  DimsRef dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t dim(int64_t axis) const { return dims_[axis < 0 ? axis + rank() : axis]; }
  int64_t size() const { return size_; }  // elements
  size_t bytes() const { return size_ * SizeOf(dtype_); }
  bool is_borrowed() const { return owner_ == nullptr; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  template <typename T = std::byte>
  const T* raw() const {
    return static_cast<const T*>(data_);
  }
  template <typename T = std::byte>
  T* raw() {
    return static_cast<T*>(data_);
  }
  template <typename T>
  const T* data() const {
    CHECK_THAT(dtype_ == kDTypeOf<T>);
    return raw<T>();
  }
  template <typename T>
  T* data() {
    CHECK_THAT(dtype_ == kDTypeOf<T>);
    return raw<T>();
  }
  template <typename T>
  ArrayRef<T> values() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }

  // Elements of any of kRealTypes, converted as in scalar.h.
  double DoubleAt(int64_t index) const;
  int64_t IntAt(int64_t index) const;
  Dims ToInts() const;
  std::vector<double> ToDoubles() const;

  // For a tensor from Allocate.
  void SetString(int64_t index, std::string_view text);
  // Makes a tensor from Allocate hold its own copy of the text that it points to.
  void OwnStrings();

  Tensor Reshaped(DimsRef dims) const;  // shares the data
  Result<Tensor> Clone() const;
  // A tensor that stays valid: this one, or a copy if it is borrowed.
  Result<Tensor> Retained() const;
  // Points a borrowed tensor at other memory.
  void Rebind(const void* data) { data_ = const_cast<void*>(data); }

  // Equal in type, dims and bits.
  bool SameAs(const Tensor& other) const;
  std::string TypeText() const;  // "f32[2,3]"

 private:
  struct StringStore;
  DType dtype_ = DType::kUndefined;
  Dims dims_;
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  StringStore* strings_ = nullptr;  // part of owner_
};

}  // namespace openatc
