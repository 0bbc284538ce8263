// An operator with all seven callbacks. Compile writes the node's coefficients into the source of
// its kernel, so the model holds machine code with the polynomial unrolled.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "acl/acl_rtc.h"
#include "graph/custom_op.h"
#include "openatc/claims.h"
#include "polynomial.h"

namespace {

constexpr int64_t kElementsPerBlock = 1 << 14;

struct KernelArgs {
  const float* x;
  float* y;
  int64_t count;
};

constexpr char kKernelSource[] = R"(
struct KernelArgs { const float* x; float* y; int64_t count; };

extern "C" void polynomial(const void* data, uint32_t block, uint32_t blocks) {
  const KernelArgs args = *static_cast<const KernelArgs*>(data);
  const int64_t end = args.count * (block + 1) / blocks;
  for (int64_t i = args.count * block / blocks; i < end; ++i) args.y[i] = Evaluate(args.x[i]);
}
)";

// Horner's rule, with each coefficient in hexadecimal so that no bit is lost.
std::string EvaluateSource(const gert::TypedContinuousVector<float>& coefficients) {
  std::string source = "static float Evaluate(float x) {\n  float y;\n";
  for (size_t k = coefficients.GetSize(); k-- > 0;) {
    char line[64];
    std::snprintf(line, sizeof(line), "  y = %s%af;\n",
                  k + 1 == coefficients.GetSize() ? "" : "y * x + ", coefficients.GetData()[k]);
    source += line;
  }
  return source + "  return y;\n}\n";
}

ge::graphStatus Refuse(const gert::ExtendedKernelContext* context, const char* reason) {
  context->SetErrorMessage(reason);
  return ge::GRAPH_PARAM_INVALID;
}

class Polynomial : public ge::EagerExecuteOp,
                   public ge::ShapeInferOp,
                   public ge::CompilableOp,
                   public ge::PortableOp,
                   public ge::ArgsUpdater {
 public:
  ~Polynomial() override {
    if (binary_ != nullptr) aclrtBinaryUnLoad(binary_);
  }

  // In atc.

  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    if (context->GetInputDataType(0) != ge::DT_FLOAT) return Refuse(context, "x must be float");
    return context->SetOutputDataType(0, ge::DT_FLOAT);
  }

  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Compile(gert::OpCompileContext* context) override {
    const auto& coefficients = *context->GetAttrs()->GetListFloat("coefficients");
    if (coefficients.GetSize() == 0) return Refuse(context, "there are no coefficients");
    for (const float coefficient : coefficients) {
      if (!std::isfinite(coefficient)) return Refuse(context, "a coefficient is not finite");
    }
    const std::string source = EvaluateSource(coefficients) + kKernelSource;
    aclrtcProg program = nullptr;
    size_t size = 0;
    // If a call fails, its reason and the compiler's log become part of atc's error.
    aclError error =
        aclrtcCreateProg(&program, source.c_str(), "polynomial.cc", 0, nullptr, nullptr);
    if (error != ACL_SUCCESS) return ge::GRAPH_FAILED;
    error = aclrtcCompileProg(program, 0, nullptr);
    if (error == ACL_SUCCESS) error = aclrtcGetBinDataSize(program, &size);
    code_.resize(size);
    if (error == ACL_SUCCESS)
      error = aclrtcGetBinData(program, reinterpret_cast<char*>(code_.data()));
    aclrtcDestroyProg(&program);
    return error == ACL_SUCCESS ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }

  ge::graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    bytes = code_;
    return ge::GRAPH_SUCCESS;
  }

  // Where the model runs.

  ge::graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    aclError error = aclrtBinaryLoadFromData(bytes.data(), bytes.size(), nullptr, &binary_);
    if (error == ACL_SUCCESS) error = aclrtBinaryGetFunction(binary_, "polynomial", &kernel_);
    return error == ACL_SUCCESS ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }

  ge::graphStatus UpdateHostArgs(gert::UpdateArgsContext* context) override {
    args_.x = context->GetInputTensor(0)->GetData<float>();
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    const gert::Tensor* x = context->GetInputTensor(0);
    gert::Tensor* y = context->MallocOutputTensor(0, x->GetShape(), x->GetFormat(), ge::DT_FLOAT);
    if (y == nullptr) return ge::GRAPH_FAILED;
    args_.y = y->GetData<float>();
    args_.count = x->GetShapeSize();
    const auto blocks = static_cast<uint32_t>(1 + args_.count / kElementsPerBlock);
    const aclError error =
        aclrtLaunchKernel(kernel_, blocks, &args_, sizeof(args_), context->GetStream());
    return error == ACL_SUCCESS ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }

 private:
  std::vector<uint8_t> code_;
  aclrtBinHandle binary_ = nullptr;
  aclrtFuncHandle kernel_ = nullptr;
  KernelArgs args_ = {};
};

REG_AUTO_MAPPING_OP(Polynomial);
OPENATC_CLAIM(Polynomial, OPENATC_PURE | OPENATC_ELEMENTWISE | OPENATC_IN_PLACE);

}  // namespace
