// The context of a shape rule. A free dim is -1.
#pragma once

#include <cstddef>

#include "exe_graph/runtime/extended_kernel_context.h"
#include "exe_graph/runtime/shape.h"

namespace gert {

class OPENATC_PLUGIN_API InferShapeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  const Shape* GetInputShape(size_t index) const { return ShapeOf(GetInputTensor(index)); }
  const Shape* GetRequiredInputShape(size_t ir_index) const {
    return ShapeOf(GetRequiredInputTensor(ir_index));
  }
  const Shape* GetOptionalInputShape(size_t ir_index) const {
    return ShapeOf(GetOptionalInputTensor(ir_index));
  }
  const Shape* GetDynamicInputShape(size_t ir_index, size_t relative_index) const {
    return ShapeOf(GetDynamicInputTensor(ir_index, relative_index));
  }

  // Set a dim to -1, or the shape to {-2}, where only Execute can tell.
  Shape* GetOutputShape(size_t index);

 private:
  static const Shape* ShapeOf(const Tensor* tensor) {
    return tensor == nullptr ? nullptr : &tensor->GetOriginShape();
  }
};

}  // namespace gert
