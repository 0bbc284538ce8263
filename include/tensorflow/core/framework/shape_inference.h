#pragma once

#include "itex/core/ops/inference_context.h"
#include "tensorflow/core/framework/op_kernel.h"

// NOLINTBEGIN(misc-unused-using-decls)
namespace tensorflow {
namespace shape_inference {

using itex::shape_inference::DimensionHandle;
using itex::shape_inference::DimensionOrConstant;
using itex::shape_inference::InferenceContext;
using itex::shape_inference::ShapeHandle;

}  // namespace shape_inference
}  // namespace tensorflow
// NOLINTEND(misc-unused-using-decls)
