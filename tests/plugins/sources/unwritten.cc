// Copies that write nothing unless `writes` is set, and so would show what an earlier run left.
#include <cstdint>
#include <cstring>

#include "graph/custom_op.h"
#include "graph/operator_reg.h"
#include "openatc/kernel.h"
#include "register/register.h"

// clang-format off
namespace ge {
REG_OP(LazyClass).INPUT(x, TensorType({DT_FLOAT})).INPUT(writes, TensorType({DT_BOOL}))
    .OUTPUT(y, TensorType({DT_FLOAT})).ATTR(way, Int, 0).OP_END_FACTORY_REG(LazyClass)
}  // namespace ge
// clang-format on

namespace {

using openatc::OpContext;

enum Way : uint8_t { kOutput, kWorkspace, kLargerOutput };

class LazyClass : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  ge::graphStatus InferShape(gert::InferShapeContext* c) override {
    *c->GetOutputShape(0) = *c->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus InferDataType(gert::InferDataTypeContext* c) override {
    return c->SetOutputDataType(0, ge::DT_FLOAT);
  }
  ge::graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    const int64_t way = *c->GetAttrs()->GetInt(0);
    const gert::Tensor& x = *c->GetInputTensor(0);
    const size_t bytes = x.GetSize();
    const size_t room = way == kLargerOutput ? 2 * bytes : bytes;
    void* y = c->MallocOutputTensor(0, x.GetShape(), {}, ge::DT_FLOAT, room)->GetAddr();
    void* target = way == kWorkspace ? c->MallocWorkSpace(bytes) : y;
    if (*c->GetInputTensor(1)->GetData<bool>()) std::memcpy(target, x.GetAddr(), bytes);
    std::memmove(y, target, bytes);
    return ge::GRAPH_SUCCESS;
  }
};
REG_AUTO_MAPPING_OP(LazyClass);

template <Way kWay>
struct LazyKernel : openatc::OpKernel {
  explicit LazyKernel(const OpContext& /*context*/) {}
  void Run(const OpContext& c) override {
    const size_t bytes = c.input(0).bytes();
    void* y = c.SetOutput(0, c.input(0).dims()).raw();
    void* target = kWay == kWorkspace ? c.DeviceScratch(bytes) : y;
    if (*c.input(1).data<const bool>()) {
      c.Copy(OPENATC_DEVICE_TO_DEVICE, target, c.input(0).raw(), bytes);
    }
    if (target != y) c.Copy(OPENATC_DEVICE_TO_DEVICE, y, target, bytes);
  }
};

void SameShape(const OpContext& c) { c.SetOutput(0, c.input(0).dims()); }

bool RegisterAll() {
  using openatc::OpSchema;
  for (const char* name : {"Lazy", "LazyScratch"}) {
    OpSchema(name).Input("x", "T").Input("writes").Output("y", "T").Infer(SameShape).Register();
  }
  OpSchema("LazyUnsized").Input("x", "T").Input("writes").Output("y", "T").Register();
  for (const char* device : {"cpu", "cuda", "opencl"}) {
    const auto on = [&] { return openatc::KernelOptions().Device(device).HostPort("writes"); };
    openatc::RegisterKernel<LazyKernel<kOutput>>("Lazy", on());
    openatc::RegisterKernel<LazyKernel<kOutput>>("LazyUnsized", on());
    openatc::RegisterKernel<LazyKernel<kWorkspace>>("LazyScratch", on());
  }
  return true;
}

OPENATC_REGISTRAR(bool) = RegisterAll();

}  // namespace

REGISTER_CUSTOM_OP("LazyClass").FrameworkType(domi::ONNX).OriginOpType("test::1::LazyClass");
