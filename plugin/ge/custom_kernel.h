// The life of a plugin's class at one node: compiled, stored, restored and run.
#pragma once

#include <memory>

#include "plugin/ge/custom_op_def.h"

namespace openatc {

// Calls Compile and Serialize, and leaves the bytes on the node.
Status CompileCustomNode(const CustomOp& op, Node& node);

// Makes a session's instance, through Deserialize or else Compile.
Result<std::shared_ptr<void>> LoadCustomNode(const CustomOp& op, const Node& node);

// Calls UpdateHostArgs and Execute on that instance. `op` outlives it.
std::unique_ptr<Kernel> MakeCustomKernel(const CustomOp& op);

}  // namespace openatc
