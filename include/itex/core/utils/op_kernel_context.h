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

class OpKernel;
class OpKernelContext;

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

// The values of an output that is a list.
class OpOutputList {
 public:
  OpOutputList() = default;
  OpOutputList(OpKernelContext* context, int first, int end)
      : context_(context), first_(first), end_(end) {}

  int size() const { return end_ - first_; }
  Tensor* operator[](int index) const;
  Status allocate(int index, const TensorShape& shape, Tensor** result) const;
  void set(int index, const Tensor& tensor) const;

 private:
  int Output(int index) const {
    ITEX_CHECK(index >= 0 && index < size()) << "for a list of " << size();
    return first_ + index;
  }

  OpKernelContext* context_ = nullptr;
  int first_ = 0;
  int end_ = 0;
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
        gpu_{node},
        device_(node) {
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      inputs_.push_back(Show(node.input(i), IsOnHost(i, &openatc::OpContext::input_range)));
    }
  }

  const Tensor& input(int index) const { return inputs_[Checked(index, num_inputs(), "input")]; }
  DataType input_dtype(int index) const { return input(index).dtype(); }
  void* tensor_data(int index) const { return input(index).data(); }
  bool is_input_same(int index, const std::vector<int64_t>& sizes) const {
    return input(index).shape().dim_sizes() == sizes;
  }
  // Fails the node if they are not.
  bool ValidateInputsAreSameShape(const OpKernel* /*kernel*/ = nullptr) {
    for (const Tensor& other : inputs_) {
      if (other.IsSameSize(input(0))) continue;
      SetStatus(errors::InvalidArgument("the inputs must have one shape, and have ",
                                        input(0).shape(), " and ", other.shape()));
      return false;
    }
    return true;
  }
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
    *result = outputs_[Output(index)].get();
    return Status::OK();
  }
  Status allocate_output(const std::string& name, const TensorShape& shape, Tensor** result) {
    const std::pair<size_t, size_t> range = node().output_range(name.c_str());
    if (range.second != range.first + 1) return errors::NotFound("there is no one output ", name);
    return allocate_output(static_cast<int>(range.first), shape, result);
  }
  Status output_list(const std::string& name, OpOutputList* result) {
    size_t first = SIZE_MAX;
    const size_t count = openatc_context_output_range(node().handle(), name.c_str(), &first);
    if (count == 0 && first > outputs_.size()) return errors::NotFound("there is no output ", name);
    *result = OpOutputList(this, static_cast<int>(first), static_cast<int>(first + count));
    return Status::OK();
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
  Tensor* mutable_output(int index) {
    Tensor* output = outputs_[Output(index)].get();
    // The kernel means to work in place, and other nodes may read that input.
    for (const Tensor& shared : inputs_) {
      if (output == nullptr || !output->SharesBufferWith(shared)) continue;
      const Status copied = Finish(Output(index));
      if (!copied.ok()) throw std::runtime_error(copied.error_message());
      *output = Make(Output(index), output->shape());
    }
    return output;
  }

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
  void* GetDeviceStream() const { return openatc_context_stream(node().handle()); }
  const DeviceBase* device() const { return &device_; }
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
  DeviceBase device_;
  mutable std::vector<std::shared_ptr<void>> kept_;
};

inline Tensor* OpOutputList::operator[](int index) const {
  return context_->mutable_output(Output(index));
}
inline Status OpOutputList::allocate(int index, const TensorShape& shape, Tensor** result) const {
  return context_->allocate_output(Output(index), shape, result);
}
inline void OpOutputList::set(int index, const Tensor& tensor) const {
  context_->set_output(Output(index), tensor);
}

}  // namespace itex
