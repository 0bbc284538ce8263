// One sample of a batch, as `batch[i]` gives it in the current generation. It is valid until the
// batch is resized.
#pragma once

#include "dali/pipeline/data/tensor.h"

namespace OPENATC_DALI_NAMESPACE {

template <typename Backend>
class ConstSampleView {
 public:
  explicit ConstSampleView(const Tensor<Backend>& sample) : sample_(&sample) {}

  const TensorShape<>& shape() const { return sample_->shape(); }
  DALIDataType type() const { return sample_->type_info().id(); }
  const void* raw_data() const { return sample_->raw_data(); }
  template <typename T>
  const T* data() const {
    return sample_->template data<T>();
  }

 private:
  const Tensor<Backend>* sample_;
};

template <typename Backend>
class SampleView : public ConstSampleView<Backend> {
 public:
  explicit SampleView(Tensor<Backend>& sample) : ConstSampleView<Backend>(sample) {}

  void* raw_mutable_data() const { return const_cast<void*>(this->raw_data()); }
  // The type is the batch's, so this checks it and does not set it.
  template <typename T>
  T* mutable_data() const {
    return const_cast<T*>(this->template data<T>());
  }
};

}  // namespace OPENATC_DALI_NAMESPACE
