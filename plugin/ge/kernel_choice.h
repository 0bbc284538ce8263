// Which of an operator's kernels a node gets, by its device and element types.
#pragma once

#include <string>
#include <string_view>

#include "plugin/ge/custom_op_def.h"
#include "register/nodes/residence.h"

namespace openatc {

// The first that fits. The error lists those that there are.
Result<const Registered<Implementation>*> ChooseKernel(const CustomOp& op, const Node& node,
                                                       std::string_view device);

// For the kernel that is `op.pieces.custom_op`.
Result<Residence> ResidenceOf(const CustomOp& op, const Node& node);

// "cuda, T: f16, f32"
std::string Describe(const Implementation& kernel);

// Gives `def` the devices of all of the operator's kernels, and has each node use its own.
void AttachKernels(const CustomOp& op, OpDef& def);

}  // namespace openatc
