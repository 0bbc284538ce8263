#pragma once

#include <memory>

#include "dali/core/tensor_layout.h"
#include "dali/core/tensor_shape.h"
#include "dali/pipeline/data/types.h"

namespace OPENATC_DALI_NAMESPACE {
namespace detail {

// Thrown where SetupImpl reads an input while the model is only being planned.
struct NoDataYet {};

template <typename Backend>
struct Binding;

}  // namespace detail

template <typename Backend>
class TensorList;

// Elements of one type, in memory that is its own or the model's. It has memory once it has both a
// type and a size, and growing discards the contents.
template <typename Backend>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;

#if OPENATC_DALI_IS_CURRENT
  DALIDataType type() const { return type_.id(); }
#else
  const TypeInfo& type() const { return type_; }
#endif
  const TypeInfo& type_info() const { return type_; }
  Index size() const { return size_; }
  size_t nbytes() const { return static_cast<size_t>(size_) * type_.size(); }
  size_t capacity() const { return capacity_; }
  const TensorLayout& GetLayout() const { return layout_; }
  void SetLayout(const TensorLayout& layout) { layout_ = layout; }

  void set_type(const TypeInfo& type) {
    type_ = type;
    Fit();
  }
  template <typename T>
  void set_type() {
    set_type(TypeInfo::Create<T>());
  }
  // Memory is never pinned.
  void set_pinned(bool /*pinned*/) {}

  const void* raw_data() const { return Checked(); }
  void* raw_mutable_data() { return Checked(); }
  template <typename T>
  const T* data() const {
    if (!IsType<T>(type_)) {
      detail::Fail("a tensor of ", type_.id(), " was read as ", TypeTable::GetTypeID<T>());
    }
    return static_cast<const T*>(raw_data());
  }
  // Also sets the type.
  template <typename T>
  T* mutable_data() {
    if (!IsType<T>(type_)) set_type<T>();
    return static_cast<T*>(raw_mutable_data());
  }

 protected:
  template <typename Shape>
  static Index CountElements(const Shape& shape) {
    Index count = 1;
    for (const int64_t extent : shape) {
      if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > INT64_MAX / 8) {
        detail::Fail("no tensor can have the shape ", shape);
      }
    }
    return count;
  }
  void SetSize(Index size) {
    size_ = size;
    Fit();
  }
  void Share(const Buffer& other) {
    View(other.type_, other.size_, other.Checked());
    shared_ = other.data_ == other.own_.get() ? other.own_ : other.shared_;
    layout_ = other.layout_;
  }

 private:
  friend struct detail::Binding<Backend>;
  friend class TensorList<Backend>;

  void View(const TypeInfo& type, Index size, void* data) {
    type_ = type;
    size_ = size;
    data_ = data;
    capacity_ = nbytes();
    shared_.reset();
  }
  void Fit() {
    if (nbytes() <= capacity_) return;
    if (nbytes() > own_bytes_) {
      own_ = detail::Memory<Backend>::Allocate(nbytes());
      own_bytes_ = nbytes();
    }
    // What the operator leaves unwritten must not show an earlier run.
    detail::Memory<Backend>::Clear(own_.get(), own_bytes_);
    data_ = own_.get();
    capacity_ = own_bytes_;
  }
  void* Checked() const {
    if (!IsValidType(type_)) detail::Fail("a tensor's data was used before it had a type");
    if (data_ == nullptr && size_ > 0) throw detail::NoDataYet();
    return data_;
  }

  TypeInfo type_;
  TensorLayout layout_;
  Index size_ = 0;
  void* data_ = nullptr;
  size_t capacity_ = 0;  // of data_
  std::shared_ptr<void> own_;
  size_t own_bytes_ = 0;
  std::shared_ptr<void> shared_;
};

}  // namespace OPENATC_DALI_NAMESPACE
