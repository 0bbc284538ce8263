// The context of a type rule. A bad index gives DT_UNDEFINED.
#pragma once

#include <cstddef>

#include "exe_graph/runtime/extended_kernel_context.h"

namespace gert {

class OPENATC_PLUGIN_API InferDataTypeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  ge::DataType GetInputDataType(size_t index) const { return TypeOf(GetInputTensor(index)); }
  ge::DataType GetRequiredInputDataType(size_t ir_index) const {
    return TypeOf(GetRequiredInputTensor(ir_index));
  }
  ge::DataType GetOptionalInputDataType(size_t ir_index) const {
    return TypeOf(GetOptionalInputTensor(ir_index));
  }
  ge::DataType GetDynamicInputDataType(size_t ir_index, size_t relative_index) const {
    return TypeOf(GetDynamicInputTensor(ir_index, relative_index));
  }
  ge::DataType GetOutputDataType(size_t index) const { return TypeOf(GetOutputTensor(index)); }

  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type);

 private:
  static ge::DataType TypeOf(const Tensor* tensor) {
    return tensor == nullptr ? ge::DT_UNDEFINED : tensor->GetDataType();
  }
};

}  // namespace gert
