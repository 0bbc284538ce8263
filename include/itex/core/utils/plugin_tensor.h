#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "itex/core/utils/tensor_shape.h"
#include "itex/core/utils/tensor_types.h"

namespace itex {

// Copies share the elements. On OpenCL, `data()` is a cl_mem, and nothing may be indexed.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(DataType type) : type_(type) {}
  // In the host's memory, which lasts as long as any copy.
  Tensor(DataType type, const TensorShape& shape) : type_(type), shape_(shape) {
    if (posix_memalign(&data_, 64, TotalBytes() + 1) != 0) throw std::bad_alloc();
    owner_.reset(data_, std::free);
    std::memset(data_, 0, TotalBytes());  // the heap holds earlier runs
  }
  // Over memory that it does not own. ITEX has no such constructor.
  Tensor(DataType type, TensorShape shape, void* data, bool is_on_host)
      : type_(type), shape_(std::move(shape)), data_(data), is_on_host_(is_on_host) {}

  DataType dtype() const { return type_; }
  const TensorShape& shape() const { return shape_; }
  int dims() const { return shape_.dims(); }
  int64_t dim_size(int axis) const { return shape_.dim_size(axis); }
  int64_t NumElements() const { return shape_.num_elements(); }
  size_t TotalBytes() const { return static_cast<size_t>(NumElements() * DataTypeSize(type_)); }
  bool IsSameSize(const Tensor& other) const { return shape_ == other.shape_; }
  bool IsInitialized() const { return data_ != nullptr || NumElements() == 0; }
  bool SharesBufferWith(const Tensor& other) const { return data_ && data_ == other.data_; }
  bool is_on_host() const { return is_on_host_; }
  void* data() const { return data_; }
  gtl::ArraySlice<char> tensor_data() const {
    return {static_cast<const char*>(data_), TotalBytes()};
  }
  std::string DebugString() const { return DataTypeString(type_) + shape_.DebugString(); }

  // Shares the other's elements under this shape. False if their numbers differ.
  bool CopyFrom(const Tensor& other, const TensorShape& shape) {
    if (other.NumElements() != shape.num_elements()) return false;
    TensorShape wanted = shape;  // it may be this tensor's own
    *this = other;
    shape_ = std::move(wanted);
    return true;
  }

  // Each view comes in a const form too.
#define OPENATC_ITEX_VIEW(name, rank, sizes, ...) \
  template <__VA_ARGS__>                          \
  TensorMap<T, rank> name() {                     \
    return View<T, rank>(sizes);                  \
  }                                               \
  template <__VA_ARGS__>                          \
  TensorMap<const T, rank> name() const {         \
    return View<const T, rank>(sizes);            \
  }
  OPENATC_ITEX_VIEW(flat, 1, {NumElements()}, typename T)
  OPENATC_ITEX_VIEW(unaligned_flat, 1, {NumElements()}, typename T)
  OPENATC_ITEX_VIEW(scalar, 0, {}, typename T)
  OPENATC_ITEX_VIEW(vec, 1, shape_.dim_sizes(), typename T)
  OPENATC_ITEX_VIEW(matrix, 2, shape_.dim_sizes(), typename T)
  OPENATC_ITEX_VIEW(tensor, kRank, shape_.dim_sizes(), typename T, size_t kRank)
  OPENATC_ITEX_VIEW(flat_inner_dims, kRank, KeepInner(kRank), typename T, size_t kRank = 2)
  OPENATC_ITEX_VIEW(flat_outer_dims, kRank, KeepOuter(kRank), typename T, size_t kRank = 2)
#undef OPENATC_ITEX_VIEW

  template <typename T, size_t kRank>
  TensorMap<T, kRank> shaped(const std::vector<int64_t>& sizes) {
    return View<T, kRank>(sizes);
  }
  template <typename T, size_t kRank>
  TensorMap<const T, kRank> shaped(const std::vector<int64_t>& sizes) const {
    return View<const T, kRank>(sizes);
  }

 private:
  template <typename T, size_t kRank>
  TensorMap<T, kRank> View(const std::vector<int64_t>& sizes) const {
    if (DataTypeToEnum<T>::v() != type_ || sizes.size() != kRank ||
        TensorShape(sizes).num_elements() != NumElements()) {
      throw std::invalid_argument(strings::StrCat("a tensor of ", DebugString(), " was read as ",
                                                  DataTypeString(DataTypeToEnum<T>::v()),
                                                  TensorShape(sizes), " with ", kRank, " axes"));
    }
    std::array<int64_t, kRank> fixed = {};
    std::copy_n(sizes.begin(), kRank, fixed.begin());
    return TensorMap<T, kRank>(static_cast<T*>(data_), fixed);
  }

  // Multiplies the last axes together, or adds axes of size 1.
  static std::vector<int64_t> Fold(std::vector<int64_t> sizes, size_t rank) {
    for (size_t axis = rank; axis < sizes.size(); ++axis) sizes.at(rank - 1) *= sizes[axis];
    sizes.resize(rank, 1);
    return sizes;
  }
  std::vector<int64_t> KeepOuter(size_t rank) const { return Fold(shape_.dim_sizes(), rank); }
  std::vector<int64_t> KeepInner(size_t rank) const {
    const auto reversed = Fold({shape_.dim_sizes().rbegin(), shape_.dim_sizes().rend()}, rank);
    return {reversed.rbegin(), reversed.rend()};
  }

  DataType type_ = DT_FLOAT;
  TensorShape shape_ = {0};
  void* data_ = nullptr;
  bool is_on_host_ = true;
  std::shared_ptr<void> owner_;
};

}  // namespace itex
