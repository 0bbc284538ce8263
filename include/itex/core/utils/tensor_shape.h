#pragma once

#include <initializer_list>
#include <ostream>
#include <string>
#include <vector>

#include "itex/core/utils/errors.h"
#include "itex/core/utils/types.h"

namespace itex {

class TensorShape {
 public:
  TensorShape() = default;  // a scalar
  TensorShape(std::initializer_list<int64_t> sizes) : TensorShape(std::vector<int64_t>(sizes)) {}
  explicit TensorShape(const std::vector<int64_t>& sizes) : sizes_(sizes) { Recount(); }

  int dims() const { return static_cast<int>(sizes_.size()); }
  int64_t dim_size(int axis) const { return sizes_[Checked(axis, dims())]; }
  const std::vector<int64_t>& dim_sizes() const { return sizes_; }
  int64_t num_elements() const { return elements_; }

  void AddDim(int64_t size) { InsertDim(dims(), size); }
  Status AddDimWithStatus(int64_t size) {
    TensorShape longer = *this;
    try {
      longer.AddDim(size);
    } catch (const std::out_of_range& error) {
      return errors::InvalidArgument(error.what());
    }
    *this = longer;
    return Status::OK();
  }
  void InsertDim(int axis, int64_t size) {
    sizes_.insert(sizes_.begin() + Checked(axis, dims() + 1), size);
    Recount();
  }
  void set_dim(int axis, int64_t size) {
    sizes_[Checked(axis, dims())] = size;
    Recount();
  }
  void RemoveDim(int axis) {
    sizes_.erase(sizes_.begin() + Checked(axis, dims()));
    Recount();
  }
  void RemoveLastDims(int count) {
    for (int i = 0; i < count; ++i) RemoveDim(dims() - 1);
  }
  void AppendShape(const TensorShape& other) {
    for (const int64_t size : std::vector<int64_t>(other.sizes_)) AddDim(size);
  }
  void Clear() { *this = TensorShape(); }

  template <int kRank>
  Eigen::DSizes<Eigen::Index, kRank> AsEigenDSizes() const {
    ITEX_CHECK_EQ(dims(), kRank);
    Eigen::DSizes<Eigen::Index, kRank> sizes;
    for (int axis = 0; axis < kRank; ++axis) sizes[axis] = dim_size(axis);
    return sizes;
  }

  bool IsSameSize(const TensorShape& other) const { return sizes_ == other.sizes_; }
  bool operator==(const TensorShape& other) const { return IsSameSize(other); }
  bool operator!=(const TensorShape& other) const { return !IsSameSize(other); }

  std::string DebugString() const {
    std::string text;
    for (const int64_t size : sizes_) text += strings::StrCat(text.empty() ? "" : ",", size);
    return "[" + text + "]";
  }
  friend std::ostream& operator<<(std::ostream& out, const TensorShape& shape) {
    return out << shape.DebugString();
  }

 private:
  int Checked(int axis, int end) const {
    if (axis >= 0 && axis < end) return axis;
    throw std::out_of_range(strings::StrCat("the shape ", *this, " has no axis ", axis));
  }
  // The limit leaves room to count bytes.
  void Recount() {
    elements_ = 1;
    for (const int64_t size : sizes_) {
      if (size < 0 || __builtin_mul_overflow(elements_, size, &elements_) ||
          elements_ > INT64_MAX / 16) {
        throw std::out_of_range("no tensor can have the shape " + DebugString());
      }
    }
  }

  std::vector<int64_t> sizes_;
  int64_t elements_ = 1;
};

struct TensorShapeUtils {
  static bool IsScalar(const TensorShape& shape) { return shape.dims() == 0; }
  static bool IsVector(const TensorShape& shape) { return shape.dims() == 1; }
  static bool IsVectorOrHigher(const TensorShape& shape) { return shape.dims() >= 1; }
  static bool IsMatrix(const TensorShape& shape) { return shape.dims() == 2; }
  static bool IsMatrixOrHigher(const TensorShape& shape) { return shape.dims() >= 2; }

  template <typename Size>
  static Status MakeShape(const Size* sizes, int64_t count, TensorShape* result) {
    try {
      *result = TensorShape(std::vector<int64_t>(sizes, sizes + count));
      return Status::OK();
    } catch (const std::out_of_range& error) {
      return errors::InvalidArgument(error.what());
    }
  }
  template <typename Sizes>
  static Status MakeShape(const Sizes& sizes, TensorShape* result) {
    return MakeShape(sizes.data(), static_cast<int64_t>(sizes.size()), result);
  }
};

}  // namespace itex
