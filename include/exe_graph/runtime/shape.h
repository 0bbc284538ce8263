// A shape as infer functions and kernels see it. The layout is frozen.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>

#include "openatc/interface_version.h"

namespace gert {

class Shape {
 public:
  enum : size_t { kMaxDimNum = 25 };
  enum : int64_t { kInvalidDimValue = std::numeric_limits<int64_t>::min() };

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) {
    for (const int64_t dim : dims) AppendDim(dim);
  }

  // Dims beyond kMaxDimNum are counted but not kept, and the library refuses such a shape.
  size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank) { rank_ = rank; }
  bool IsScalar() const { return rank_ == 0; }
  void SetScalar() { rank_ = 0; }

  int64_t GetDim(size_t index) const {
    return index < kMaxDimNum ? dims_[index] : static_cast<int64_t>(kInvalidDimValue);
  }
  // Also raises the rank to cover `index`.
  void SetDim(size_t index, int64_t value) {
    if (index < kMaxDimNum) dims_[index] = value;
    if (index >= rank_) rank_ = index + 1;
  }
  Shape& AppendDim(int64_t value) {
    SetDim(rank_, value);
    return *this;
  }
  const int64_t& operator[](size_t index) const { return dims_[index]; }
  int64_t& operator[](size_t index) { return dims_[index]; }

  // The number of elements: 1 for a scalar, -1 if a dim is unknown, kInvalidDimValue on overflow.
  int64_t GetShapeSize() const {
    if (rank_ > kMaxDimNum) return kInvalidDimValue;
    int64_t size = 1;
    for (size_t i = 0; i < rank_; ++i) {
      if (dims_[i] < 0) return -1;
      if (__builtin_mul_overflow(size, dims_[i], &size)) return kInvalidDimValue;
    }
    return size;
  }

  bool operator==(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (size_t i = 0; i < rank_ && i < kMaxDimNum; ++i) {
      if (dims_[i] != other.dims_[i]) return false;
    }
    return true;
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  size_t rank_ = 0;
  int64_t dims_[kMaxDimNum] = {};
};

}  // namespace gert
