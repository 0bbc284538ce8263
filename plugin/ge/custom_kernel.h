// A plugin's class as a kernel. Its life at one node: compiled, stored, restored and run.
#pragma once

#include <memory>
#include <string>

#include "graph/custom_op.h"
#include "plugin/guard.h"
#include "register/definition/op_def.h"

namespace openatc {

// What REG_AUTO_MAPPING_OP and REG_DEVICE_OP register. It is never freed.
struct GeClass {
  PluginCallback Callback(std::string_view name) const { return {name, type, library}; }
  // The node outlives the result.
  Result<std::shared_ptr<ge::BaseCustomOp>> Construct(const Node& node) const;
  // `compile` calls Compile and Serialize, `make_state` Deserialize or else Compile, and the kernel
  // UpdateHostArgs and Execute.
  KernelDef AsKernel() const;

  ge::CustomOpCreator create;
  std::string type;
  std::string library;
  std::string device;
};

}  // namespace openatc
