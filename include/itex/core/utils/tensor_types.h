// Typed views of a tensor: Eigen's maps, or without Eigen views that only index and fill.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "itex/core/utils/eigen.h"

namespace itex {

#ifdef OPENATC_TF_EIGEN
template <typename T, size_t kRank>
using TensorMap = Eigen::TensorMap<Eigen::Tensor<T, static_cast<int>(kRank), Eigen::RowMajor>>;
#else
template <typename T, size_t kRank>
class TensorMap {
 public:
  using Scalar = T;
  using Index = int64_t;
  using Dimensions = std::array<int64_t, kRank>;

  TensorMap(T* data, const Dimensions& sizes) : data_(data), sizes_(sizes) {}
  operator TensorMap<const T, kRank>() const { return {data_, sizes_}; }

  T* data() const { return data_; }
  int64_t rank() const { return kRank; }
  const Dimensions& dimensions() const { return sizes_; }
  int64_t dimension(size_t axis) const { return sizes_.at(axis); }
  int64_t size() const {
    int64_t count = 1;
    for (const int64_t size : sizes_) count *= size;
    return count;
  }

  T& operator()() const { return *data_; }
  // One index counts elements, whatever the rank.
  T& operator()(int64_t index) const { return data_[index]; }
  T& operator[](int64_t index) const { return data_[index]; }
  template <typename... Rest>
  T& operator()(int64_t first, int64_t second, Rest... rest) const {
    static_assert(sizeof...(rest) + 2 == kRank, "give an index for each axis");
    const Dimensions position = {{first, second, static_cast<int64_t>(rest)...}};
    int64_t offset = 0;
    for (size_t axis = 0; axis < kRank; ++axis) offset = offset * sizes_[axis] + position[axis];
    return data_[offset];
  }

  void setConstant(const T& value) const { std::fill_n(data_, size(), value); }
  void setZero() const { setConstant(T(0)); }

  // Eigen's assignment copies elements, so one that only moved the view would mislead.
  TensorMap(const TensorMap&) = default;
  TensorMap& operator=(const TensorMap&) = delete;

 private:
  T* data_;
  Dimensions sizes_;
};
#endif

template <typename T, size_t kRank = 1>
struct TTypes {
  using Tensor = TensorMap<T, kRank>;
  using ConstTensor = TensorMap<const T, kRank>;
  using Scalar = TensorMap<T, 0>;
  using ConstScalar = TensorMap<const T, 0>;
  using Flat = TensorMap<T, 1>;
  using ConstFlat = TensorMap<const T, 1>;
  using UnalignedFlat = Flat;
  using UnalignedConstFlat = ConstFlat;
  using Vec = Flat;
  using ConstVec = ConstFlat;
  using Matrix = TensorMap<T, 2>;
  using ConstMatrix = TensorMap<const T, 2>;
};

}  // namespace itex
