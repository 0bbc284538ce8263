// y = -x in each style of plugin. The variable MISBEHAVE, as "CALLBACK:HOW", spoils one callback.
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "aicpu/cpu_kernel.h"
#include "aicpu/cpu_kernel_utils.h"
#include "dali/pipeline/operator/operator.h"
#include "dnn/plugin/hb_dnn_layer.h"
#include "graph/custom_op.h"
#include "graph/operator_reg.h"
#include "itex/core/ops/op_init.h"
#include "itex/core/utils/op_kernel.h"
#include "register/register.h"

namespace {

// NOLINTBEGIN: the faults are meant.
int Recurse(volatile int depth) {
  volatile char frame[1024] = {1};
  return depth < 0 ? 0 : Recurse(depth + 1) + frame[0];
}

std::string Asked(const std::string& callback) {
  const std::string asked = std::getenv("MISBEHAVE") ? std::getenv("MISBEHAVE") : "";
  return asked.rfind(callback + ":", 0) == 0 ? asked.substr(callback.size() + 1) : "";
}

// Does what is the same in every style, and otherwise returns what is asked.
std::string Misbehave(const std::string& callback) {
  const std::string how = Asked(callback);
  if (how == "throw") throw std::runtime_error("as asked");
  if (how == "throw int") throw 7;
  if (how == "abort") std::abort();
  if (how == "overflow") Recurse(0);
  int* volatile nowhere = reinterpret_cast<int*>(64);
  if (how == "segv") *nowhere = 1;
  return how;
}
// NOLINTEND

uint32_t StatusOf(const std::string& callback) { return Misbehave(callback) == "fail" ? 1 : 0; }

constexpr int64_t kCostly = 1 << 30;

// The body of a parallel loop that misbehaves on a worker, for which the caller's share waits.
class Job {
 public:
  static bool IsAsked() { return !Asked("job").empty(); }
  void operator()(int64_t /*begin*/, int64_t /*end*/) const {
    while (std::this_thread::get_id() == caller_ && !*has_worker_) usleep(100);
    if (std::this_thread::get_id() == caller_) return;
    *has_worker_ = true;
    Misbehave("job");
  }

 private:
  std::thread::id caller_ = std::this_thread::get_id();
  std::shared_ptr<std::atomic<bool>> has_worker_ = std::make_shared<std::atomic<bool>>(false);
};

void Negate(const void* x, void* y) {
  for (int i = 0; i < 2; ++i) static_cast<float*>(y)[i] = -static_cast<const float*>(x)[i];
}

// NOLINTNEXTLINE(bugprone-exception-escape)
struct Lifetime {
  Lifetime() { Misbehave("constructor"); }
  ~Lifetime() { Misbehave("destructor"); }
};

// NOLINTNEXTLINE(bugprone-exception-escape)
struct Statics {
  Statics() { Misbehave("load"); }
  ~Statics() { Misbehave("exit"); }
} const kStatics;

}  // namespace

// clang-format off
namespace ge {
REG_OP(BadGe).INPUT(x, "T").OUTPUT(y, "T").OP_END_FACTORY_REG(BadGe)
REG_OP(BadAicpu).INPUT(x, "T").OUTPUT(y, "T").OP_END_FACTORY_REG(BadAicpu)
    // clang-format on

    IMPLEMT_COMMON_INFERFUNC(InferBadAicpu) {
  op.UpdateOutputDesc("y", op.GetInputDesc("x"));
  return StatusOf("rule");
}
IMPLEMT_VERIFIER(BadAicpu, VerifyBadAicpu) { return StatusOf("verifier"); }
COMMON_INFER_FUNC_REG(BadAicpu, InferBadAicpu);
VERIFY_FUNC_REG(BadAicpu, VerifyBadAicpu);

namespace {

class BadGe : public EagerExecuteOp,
              public ShapeInferOp,
              public CompilableOp,
              public PortableOp,
              Lifetime {
 public:
  graphStatus InferShape(gert::InferShapeContext* c) override {
    *c->GetOutputShape(0) = *c->GetInputShape(0);
    return StatusOf("rule");
  }
  graphStatus InferDataType(gert::InferDataTypeContext* c) override {
    c->SetOutputDataType(0, Asked("types") == "shape" ? DT_MAX : DT_FLOAT);
    return StatusOf("types");
  }
  graphStatus Compile(gert::OpCompileContext* /*c*/) override { return StatusOf("compile"); }
  graphStatus Serialize(std::vector<uint8_t>& /*bytes*/) override { return StatusOf("save"); }
  graphStatus Deserialize(const std::vector<uint8_t>& /*bytes*/) override {
    return StatusOf("restore");
  }
  graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    const std::string how = Misbehave("run");
    if (how == "unset") return GRAPH_SUCCESS;
    if (Job::IsAsked()) c->ParallelFor(2, kCostly, Job());
    const int64_t size = how == "shape" ? 3 : 2;
    gert::Tensor* y = c->MallocOutputTensor(0, {{size}, {size}}, {}, DT_FLOAT);
    if (y != nullptr) Negate(c->GetInputTensor(0)->GetAddr(), y->GetAddr());
    return StatusOf("run");
  }
};
REG_AUTO_MAPPING_OP(BadGe);

}  // namespace
}  // namespace ge

namespace {

domi::Status Parse(const google::protobuf::Message* /*node*/, ge::Operator& /*op*/) {
  return StatusOf("parse");
}
REGISTER_CUSTOM_OP("BadGe")
    .FrameworkType(domi::ONNX)
    .OriginOpType("test::1::BadGe")
    .ParseParamsFn(Parse);
REGISTER_CUSTOM_OP("BadAicpu").FrameworkType(domi::ONNX).OriginOpType("test::1::BadAicpu");

using openatc::OpContext;

void FailIfAsked(const OpContext& c, const char* callback) {
  if (StatusOf(callback) != 0) openatc_context_fail(c.handle(), "as asked");
}

// Its rule leaves the output's size to it.
class BadApi : public openatc::OpKernel, Lifetime {
 public:
  explicit BadApi(const OpContext& c) { FailIfAsked(c, "constructor"); }
  void Prepare(const OpContext& c) override { FailIfAsked(c, "prepare"); }
  void Run(const OpContext& c) override {
    FailIfAsked(c, "run");
    if (Job::IsAsked()) c.ParallelFor(2, kCostly, Job());
    if (Asked("run") == "shape") c.SetOutput(0, {2, 1});
    if (Asked("run") != "unset") Negate(c.input(0).raw(), c.SetOutput(0, {2}).raw());
  }
};

class BadAicpu : public aicpu::CpuKernel, Lifetime {
 public:
  uint32_t Compute(aicpu::CpuKernelContext& c) override {
    if (Job::IsAsked()) aicpu::CpuKernelUtils::ParallelFor(c, 2, 1, Job());
    Negate(c.Input(0)->GetData(), c.Output(0)->GetData());
    if (Asked("run") == "unset") c.Output(0)->SetData(nullptr);
    if (Asked("run") == "shape") c.Output(0)->GetTensorShape()->SetDimSizes({1});
    return StatusOf("run");
  }
};

class BadHorizon : public hobot::dnn::Layer, Lifetime {
 public:
  using Arrays = std::vector<hobot::dnn::NDArray*>;
  int32_t Init(const hobot::dnn::Attribute& /*attributes*/) override {
    return static_cast<int32_t>(StatusOf("init"));
  }
  int32_t Forward(const Arrays& x, Arrays& y, const hbDNNInferCtrlParam* /*control*/) override {
    if (Asked("run") == "unset") y[0] = x[0];
    if (Asked("run") == "shape") *y[0] = *x[0];
    if (Asked("run").empty()) Negate(x[0]->RawData(), y[0]->RawData());
    return static_cast<int32_t>(StatusOf("run"));
  }
  std::string GetType() const override { return "BadHorizon"; }
};

bool Register() {
  openatc::OpSchema("BadApi")
      .Input("x", "T")
      .Output("y", "T")
      .Infer([](const OpContext& c) {
        FailIfAsked(c, "rule");
        c.SetOutput(0, {Asked("rule") == "shape" ? -5 : -1});
      })
      .Register();
  const auto compile = [](const OpContext& c) { FailIfAsked(c, "compile"); };
  const auto make_layer = []() -> hobot::dnn::Layer* { return new BadHorizon; };
  return openatc::RegisterKernel<BadApi>("BadApi", openatc::KernelOptions().Compile(compile)) &&
         aicpu::RegistCpuKernel("BadAicpu", [] { return std::make_shared<BadAicpu>(); }) &&
         hbDNNRegisterLayerCreator("BadHorizon", make_layer) == 0;
}
const bool kIsRegistered = Register();

}  // namespace

namespace dali {
namespace {

class BadDali : public Operator<CPUBackend>, Lifetime {
 public:
  explicit BadDali(const OpSpec& spec) : Operator<CPUBackend>(spec) {}
  bool CanInferOutputs() const override { return true; }
  bool SetupImpl(vector<OutputDesc>& descs, const HostWorkspace& ws) override {
    DALI_ENFORCE(StatusOf("rule") == 0, "as asked");
    descs = {{ws.InputRef<CPUBackend>(0).shape(), ws.InputRef<CPUBackend>(0).type()}};
    return Asked("run") != "unset";
  }

 protected:
  using Operator<CPUBackend>::RunImpl;
  void RunImpl(HostWorkspace& ws) override {
    DALI_ENFORCE(StatusOf("run") == 0, "as asked");
    if (Asked("run") == "unset") return;
    auto& y = ws.OutputRef<CPUBackend>(0);
    for (int i = 0; i < 2; ++i) {
      if (Asked("run") == "shape") y[i].Resize({3});
      *y[i].mutable_data<float>() = -*ws.InputRef<CPUBackend>(0)[i].data<float>();
    }
  }
};

}  // namespace

DALI_REGISTER_OPERATOR(BadDali, BadDali, CPU);
DALI_SCHEMA(BadDali).NumInput(1).NumOutput(1);

}  // namespace dali

namespace itex {
namespace {

class BadItex : public OpKernel, Lifetime {
 public:
  explicit BadItex(OpKernelConstruction* c) : OpKernel(c) {
    OP_REQUIRES(c, StatusOf("constructor") == 0, errors::Internal("as asked"));
  }
  void Compute(OpKernelContext* c) override {
    OP_REQUIRES(c, StatusOf("run") == 0, errors::Internal("as asked"));
    if (Asked("run") == "unset") return;
    if (Job::IsAsked()) {
      c->eigen_cpu_device().parallelFor(2, Eigen::TensorOpCost(0, 0, kCostly), Job());
    }
    Tensor* y = nullptr;
    OP_REQUIRES_OK(c, c->allocate_output(0, TensorShape({Asked("run") == "shape" ? 3 : 2}), &y));
    Negate(c->input(0).data(), y->data());
  }
};
REGISTER_KERNEL_BUILDER(Name("BadItex").Device(DEVICE_CPU), BadItex)

void Define() {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("BadItex");
  TF_OpDefinitionBuilderAddInput(builder, "x: float");
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(
      builder, [](TF_ShapeInferenceContext* c, TF_Status* status) {
        unchanged_shape_fn(c, status);
        if (StatusOf("rule") != 0) TF_SetStatus(status, TF_INTERNAL, "as asked");
      });
  const StatusUniquePtr status(TF_NewStatus());
  TF_RegisterOpDefinition(builder, status.get());
}

}  // namespace
}  // namespace itex

ITEX_REGISTER_OPS(itex::Define);
