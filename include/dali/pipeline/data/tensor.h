#pragma once

#include <vector>

#include "dali/core/access_order.h"
#include "dali/pipeline/data/buffer.h"

namespace OPENATC_DALI_NAMESPACE {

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
  void Copy(const Tensor<Other>& other, detail::CopyOrder order = {}) {
    Resize(other.shape(), other.type());
    this->SetLayout(other.GetLayout());
    detail::CopyInOrder<Backend, Other>(this->raw_mutable_data(), other.raw_data(), this->nbytes(),
                                        order);
  }
  template <typename T>
  void Copy(const std::vector<T>& values, detail::CopyOrder order = {}) {
    Resize({values.size()}, TypeInfo::Create<T>());
    detail::CopyInOrder<Backend, CPUBackend>(this->raw_mutable_data(), values.data(),
                                             this->nbytes(), order);
  }
  void ShareData(const Tensor* other) {
    this->Share(*other);
    shape_ = other->shape_;
  }
  void ShareData(const Tensor& other) { ShareData(&other); }

 private:
  friend struct detail::Binding<Backend>;
  friend class TensorList<Backend>;

  TensorShape<> shape_ = {0};
};

}  // namespace OPENATC_DALI_NAMESPACE
