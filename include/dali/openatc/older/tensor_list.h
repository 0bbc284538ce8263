#pragma once

#include <vector>

#include "dali/pipeline/data/buffer.h"

namespace dali {

// A batch whose samples lie back to back.
template <typename Backend>
class TensorList : public Buffer<Backend> {
 public:
  const TensorListShape<>& shape() const { return shape_; }
  size_t ntensor() const { return offsets_.size(); }
  int sample_dim() const { return shape_.sample_dim(); }
  TensorShape<> tensor_shape(int sample) const { return shape_[sample]; }
  Index tensor_offset(int sample) const { return offsets_.at(static_cast<size_t>(sample)); }
  bool IsDenseTensor() const { return is_uniform(shape_); }

  void Resize(const TensorListShape<>& shape) { this->SetSize(Lay(shape)); }
  void Resize(const TensorListShape<>& shape, const TypeInfo& type) {
    Resize(shape);
    this->set_type(type);
  }
  template <typename Batch>
  void ResizeLike(const Batch& other) {
    Resize(other.shape());
  }

  template <typename T>
  const T* tensor(int sample) const {
    return this->template data<T>() + tensor_offset(sample);
  }
  template <typename T>
  T* mutable_tensor(int sample) {
    return this->template mutable_data<T>() + tensor_offset(sample);
  }
  const void* raw_tensor(int sample) const {
    return static_cast<const char*>(this->raw_data()) + ByteOffset(sample);
  }
  void* raw_mutable_tensor(int sample) {
    return static_cast<char*>(this->raw_mutable_data()) + ByteOffset(sample);
  }

  template <typename Other>
  void Copy(const TensorList<Other>& other, cudaStream_t stream) {
    Resize(other.shape(), other.type());
    this->SetLayout(other.GetLayout());
    detail::Memory<Backend, Other>::Copy(this->raw_mutable_data(), other.raw_data(), this->nbytes(),
                                         stream);
  }
  void ShareData(const TensorList* other) {
    this->Share(*other);
    Lay(other->shape_);
  }

 private:
  friend struct detail::Binding<Backend>;

  size_t ByteOffset(int sample) const {
    return static_cast<size_t>(tensor_offset(sample)) * this->type().size();
  }
  // Returns the number of elements.
  Index Lay(const TensorListShape<>& shape) {
    Index total = 0;
    offsets_.clear();
    for (int i = 0; i < shape.size(); ++i) {
      offsets_.push_back(total);
      total += this->CountElements(shape.tensor_shape_span(i));
    }
    shape_ = shape;
    return total;
  }

  TensorListShape<> shape_;
  std::vector<Index> offsets_;
};

}  // namespace dali
