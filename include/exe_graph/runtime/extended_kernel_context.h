// What every callback can ask about its node.
#pragma once

#include <cstddef>

#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/tensor.h"
#include "graph/ge_error_codes.h"

namespace openatc {
class GeCall;
}

namespace gert {

// `index` counts the inputs that the node has: each instance of a dynamic port, and no optional
// input that is absent. `ir_index` is a port's position in REG_OP. A bad index gives null.
// A context and what it points to are valid until the callback returns.
class OPENATC_PLUGIN_API ExtendedKernelContext {
 public:
  explicit ExtendedKernelContext(openatc::GeCall& call) : call_(&call) {}

  const char* GetNodeName() const;
  const char* GetNodeType() const;
  const RuntimeAttrs* GetAttrs() const;
  size_t GetComputeNodeInputNum() const;
  size_t GetComputeNodeOutputNum() const;
  size_t GetDynamicInputNum(size_t ir_index) const;

  const Tensor* GetInputTensor(size_t index) const;
  const Tensor* GetDynamicInputTensor(size_t ir_index, size_t relative_index) const;
  const Tensor* GetRequiredInputTensor(size_t ir_index) const {
    return GetDynamicInputTensor(ir_index, 0);
  }
  const Tensor* GetOptionalInputTensor(size_t ir_index) const {
    return GetDynamicInputTensor(ir_index, 0);
  }
  const Tensor* GetOutputTensor(size_t index) const;

  const CompileTimeTensorDesc* GetInputDesc(size_t index) const { return GetInputTensor(index); }
  const CompileTimeTensorDesc* GetRequiredInputDesc(size_t ir_index) const {
    return GetRequiredInputTensor(ir_index);
  }
  const CompileTimeTensorDesc* GetOptionalInputDesc(size_t ir_index) const {
    return GetOptionalInputTensor(ir_index);
  }
  const CompileTimeTensorDesc* GetDynamicInputDesc(size_t ir_index, size_t relative_index) const {
    return GetDynamicInputTensor(ir_index, relative_index);
  }
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return GetOutputTensor(index); }

  // Says why the callback is about to fail. The text becomes part of the error.
  void SetErrorMessage(ge::NameRef message) const;

 protected:
  openatc::GeCall& call() const { return *call_; }

 private:
  openatc::GeCall* call_;
};

}  // namespace gert
