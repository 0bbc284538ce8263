// What a kernel's Compute sees. Kernels include op_kernel.h.
#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "itex/core/utils/devices.h"
#include "itex/core/utils/op_kernel_construction.h"
#include "itex/core/utils/plugin_tensor.h"

namespace itex {

class AllocatorAttributes {
 public:
  void set_on_host(bool value) { on_host_ = value; }
  bool on_host() const { return on_host_; }
  void set_gpu_compatible(bool /*value*/) {}

 private:
  bool on_host_ = false;
};

// The values of an input that is a list.
class OpInputList {
 public:
  OpInputList() = default;
  OpInputList(const Tensor* begin, const Tensor* end) : begin_(begin), end_(end) {}

  int size() const { return static_cast<int>(end_ - begin_); }
  const Tensor& operator[](int index) const {
    ITEX_CHECK(index >= 0 && index < size()) << "for a list of " << size();
    return begin_[index];
  }
  const Tensor* begin() const { return begin_; }
  const Tensor* end() const { return end_; }

 private:
  const Tensor* begin_ = nullptr;
  const Tensor* end_ = nullptr;
};

// Inputs, outputs, and temporaries on a device, are valid until Compute returns.
class OpKernelContext : public internal::Context {
 public:
  OpKernelContext(const openatc::OpContext& node, const std::vector<std::string>& host_ports)
      : Context(node),
        host_ports_(host_ports),
        is_cpu_(std::strcmp(node.device_name(), DEVICE_CPU) == 0),
        outputs_(node.num_outputs()),
        cpu_{node},
        gpu_{node} {
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      inputs_.push_back(Show(node.input(i), IsOnHost(i, &openatc::OpContext::input_range)));
    }
  }

  const Tensor& input(int index) const { return inputs_[Checked(index, num_inputs(), "input")]; }
  DataType input_dtype(int index) const { return input(index).dtype(); }
  Status input(const std::string& name, const Tensor** result) const {
    OpInputList list;
    TF_RETURN_IF_ERROR(input_list(name, &list));
    if (list.size() != 1) return errors::InvalidArgument("the input ", name, " is a list");
    *result = list.begin();
    return Status::OK();
  }
  Status input_list(const std::string& name, OpInputList* result) const {
    size_t first = SIZE_MAX;
    const size_t count = openatc_context_input_range(node().handle(), name.c_str(), &first);
    if (count == 0 && first > inputs_.size()) return errors::NotFound("there is no input ", name);
    *result = OpInputList(inputs_.data() + first, inputs_.data() + first + count);
    return Status::OK();
  }

  DataType expected_output_dtype(int index) const {
    return internal::TypeNumbered(node().output(Output(index)).dtype());
  }
  Status allocate_output(int index, const TensorShape& shape, Tensor** result,
                         AllocatorAttributes /*attributes*/ = {}) {
    outputs_[Output(index)] = std::make_shared<Tensor>(Make(Output(index), shape));
    *result = mutable_output(index);
    return Status::OK();
  }
  Status allocate_output(const std::string& name, const TensorShape& shape, Tensor** result) {
    const std::pair<size_t, size_t> range = node().output_range(name.c_str());
    if (range.second != range.first + 1) return errors::NotFound("there is no one output ", name);
    return allocate_output(static_cast<int>(range.first), shape, result);
  }
  // Inputs are read-only, so it always allocates.
  Status forward_input_or_allocate_output(const std::vector<int>& /*candidates*/, int index,
                                          const TensorShape& shape, Tensor** result,
                                          int* forwarded_input = nullptr) {
    if (forwarded_input != nullptr) *forwarded_input = -1;
    return allocate_output(index, shape, result);
  }
  // Its elements are copied once Compute has returned.
  void set_output(int index, const Tensor& tensor) {
    outputs_[Output(index)] = std::make_shared<Tensor>(tensor);
  }
  // Null until it is allocated or set.
  Tensor* mutable_output(int index) { return outputs_[Output(index)].get(); }

  Status allocate_temp(DataType type, const TensorShape& shape, Tensor* result,
                       AllocatorAttributes attributes = {}) {
    if (is_cpu_ || attributes.on_host()) {
      *result = Tensor(type, shape);
    } else {
      const size_t bytes = static_cast<size_t>(shape.num_elements() * DataTypeSize(type));
      *result = Tensor(type, shape, node().DeviceScratch(bytes), false);
    }
    return Status::OK();
  }

  template <typename Device>
  const Device& eigen_device() const {
    return Pick(static_cast<const Device*>(nullptr));
  }
  const CPUDevice& eigen_cpu_device() const { return cpu_; }
  const GPUDevice& eigen_gpu_device() const { return gpu_; }

  // The rest is for the adapter and its helpers.

  void KeepDuringCompute(std::shared_ptr<void> object) const { kept_.push_back(std::move(object)); }
  void FinishOutputs() {
    for (size_t i = 0; i < outputs_.size() && status().ok(); ++i) SetStatus(Finish(i));
  }

 private:
  using RangeOf = std::pair<size_t, size_t> (openatc::OpContext::*)(const char*) const;

  static size_t Checked(int index, int count, const char* side) {
    if (index >= 0 && index < count) return static_cast<size_t>(index);
    throw std::out_of_range(strings::StrCat("the node has no ", side, " ", index));
  }
  size_t Output(int index) const { return Checked(index, num_outputs(), "output"); }

  const CPUDevice& Pick(const CPUDevice*) const { return cpu_; }
  const GPUDevice& Pick(const GPUDevice*) const { return gpu_; }

  bool IsOnHost(size_t index, RangeOf range_of) const {
    for (const std::string& port : host_ports_) {
      const std::pair<size_t, size_t> range = (node().*range_of)(port.c_str());
      if (index >= range.first && index < range.second) return true;
    }
    return is_cpu_;
  }
  static Tensor Show(const openatc::OpTensor& tensor, bool is_on_host) {
    const DataType type = internal::TypeNumbered(tensor.dtype());
    if (type == DT_INVALID) {
      throw std::invalid_argument(
          strings::StrCat("ITEX has no counterpart of ONNX's element type ", tensor.dtype()));
    }
    return Tensor(type, TensorShape(tensor.dims()), tensor.raw(), is_on_host);
  }
  Tensor Make(size_t index, const TensorShape& shape) const {
    return Show(node().SetOutput(index, shape.dim_sizes()),
                IsOnHost(index, &openatc::OpContext::output_range));
  }

  Status Finish(size_t index) const {
    if (!outputs_[index]) return errors::Internal("Compute did not allocate output ", index);
    const Tensor& from = *outputs_[index];
    const Tensor to = Make(index, from.shape());
    if (from.dtype() != to.dtype()) {
      return errors::Internal("output ", index, " was set to ", from.DebugString(),
                              ", where the definition gives ", DataTypeString(to.dtype()));
    }
    if (to.SharesBufferWith(from) || to.NumElements() == 0) return Status::OK();
    if (to.is_on_host() && from.is_on_host()) {
      std::memcpy(to.data(), from.data(), to.TotalBytes());
    } else {
      node().Copy(from.is_on_host() ? OPENATC_HOST_TO_DEVICE
                  : to.is_on_host() ? OPENATC_DEVICE_TO_HOST
                                    : OPENATC_DEVICE_TO_DEVICE,
                  to.data(), from.data(), to.TotalBytes());
    }
    return Status::OK();
  }

  const std::vector<std::string>& host_ports_;
  bool is_cpu_;
  std::vector<Tensor> inputs_;
  std::vector<std::shared_ptr<Tensor>> outputs_;
  CPUDevice cpu_;
  GPUDevice gpu_;
  mutable std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace itex
