// The type and shape rules of a plugin's operator. In order of precedence they are the class's
// ShapeInferOp, IMPL_OP's functions, and an INFER_FUNC.
#pragma once

#include "plugin/ge/custom_op_def.h"

namespace openatc {

Status InferCustomTypes(const CustomOp& op, InferContext& c);
Status InferCustomShapes(const CustomOp& op, InferContext& c);

// For each output that `c` has as open, the most that each dim can be by the INFER_FUNC's shape
// ranges. Empty where that is not known.
Result<std::vector<Dims>> MaxOutputDims(const CustomOp& op, InferContext& c);

// Refuses an input whose type the prototype leaves out.
Status CheckDeclaredTypes(const CustomOp& op, const Node& node);

}  // namespace openatc
