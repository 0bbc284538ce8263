#pragma once

#include <vector>

#include "dali/pipeline/data/buffer.h"

namespace dali {

// One sample, or an operator's working memory.
template <typename Backend>
class Tensor : public Buffer<Backend> {
 public:
  const TensorShape<>& shape() const { return shape_; }
  int ndim() const { return shape_.size(); }
  Index dim(int axis) const { return shape_[axis]; }

  void Resize(const TensorShape<>& shape) {
    this->SetSize(this->CountElements(shape));
    shape_ = shape;
  }
  void Resize(const TensorShape<>& shape, const TypeInfo& type) {
    Resize(shape);
    this->set_type(type);
  }
  template <typename Other>
  void ResizeLike(const Tensor<Other>& other) {
    Resize(other.shape());
  }

  template <typename Other>
  void Copy(const Tensor<Other>& other, cudaStream_t stream) {
    Resize(other.shape(), other.type());
    this->SetLayout(other.GetLayout());
    detail::Memory<Backend, Other>::Copy(this->raw_mutable_data(), other.raw_data(), this->nbytes(),
                                         stream);
  }
  template <typename T>
  void Copy(const std::vector<T>& values, cudaStream_t stream) {
    Resize({values.size()}, TypeInfo::Create<T>());
    detail::Memory<Backend, CPUBackend>::Copy(this->raw_mutable_data(), values.data(),
                                              this->nbytes(), stream);
  }
  void ShareData(const Tensor* other) {
    this->Share(*other);
    shape_ = other->shape_;
  }

 private:
  friend struct detail::Binding<Backend>;

  TensorShape<> shape_ = {0};
};

}  // namespace dali
