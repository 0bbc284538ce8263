// Types, tensors and attributes, from the kernel API's forms to AI CPU's.
#pragma once

#include <functional>
#include <utility>

#include "aicpu/cpu_attr_value.h"
#include "openatc/kernel_c.h"

// The rest of this namespace is exported.
#pragma GCC visibility push(hidden)
namespace aicpu {

// DT_UNDEFINED for a type that AI CPU lacks.
DataType ToAicpu(openatc_dtype dtype);

struct HostAccess {
  static void Show(const openatc_operand& operand, Tensor& tensor);
  static AttrValue AttrOf(const openatc_attr& attr);
  static bool HasSetDims(const Tensor& tensor) { return tensor.shape_->has_set_dims_; }
  static void SetGrowth(Tensor& tensor, std::function<void*()> grow) {
    tensor.grow_ = std::move(grow);
  }
};

}  // namespace aicpu
#pragma GCC visibility pop
