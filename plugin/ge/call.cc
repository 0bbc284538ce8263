#include "plugin/ge/call.h"

#include <atomic>

#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "plugin/ge/convert.h"
#include "plugin/guard.h"
#include "register/definition/node_form.h"

namespace openatc {

Status GeCall::Bind(const OperandContext& operands, ArrayRef<Type> results,
                    FunctionRef<const Tensor*(int slot)> data_of) {
  node = &operands.node();
  RETURN_IF_ERROR(attrs.Fill(*node));
  RETURN_IF_ERROR(SlotStarts(*node, PortSide::kOutput).status());
  ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(*node, PortSide::kInput));
  port_starts = {0};
  for (size_t port = 0; port < node->def->inputs.size(); ++port) {
    for (int slot = starts[port]; slot < starts[port + 1]; ++slot) {
      if (!operands.has_input(slot)) continue;
      const Result<gert::Tensor> tensor = ToGert(operands.type(slot), data_of(slot));
      if (!tensor.ok()) return tensor.status().At("input " + node->def->inputs[port].name);
      inputs.push_back(*tensor);
      slots.push_back(slot);
    }
    port_starts.push_back(static_cast<int>(inputs.size()));
  }
  for (const Type& result : results) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), ToGert(result, nullptr));
  }
  return OkStatus();
}

}  // namespace openatc

namespace gert {

const char* ExtendedKernelContext::GetNodeName() const { return call().node->name.c_str(); }
const char* ExtendedKernelContext::GetNodeType() const { return call().node->op().c_str(); }
const RuntimeAttrs* ExtendedKernelContext::GetAttrs() const { return &call().attrs; }
size_t ExtendedKernelContext::GetComputeNodeInputNum() const { return call().inputs.size(); }
size_t ExtendedKernelContext::GetComputeNodeOutputNum() const { return call().outputs.size(); }

size_t ExtendedKernelContext::GetDynamicInputNum(size_t ir_index) const {
  const std::vector<int>& starts = call().port_starts;
  return ir_index < starts.size() - 1 ? starts[ir_index + 1] - starts[ir_index] : 0;
}

const Tensor* ExtendedKernelContext::GetInputTensor(size_t index) const {
  return index < call().inputs.size() ? &call().inputs[index] : nullptr;
}

const Tensor* ExtendedKernelContext::GetDynamicInputTensor(size_t ir_index,
                                                           size_t relative_index) const {
  if (relative_index >= GetDynamicInputNum(ir_index)) return nullptr;
  return GetInputTensor(call().port_starts[ir_index] + relative_index);
}

const Tensor* ExtendedKernelContext::GetOutputTensor(size_t index) const {
  if (index >= call().outputs.size()) return nullptr;
  // Execute may ask from its parallel jobs.
  std::atomic_ref(call().has_shown_outputs).store(true, std::memory_order_relaxed);
  return &call().outputs[index];
}

void ExtendedKernelContext::SetErrorMessage(ge::NameRef message) const {
  openatc::ExplainToCaller(message.c_str());
}

Shape* InferShapeContext::GetOutputShape(size_t index) {
  return index < call().outputs.size() ? &call().outputs[index].MutableOriginShape() : nullptr;
}

ge::graphStatus InferDataTypeContext::SetOutputDataType(size_t index, ge::DataType type) {
  if (index >= call().outputs.size()) return ge::GRAPH_PARAM_INVALID;
  call().outputs[index].SetDataType(type);
  return ge::GRAPH_SUCCESS;
}

}  // namespace gert
