// The current generation's batch, on either backend.
#pragma once

#include <vector>

#include "dali/pipeline/data/sample_view.h"

namespace dali::current {

class Workspace;

enum class BatchContiguity : int { Automatic, Contiguous, Noncontiguous };

// Its samples lie back to back, until one of them is resized or replaced.
template <typename Backend>
class TensorList {
 public:
  TensorList() = default;
  explicit TensorList(int samples) { SetSize(samples); }

  int num_samples() const { return shape_.num_samples(); }
  int sample_dim() const { return samples_.empty() ? sample_dim_ : shape_.sample_dim(); }
  const TensorListShape<>& shape() const { return shape_; }
  const TensorShape<>& tensor_shape(int sample) const { return shape_.tensor_shape_span(sample); }
  const TensorShape<>& tensor_shape_span(int sample) const { return tensor_shape(sample); }
  DALIDataType type() const { return type_.id(); }
  const TypeInfo& type_info() const { return type_; }
  size_t nbytes() const { return static_cast<size_t>(shape_.num_elements()) * type_.size(); }
  const TensorLayout& GetLayout() const { return layout_; }
  bool IsContiguous() const { return is_contiguous_; }
  bool IsDenseTensor() const { return is_contiguous_ && is_uniform(shape_); }

  SampleView<Backend> operator[](size_t sample) { return SampleView<Backend>(At(sample)); }
  ConstSampleView<Backend> operator[](size_t sample) const {
    return ConstSampleView<Backend>(At(sample));
  }
  template <typename T>
  const T* tensor(int sample) const {
    return At(sample).template data<T>();
  }
  template <typename T>
  T* mutable_tensor(int sample) {
    return (*this)[sample].template mutable_data<T>();
  }
  const void* raw_tensor(int sample) const { return At(sample).raw_data(); }
  void* raw_mutable_tensor(int sample) { return At(sample).raw_mutable_data(); }

  void SetLayout(const TensorLayout& layout) {
    layout_ = layout;
    for (Tensor<Backend>& sample : samples_) sample.SetLayout(layout);
  }
  void set_type(DALIDataType type) { Resize(shape_, type); }
  template <typename T>
  void set_type() {
    set_type(type2id<T>::value);
  }
  // For samples that are still empty.
  void set_sample_dim(int rank) {
    if (rank == sample_dim()) return;
    if (nbytes() > 0) detail::Fail("a batch that has elements cannot change its rank");
    sample_dim_ = rank;
    Resize(TensorListShape<>(num_samples(), rank));
  }
  template <typename Other>
  void SetupLike(const TensorList<Other>& other) {
    set_type(other.type());
    set_sample_dim(other.sample_dim());
    SetLayout(other.GetLayout());
  }
  // Memory is never pinned, and is allocated as it is needed.
  void set_pinned(bool /*pinned*/) {}
  void SetContiguity(BatchContiguity /*wanted*/) {}

  // Another shape or type discards the contents.
  void Resize(const TensorListShape<>& shape) { Resize(shape, type()); }
  void Resize(const TensorListShape<>& shape, DALIDataType type,
              BatchContiguity wanted = BatchContiguity::Automatic) {
    const bool is_laid_out = is_contiguous_ || wanted != BatchContiguity::Contiguous;
    if (type == type_.id() && shape == shape_ && is_laid_out) return;
    Index total = 0;
    for (int i = 0; i < shape.size(); ++i) {
      total += Tensor<Backend>::CountElements(shape.tensor_shape_span(i));
      (void)Tensor<Backend>::CountElements(TensorShape<>(total));
    }
    whole_.View({}, 0, nullptr);  // the model's memory suits only the shape that it was made for
    whole_.Resize({total}, type);
    Lay(shape, type);
  }
  // The samples that it had keep their contents. New ones are empty.
  void SetSize(int samples) {
    if (samples == num_samples()) return;
    const int before = num_samples();
    shape_.resize(samples, sample_dim());
    samples_.resize(static_cast<size_t>(samples));
    is_contiguous_ = false;
    for (int i = before; i < samples; ++i) ResizeSample(i, shape_[i]);
    SetLayout(layout_);
  }
  void ResizeSample(int sample, const TensorShape<>& shape) {
    At(sample).Resize(shape, type_);
    NoteChanged(sample);
  }

  template <typename Other>
  void Copy(const TensorList<Other>& other, AccessOrder order = {},
            bool /*use_copy_kernel*/ = false) {
    Resize(other.shape(), other.type());
    SetLayout(other.GetLayout());
    for (int i = 0; i < num_samples(); ++i) {
      detail::CopyInOrder<Backend, Other>(raw_mutable_tensor(i), other.raw_tensor(i),
                                          At(i).nbytes(), order);
    }
  }
  void CopySample(int sample, const TensorList& from, int from_sample, AccessOrder order = {}) {
    CheckSameType(from);
    At(sample).Copy(from.At(from_sample), order);
    NoteChanged(sample);
  }
  // These share the other's memory.
  void SetSample(int sample, const TensorList& from, int from_sample) {
    CheckSameType(from);
    At(sample).ShareData(from.At(from_sample));
    NoteChanged(sample);
  }
  void ShareData(const TensorList& other) {
    samples_.resize(other.samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) samples_[i].ShareData(other.samples_[i]);
    shape_ = other.shape_;
    type_ = other.type_;
    layout_ = other.layout_;
    is_contiguous_ = other.is_contiguous_;
  }

  friend const void* contiguous_raw_data(const TensorList& batch) {
    if (!batch.is_contiguous_) detail::Fail("the batch's samples do not lie back to back");
    return batch.samples_.empty() ? nullptr : batch.raw_tensor(0);
  }
  friend void* contiguous_raw_mutable_data(TensorList& batch) {
    return const_cast<void*>(contiguous_raw_data(batch));
  }

 private:
  friend struct detail::Binding<Backend>;
  friend class Workspace;

  const Tensor<Backend>& At(size_t sample) const {
    if (sample >= samples_.size()) {
      detail::Fail("no sample ", static_cast<int64_t>(sample), " among ", samples_.size());
    }
    return samples_[sample];
  }
  Tensor<Backend>& At(size_t sample) {
    return const_cast<Tensor<Backend>&>(static_cast<const TensorList&>(*this).At(sample));
  }

  // Cuts `whole_` into samples, which keep its memory alive.
  void Lay(const TensorListShape<>& shape, const TypeInfo& type) {
    shape_ = shape;
    type_ = type;
    is_contiguous_ = true;
    samples_.resize(static_cast<size_t>(shape_.size()));
    char* next = static_cast<char*>(whole_.data_);
    for (int i = 0; i < shape_.size(); ++i) {
      Tensor<Backend>& sample = At(i);
      sample.View(type_, shape_.tensor_size(i), next);
      sample.shared_ = whole_.own_;
      sample.shape_ = tensor_shape(i);
      sample.SetLayout(layout_);
      if (next != nullptr) next += sample.nbytes();
    }
  }

  void CheckSameType(const TensorList& other) const {
    if (other.type_ == type_) return;
    detail::Fail("a sample of ", other.type(), " cannot join a batch of ", type());
  }
  void NoteChanged(int sample) {
    shape_.set_tensor_shape(sample, At(sample).shape());
    is_contiguous_ = false;
  }
  // After a RunImpl for each sample, which may have given each a shape and a type.
  void AdoptSamples() {
    if (samples_.empty()) return;
    type_ = samples_[0].type_info();
    for (int i = 0; i < num_samples(); ++i) {
      if (At(i).type_info() != type_) {
        detail::Fail("an output is ", type(), " in sample 0 and ", At(i).type(), " in sample ", i);
      }
      NoteChanged(i);
    }
  }

  Tensor<Backend> whole_;
  std::vector<Tensor<Backend>> samples_;
  TensorListShape<> shape_;
  TypeInfo type_;
  TensorLayout layout_;
  int sample_dim_ = 1;  // while it has no samples
  bool is_contiguous_ = true;
};

}  // namespace dali::current
