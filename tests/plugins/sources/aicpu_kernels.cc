// AI CPU kernels that show what they see, or misbehave on request. They get memcpy and the
// containers through the AI CPU headers.
#include <stdexcept>

#include "cpu_attr_value.h"
#include "cpu_context.h"
#include "cpu_kernel.h"
#include "cpu_kernel_utils.h"
#include "cpu_tensor.h"
#include "cpu_tensor_shape.h"
#include "cpu_types.h"
#include "cust_cpu_utils.h"
#include "status.h"

#define KERNEL(name)                                  \
  struct name : CpuKernel {                           \
    uint32_t Compute(CpuKernelContext& ctx) override; \
  };                                                  \
  const char* const k##name = #name;                  \
  REGISTER_CPU_KERNEL(k##name, name);                 \
  uint32_t name::Compute(CpuKernelContext& ctx)

namespace aicpu {
namespace {

float* Floats(const Tensor* tensor) { return static_cast<float*>(tensor->GetData()); }
std::string Mode(const CpuKernelContext& ctx) { return ctx.GetAttr("mode")->GetString(); }

template <typename T>
std::string Text(const std::vector<T>& values) {
  std::string text;
  for (const T value : values) text += std::to_string(value) + ",";
  return text;
}

uint32_t Copy(const CpuKernelContext& ctx) {
  KERNEL_CHECK_NULLPTR(ctx.Input(0)->GetData(), KERNEL_STATUS_PARAM_INVALID, "no input")
  KERNEL_CHECK_NULLPTR(ctx.Output(0)->GetData(), KERNEL_STATUS_PARAM_INVALID, "no output");
  memcpy(ctx.Output(0)->GetData(), ctx.Input(0)->GetData(), ctx.Input(0)->GetDataSize());
  return KERNEL_STATUS_OK;
}

KERNEL(Bytes) { return Copy(ctx); }
KERNEL(NoParser) { return Copy(ctx); }
KERNEL(NoPrototype) { return Copy(ctx); }
KERNEL(OnlyKernel) { return Copy(ctx); }

KERNEL(Attributes) {
  const Tensor* x = ctx.Input(0);
  std::string text = ctx.GetOpType() + " " + Text(x->GetTensorShape()->GetDimSizes());
  text += " " + Text<int64_t>({x->GetDataType(), x->GetTensorShape()->GetFormat(),
                               x->CalcDataSizeByShape(), ctx.GetOutputsSize()});
  text += " " + Text<bool>({!ctx.Input(1), !ctx.Input(9), !ctx.Output(1), !ctx.GetAttr("other")});
  text += " " + Text<int64_t>({ctx.GetAttr("count")->GetInt(), ctx.GetAttr("flag")->GetBool(),
                               ctx.GetAttr("type")->GetDataType()});
  text += " " + Text<float>({ctx.GetAttr("scale")->GetFloat()});
  text += " " + Text(ctx.GetAttr("scales")->GetListFloat());
  text += " " + Text(ctx.GetAttr("flags")->GetListBool());
  text += " " + ctx.GetAttr("word")->GetString();
  for (const std::string& word : ctx.GetAttr("words")->GetListString()) text += "|" + word;
  for (const auto& row : ctx.GetAttr("rows")->GetListListInt()) text += " " + Text(row);
  const std::shared_ptr<Tensor> table = ctx.GetAttr("table")->GetTensor();
  text += " " + Text<float>({Floats(table.get()), Floats(table.get()) + table->NumElements()});

  const std::shared_ptr<TensorShape> shape = CpuKernelUtils::CreateTensorShape();
  shape->SetDimSizes({static_cast<int64_t>(text.size())});
  ctx.Output(0)->SetTensorShape(shape.get());
  memcpy(ctx.Output(0)->GetData(), text.data(), ctx.Output(0)->GetDataSize());
  return KERNEL_STATUS_OK;
}

// Each element says which block wrote it, of how many.
KERNEL(Blocks) {
  const AttrValue* id = ctx.GetAttr("block_id");
  const int64_t count = id == nullptr ? 0 : ctx.GetAttr("block_num")->GetInt();
  const int64_t first = id == nullptr ? 0 : id->GetInt();
  for (int64_t i = first; i < ctx.Output(0)->NumElements(); i += std::max<int64_t>(count, 1)) {
    Floats(ctx.Output(0))[i] = static_cast<float>((10 * count) + first);
  }
  return KERNEL_STATUS_OK;
}

// Each element says where its shard began.
KERNEL(Shards) {
  const auto work = [&](int64_t begin, int64_t end) {
    if (begin > 0 && Mode(ctx) == "throw") throw std::runtime_error("a shard gave up");
    std::fill(Floats(ctx.Output(0)) + begin, Floats(ctx.Output(0)) + end, begin);
  };
  // Its result is ignored on purpose.
  CpuKernelUtils::ParallelFor(ctx, ctx.Output(0)->NumElements(), 4, work);
  return CpuKernelUtils::GetCPUNum(ctx) == 2 ? KERNEL_STATUS_OK : KERNEL_STATUS_INNER_ERROR;
}

KERNEL(Fixed) {
  const std::string mode = Mode(ctx);
  Tensor* y = ctx.Output(0);
  KERNEL_HANDLE_ERROR(Floats(ctx.Input(0))[0] < 0 ? -1 : 0, "x begins with %s", "a negative");
  if (mode == "throw") throw std::runtime_error("out of ideas");
  if (mode == "throw int") throw 7;
  if (mode == "shape") y->GetTensorShape()->SetDimSizes({1, 7});
  if (mode == "type") y->SetDataType(DT_INT32);
  if (mode == "log") {
    CUST_KERNEL_LOG_INFO(ctx, "chatter %d", 1);
    CUST_KERNEL_LOG_ERROR(ctx, "grumble");
  }
  y->SetData(mode == "null" ? nullptr : ctx.Input(0)->GetData());
  return y->GetTensorShape()->GetUnknownRank() ? KERNEL_STATUS_INNER_ERROR : KERNEL_STATUS_OK;
}

// The distinct values, in the order of their first appearance.
KERNEL(Ranged) {
  const Tensor* x = ctx.Input(0);
  const Tensor* y = ctx.Output(0);
  if (y->GetDataSize() != x->GetDataSize()) return KERNEL_STATUS_INNER_ERROR;
  std::unordered_map<float, bool> seen;
  int64_t count = 0;
  for (int64_t i = 0; i < x->NumElements(); ++i) {
    if (seen.emplace(Floats(x)[i], true).second) Floats(y)[count++] = Floats(x)[i];
  }
  const std::map<std::string, std::vector<int64_t>> dims = {
      {"", {count}}, {"large", {x->NumElements() + 1}}, {"rank", {1, count}}, {"negative", {-3}}};
  if (y->GetTensorShape()->GetUnknownRank() && dims.count(Mode(ctx)) != 0) {
    y->GetTensorShape()->SetDimSizes(dims.at(Mode(ctx)));
  }
  return KERNEL_STATUS_OK;
}

// The input twice, without a range to size the output.
KERNEL(Unsized) {
  if (Mode(ctx) == "early") return Copy(ctx);
  const int64_t count = ctx.Input(0)->NumElements();
  for (int64_t row = 0; row < 2; ++row) {
    ctx.Output(0)->GetTensorShape()->SetDimSizes({row + 1, count});
    if (Mode(ctx) == "unwritten") continue;
    std::copy_n(Floats(ctx.Input(0)), count, Floats(ctx.Output(0)) + (row * count));
  }
  return KERNEL_STATUS_OK;
}

}  // namespace
}  // namespace aicpu
