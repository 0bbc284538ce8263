// Typed views: `view<const float, 3>(input)[i].data`.
#pragma once

#include <type_traits>
#include <vector>

#include "dali/pipeline/data/tensor.h"
#include "dali/pipeline/data/tensor_list.h"

namespace OPENATC_DALI_NAMESPACE {

using StorageCPU = CPUBackend;
using StorageGPU = GPUBackend;

template <typename Storage, typename T, int ndim = DynamicDimensions>
struct TensorView {
  int dim() const { return shape.size(); }
  int64_t num_elements() const { return volume(shape); }
  // The address of an element or, with fewer indices than axes, of a slice.
  template <typename... Indices>
  T* operator()(Indices... indices) const {
    const int64_t position[] = {static_cast<int64_t>(indices)...};
    const int given = sizeof...(indices);
    int64_t offset = 0;
    for (int axis = 0; axis < dim(); ++axis) {
      offset = offset * shape[axis] + (axis < given ? position[axis] : 0);
    }
    return data + offset;
  }

  T* data;
  TensorShape<ndim> shape;
};

template <typename Storage, typename T, int ndim = DynamicDimensions>
struct TensorListView {
  int num_samples() const { return shape.size(); }
  int size() const { return num_samples(); }
  int sample_dim() const { return shape.sample_dim(); }
  int64_t num_elements() const { return shape.num_elements(); }
  TensorShape<ndim> tensor_shape(int sample) const { return shape[sample]; }
  T* tensor_data(int sample) const { return data.at(static_cast<size_t>(sample)); }
  TensorView<Storage, T, ndim> operator[](int sample) const {
    return {tensor_data(sample), shape[sample]};
  }

  std::vector<T*> data;
  TensorListShape<ndim> shape;
};

namespace detail {

// A view of const elements checks the type, and one of mutable elements sets it.
template <typename T>
struct Elements {
  template <typename Data>
  static T* Of(Data& tensor) {
    return tensor.template mutable_data<T>();
  }
  template <typename Batch>
  static T* Of(Batch& batch, int sample) {
    return batch.template mutable_tensor<T>(sample);
  }
};

template <typename T>
struct Elements<const T> {
  template <typename Data>
  static const T* Of(const Data& tensor) {
    return tensor.template data<T>();
  }
  template <typename Batch>
  static const T* Of(const Batch& batch, int sample) {
    return batch.template tensor<T>(sample);
  }
};

template <typename Backend, typename T, int ndim, typename Batch>
TensorListView<Backend, T, ndim> ViewBatch(Batch& batch) {
  TensorListView<Backend, T, ndim> result = {{}, batch.shape()};
  for (int i = 0; i < result.size(); ++i) result.data.push_back(Elements<T>::Of(batch, i));
  return result;
}

}  // namespace detail

template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorView<Backend, T, ndim> view(Tensor<Backend>& tensor) {
  return {detail::Elements<T>::Of(tensor), tensor.shape()};
}
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorView<Backend, T, ndim> view(const Tensor<Backend>& tensor) {
  return {detail::Elements<T>::Of(tensor), tensor.shape()};
}
#if OPENATC_DALI_IS_CURRENT
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorView<Backend, T, ndim> view(const SampleView<Backend>& sample) {
  return {detail::Elements<T>::Of(sample), sample.shape()};
}
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorView<Backend, T, ndim> view(const ConstSampleView<Backend>& sample) {
  return {detail::Elements<T>::Of(sample), sample.shape()};
}
#else
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorListView<Backend, T, ndim> view(TensorVector<Backend>& batch) {
  return detail::ViewBatch<Backend, T, ndim>(batch);
}
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorListView<Backend, T, ndim> view(const TensorVector<Backend>& batch) {
  return detail::ViewBatch<Backend, T, ndim>(batch);
}
#endif
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorListView<Backend, T, ndim> view(TensorList<Backend>& batch) {
  return detail::ViewBatch<Backend, T, ndim>(batch);
}
template <typename T, int ndim = DynamicDimensions, typename Backend>
TensorListView<Backend, T, ndim> view(const TensorList<Backend>& batch) {
  return detail::ViewBatch<Backend, T, ndim>(batch);
}

}  // namespace OPENATC_DALI_NAMESPACE
