// The type and shape rules of an operator that a REG_OP declares. In order of precedence they are
// the class's ShapeInferOp, IMPL_OP's functions, and an INFER_FUNC.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/operator_factory.h"
#include "plugin/catalog.h"
#include "register/op_impl_registry.h"

namespace openatc {

// The pieces that GE registers beside declarations and kernels. So is a `const GeClass*`.
struct GeInferFunction : ge::InferShapeFunc {};
struct GeVerifier : ge::VerifyFunc {};
using GeShapeFunction = gert::OpImplRegister::InferShapeKernelFunc;
using GeTypeFunction = gert::OpImplRegister::InferDataTypeKernelFunc;
struct GeValueInputs : std::vector<int32_t> {};  // the ports whose values the shape rule reads

// Gives `def`, which has its ports and attributes, the rules among the pieces.
void AttachGeRules(const Pieces& pieces, OpDef& def);

}  // namespace openatc
