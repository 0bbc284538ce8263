#pragma once

#include <utility>
#include <vector>

#include "dali/pipeline/data/tensor.h"

namespace dali {

// A batch whose samples are sized one by one, each from its own thread if need be.
template <typename Backend>
class TensorVector {
 public:
  TensorVector() = default;
  explicit TensorVector(int samples) : samples_(static_cast<size_t>(samples)) {}

  size_t size() const { return samples_.size(); }
  size_t ntensor() const { return size(); }
  void SetSize(int samples) { samples_.resize(static_cast<size_t>(samples)); }
  Tensor<Backend>& operator[](size_t sample) { return samples_[Checked(sample)]; }
  const Tensor<Backend>& operator[](size_t sample) const { return samples_[Checked(sample)]; }

  TensorListShape<> shape() const {
    std::vector<TensorShape<>> shapes;
    for (const Tensor<Backend>& sample : samples_) shapes.push_back(sample.shape());
    return TensorListShape<>(std::move(shapes));
  }
  TensorShape<> tensor_shape(int sample) const { return (*this)[sample].shape(); }
  int sample_dim() const { return samples_.empty() ? 0 : samples_[0].ndim(); }
  const TypeInfo& type() const { return samples_.empty() ? type_ : samples_[0].type(); }
  TensorLayout GetLayout() const { return samples_.empty() ? "" : samples_[0].GetLayout(); }

  void set_type(const TypeInfo& type) {
    type_ = type;
    for (Tensor<Backend>& sample : samples_) sample.set_type(type);
  }
  void SetLayout(const TensorLayout& layout) {
    for (Tensor<Backend>& sample : samples_) sample.SetLayout(layout);
  }
  void Resize(const TensorListShape<>& shape) { Resize(shape, TypeInfo(type())); }
  void Resize(const TensorListShape<>& shape, const TypeInfo& type) {
    SetSize(shape.size());
    for (int i = 0; i < shape.size(); ++i) (*this)[i].Resize(shape.tensor_shape_span(i));
    set_type(type);
  }

  template <typename T>
  const T* tensor(int sample) const {
    return (*this)[sample].template data<T>();
  }
  template <typename T>
  T* mutable_tensor(int sample) {
    return (*this)[sample].template mutable_data<T>();
  }
  const void* raw_tensor(int sample) const { return (*this)[sample].raw_data(); }
  void* raw_mutable_tensor(int sample) { return (*this)[sample].raw_mutable_data(); }

  template <typename Other>
  void Copy(const TensorVector<Other>& other, cudaStream_t stream) {
    samples_.resize(other.size());
    for (size_t i = 0; i < size(); ++i) samples_[i].Copy(other[i], stream);
  }
  void ShareData(const TensorVector* other) {
    samples_.resize(other->size());
    for (size_t i = 0; i < size(); ++i) samples_[i].ShareData(&(*other)[i]);
  }

 private:
  size_t Checked(size_t sample) const {
    if (sample >= size()) detail::Fail("no sample ", sample, " among ", size());
    return sample;
  }

  std::vector<Tensor<Backend>> samples_;
  TypeInfo type_;  // while it has no samples
};

}  // namespace dali
