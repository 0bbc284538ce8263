#pragma once

#include "openatc/kernel.h"
#include "tensorflow/c/ops.h"

namespace itex {

using ShapeFunction = void (*)(TF_ShapeInferenceContext*, TF_Status*);

// In a rule. Throws if the function fails.
void RunShapeFunction(ShapeFunction function, const openatc::OpContext& rule);

}  // namespace itex
