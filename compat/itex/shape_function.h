#pragma once

#include "openatc/kernel.h"
#include "tensorflow/c/ops.h"

namespace itex {

using ShapeFunction = void (*)(TF_ShapeInferenceContext*, TF_Status*);

// A shape function that is written over the kernel API, as REGISTER_OP's is.
struct Rule {
  int (*function)(openatc_context*, void*) = nullptr;
  void* user = nullptr;
};

// In a rule. Throws if the function fails.
void RunShapeFunction(ShapeFunction function, const openatc::OpContext& rule);

}  // namespace itex
