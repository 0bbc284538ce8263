// Operators with subgraphs.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// Runs `f`, whose Data of index k is args k.
REG_OP(PartitionedCall)
    .DYNAMIC_INPUT(args, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(f)
    .OP_END_BUILT_IN(PartitionedCall)

// In each branch, the Data of index k is input k. `cond` holds one element.
REG_OP(If)
    .INPUT(cond, TensorType::ALL())
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(then_branch)
    .GRAPH(else_branch)
    .OP_END_BUILT_IN(If)

}  // namespace ge
// clang-format on
