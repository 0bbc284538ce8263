// What an AI CPU kernel sees of its node. It is valid until Compute returns.
#pragma once

#include "cpu_attr_value.h"
#include "cpu_tensor.h"

namespace aicpu {

class OPENATC_PLUGIN_API CpuKernelContext {
 public:
  CpuKernelContext(const CpuKernelContext&) = delete;
  CpuKernelContext& operator=(const CpuKernelContext&) = delete;

  // Null for what the node does not have. An input's data is read-only.
  Tensor* Input(uint32_t index) const;
  Tensor* Output(uint32_t index) const;
  AttrValue* GetAttr(const std::string& name) const { return FindAttr(name.c_str()); }

  uint32_t GetInputsSize() const;
  uint32_t GetOutputsSize() const;
  std::string GetOpType() const { return OpType(); }

 protected:
  CpuKernelContext() = default;
  ~CpuKernelContext() = default;

 private:
  AttrValue* FindAttr(const char* name) const;
  const char* OpType() const;
};

}  // namespace aicpu
