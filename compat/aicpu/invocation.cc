#include "compat/aicpu/invocation.h"

#include <limits>
#include <stdexcept>

#include "aicpu/cpu_kernel_utils.h"
#include "aicpu/status.h"
#include "compat/aicpu/convert.h"

namespace aicpu {
namespace {

// The tensors and attributes of a const context are still the kernel's to change.
Invocation& Of(const CpuKernelContext& ctx) {
  return static_cast<Invocation&>(const_cast<CpuKernelContext&>(ctx));
}

std::string OutputName(size_t index) { return "output " + std::to_string(index); }

std::string ShapeText(const std::vector<int64_t>& dims) {
  std::string text;
  for (const int64_t dim : dims) text += (text.empty() ? "" : ",") + std::to_string(dim);
  return "[" + text + "]";
}

}  // namespace

Invocation::Invocation(const openatc::OpContext& context)
    : context_(context), inputs_(context.num_inputs()), outputs_(context.num_outputs()) {
  size_t count = 0;
  const openatc_attr* attrs = openatc_context_attrs(context.handle(), &count);
  for (size_t i = 0; i < count; ++i) attrs_.emplace(attrs[i].name, HostAccess::AttrOf(attrs[i]));
}

void Invocation::SetBlock(int64_t id, int64_t count) {
  attrs_["block_id"].SetInt(id);
  attrs_["block_num"].SetInt(count);
}

void Invocation::Run(const openatc::OpContext& context, const KERNEL_CREATOR_FUN& create) {
  context_ = context;
  const ErrorLog::Scope scope(errors_);
  const int failure = context.Guard([&] {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const openatc_operand* input = openatc_context_input(context.handle(), i);
      if (input != nullptr) HostAccess::Show(*input, inputs_[i]);
    }
    for (size_t i = 0; i < outputs_.size(); ++i) ShowOutput(i);
    // It outlives the handover, since an output may lie in its memory.
    const std::shared_ptr<CpuKernel> kernel = create();
    if (kernel == nullptr) throw std::runtime_error("its creator made no kernel");
    if (const uint32_t status = kernel->Compute(*this); status != KERNEL_STATUS_OK) {
      throw std::runtime_error("Compute returned " + std::to_string(static_cast<int32_t>(status)));
    }
    for (size_t i = 0; i < outputs_.size(); ++i) HandOver(i);
  });
  if (failure == 0) return errors_.Print();
  for (const std::string& line : errors_.Take())
    openatc_context_fail(context.handle(), line.c_str());
}

void Invocation::ShowOutput(size_t index) {
  const openatc_operand& operand = *openatc_context_output(context_.handle(), index);
  OutputSlot& slot = outputs_[index];
  HostAccess::Show(operand, slot.tensor);
  slot.is_open = operand.data == nullptr;
  slot.buffer = operand.data;
  slot.capacity = static_cast<int64_t>(operand.bytes);
  if (!slot.is_open) return;
  if (operand.max_dims == nullptr) {
    return HostAccess::SetGrowth(slot.tensor, [this, index] { return Grow(index); });
  }
  if (Grow(index) == nullptr) throw std::runtime_error("the shape range is too large");
  slot.tensor.SetData(slot.buffer);
  slot.tensor.SetDataSize(slot.capacity);
}

// Makes the buffer fit the present shape. A kernel's jobs may all ask at once.
void* Invocation::Grow(size_t index) {
  OutputSlot& slot = outputs_[index];
  const int64_t bytes = slot.tensor.CalcDataSizeByShape();
  if (bytes < 0) {
    errors_.Add(OutputName(index) +
                " has no memory while it has no size: give it a shape range in the infer function, "
                "or call SetDimSizes before GetData");
    return nullptr;
  }
  const std::lock_guard lock(growth_mutex_);
  if (slot.buffer != nullptr && bytes <= slot.capacity) return slot.buffer;
  void* larger = openatc_context_scratch(context_.handle(), bytes);
  if (larger == nullptr) return nullptr;
  if (slot.buffer != nullptr) std::memcpy(larger, slot.buffer, slot.capacity);
  slot.capacity = bytes;
  return slot.buffer = larger;
}

void Invocation::HandOver(size_t index) {
  const OutputSlot& slot = outputs_[index];
  const Tensor& tensor = slot.tensor;
  const bool has_set_dims = HostAccess::HasSetDims(tensor);
  if (slot.is_open && !has_set_dims) {
    throw std::runtime_error("Compute did not set the shape of " + OutputName(index) +
                             ", which the infer function left open");
  }
  if (tensor.GetDataType() != ToAicpu(context_.output(index).dtype())) {
    throw std::runtime_error("Compute changed the data type of " + OutputName(index));
  }
  // Read first, since asking for the data of an output without a range makes room for it.
  const int64_t capacity = slot.capacity;
  const void* data = tensor.GetData();
  if (!slot.is_open && !has_set_dims && data == slot.buffer) return;

  const std::vector<int64_t> dims = tensor.GetTensorShape()->GetDimSizes();
  const int64_t bytes = tensor.CalcDataSizeByShape();
  const int64_t room = data != slot.buffer ? bytes : capacity;
  if (slot.is_open && (bytes < 0 || bytes > room)) {
    throw std::runtime_error("Compute gave " + OutputName(index) + " the shape " + ShapeText(dims) +
                             ", which does not fit the " + std::to_string(room) + " bytes it had");
  }
  context_.SetOutput(index, dims);
  void* target = openatc_context_output(context_.handle(), index)->data;
  if (bytes == 0 || data == target) return;
  if (data == nullptr)
    throw std::runtime_error("Compute left " + OutputName(index) + " without data");
  std::memmove(target, data, bytes);
}

Tensor* CpuKernelContext::Input(uint32_t index) const {
  Invocation& self = Of(*this);
  return self.context_.has_input(index) ? &self.inputs_[index] : nullptr;
}

Tensor* CpuKernelContext::Output(uint32_t index) const {
  return index < GetOutputsSize() ? &Of(*this).outputs_[index].tensor : nullptr;
}

uint32_t CpuKernelContext::GetInputsSize() const { return Of(*this).inputs_.size(); }
uint32_t CpuKernelContext::GetOutputsSize() const { return Of(*this).outputs_.size(); }

AttrValue* CpuKernelContext::FindAttr(const char* name) const {
  const auto found = Of(*this).attrs_.find(name);
  return found == Of(*this).attrs_.end() ? nullptr : &found->second;
}

const char* CpuKernelContext::OpType() const {
  return openatc_context_op_name(Of(*this).context_.handle());
}

uint32_t CpuKernelUtils::ParallelFor(const CpuKernelContext& ctx, int64_t total, int64_t per_unit,
                                     const std::function<void(int64_t, int64_t)>& work) {
  if (!work || total < 0) return KERNEL_STATUS_PARAM_INVALID;
  if (total == 0) return KERNEL_STATUS_OK;
  Invocation& self = Of(ctx);
  const int64_t unit = std::clamp<int64_t>(per_unit, 1, total);
  const int64_t units = ((total - 1) / unit) + 1;
  // The kernel has said that a unit is worth a thread.
  constexpr int64_t kCost = std::numeric_limits<int32_t>::max();
  const int failure = self.context_.Guard([&] {
    self.context_.ParallelFor(units, kCost, [&](int64_t begin, int64_t end) {
      const ErrorLog::Scope scope(self.errors_);
      work(begin * unit, end == units ? total : end * unit);
    });
  });
  return failure == 0 ? KERNEL_STATUS_OK : KERNEL_STATUS_INNER_ERROR;
}

uint32_t CpuKernelUtils::GetCPUNum(const CpuKernelContext& ctx) {
  return Of(ctx).context_.threads();
}

}  // namespace aicpu
