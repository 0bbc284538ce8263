// IntPower(x) = x^exponent, on CUDA only. Compile writes a kernel for the node's exponent, and the
// model holds its PTX, which the driver translates for whichever GPU runs it.
#include <cuda_runtime.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "graph/custom_op.h"
#include "graph/operator_reg.h"
#include "register/register.h"

namespace ge {

REG_OP(IntPower)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .ATTR(exponent, Int, 2)
    .OP_END_FACTORY_REG(IntPower)

}  // namespace ge

namespace {

const char* const kSource = R"(
extern "C" __global__ void power(long long size, const float* x, float* y) {
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += step) {
    float result = 1, base = x[i];
    for (long long rest = EXPONENT; rest > 0; rest /= 2, base *= base) {
      if (rest % 2 == 1) result *= base;
    }
    y[i] = result;
  }
})";

void Check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(result));
}

void Check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

class CudaPower : public ge::EagerExecuteOp,
                  public ge::ShapeInferOp,
                  public ge::CompilableOp,
                  public ge::PortableOp {
 public:
  ~CudaPower() override {
    if (library_ != nullptr) cudaLibraryUnload(library_);
  }

  ge::graphStatus InferShape(gert::InferShapeContext* c) override {
    *c->GetOutputShape(0) = *c->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus InferDataType(gert::InferDataTypeContext* c) override {
    if (c->GetInputDataType(0) != ge::DT_FLOAT) throw std::invalid_argument("x must be float");
    return c->SetOutputDataType(0, ge::DT_FLOAT);
  }

  ge::graphStatus Compile(gert::OpCompileContext* c) override {
    const int64_t exponent = *c->GetAttrs()->GetInt(0);
    if (exponent < 0) throw std::invalid_argument("the exponent must not be negative");
    nvrtcProgram program = nullptr;
    Check(nvrtcCreateProgram(&program, kSource, "power.cu", 0, nullptr, nullptr));
    const std::shared_ptr<nvrtcProgram> destroy(&program, nvrtcDestroyProgram);
    const std::string define = "-DEXPONENT=" + std::to_string(exponent);
    const char* const options[] = {define.c_str()};
    Check(nvrtcCompileProgram(program, 1, options));
    size_t size = 0;
    Check(nvrtcGetPTXSize(program, &size));
    ptx_.resize(size);
    Check(nvrtcGetPTX(program, reinterpret_cast<char*>(ptx_.data())));
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    bytes = ptx_;
    return ge::GRAPH_SUCCESS;
  }

  // In each session, with the device's context current.
  ge::graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    if (bytes.empty() || bytes.back() != 0) throw std::invalid_argument("the bytes are not PTX");
    ptx_ = bytes;
    Check(cudaLibraryLoadData(&library_, ptx_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    Check(cudaLibraryGetKernel(&kernel_, library_, "power"));
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    constexpr int kThreads = 256;
    const gert::Tensor* x = c->GetInputTensor(0);
    gert::Tensor* y = c->MallocOutputTensor(0, x->GetShape(), x->GetFormat(), ge::DT_FLOAT);
    if (y == nullptr) return ge::GRAPH_FAILED;
    int64_t size = x->GetShapeSize();
    const void* from = x->GetAddr();
    void* to = y->GetAddr();
    void* arguments[] = {&size, &from, &to};
    const auto blocks = static_cast<unsigned>(std::min<int64_t>(size / kThreads + 1, 65535));
    Check(cudaLaunchKernel(static_cast<const void*>(kernel_), dim3(blocks), dim3(kThreads),
                           arguments, 0, static_cast<cudaStream_t>(c->GetStream())));
    return ge::GRAPH_SUCCESS;
  }

 private:
  std::vector<uint8_t> ptx_;
  cudaLibrary_t library_ = nullptr;
  cudaKernel_t kernel_ = nullptr;
};

REG_DEVICE_OP(IntPower, "cuda", CudaPower);

}  // namespace

REGISTER_CUSTOM_OP("IntPower").FrameworkType(domi::ONNX).OriginOpType("com.example::1::IntPower");
