// A GE custom operator with a class for the CPU and one for OpenCL: Shift(x) = x + delta.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdint>
#include <string>
#include <vector>

#include "graph/custom_op.h"
#include "graph/operator_reg.h"
#include "openatc/kernel_c.h"
#include "register/register.h"

namespace ge {

REG_OP(Shift)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(delta, Int)
    .ATTR(in_place, Bool, false)
    .OP_END_FACTORY_REG(Shift)

        REG_OP(Hoard)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .OP_END_FACTORY_REG(Hoard)

}  // namespace ge

namespace {

ge::graphStatus StatusOf(cl_int code) {
  return code == CL_SUCCESS ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

class Shift : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  ge::graphStatus InferShape(gert::InferShapeContext* c) override {
    *c->GetOutputShape(0) = *c->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus InferDataType(gert::InferDataTypeContext* c) override {
    return c->SetOutputDataType(0, ge::DT_FLOAT);
  }
  ge::graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    gert::Tensor* y = c->MakeOutputRefInput(0, 0);
    const auto delta = static_cast<float>(*c->GetAttrs()->GetInt(0));
    for (int64_t i = 0; i < y->GetShapeSize(); ++i) y->GetData<float>()[i] += delta;
    return ge::GRAPH_SUCCESS;
  }
};

// It has no source once it is loaded, so it works only if the binary came back.
class OpenClShift : public ge::EagerExecuteOp, public ge::CompilableOp, public ge::PortableOp {
 public:
  ~OpenClShift() override {
    if (kernel_ != nullptr) clReleaseKernel(kernel_);
    if (program_ != nullptr) clReleaseProgram(program_);
  }

  ge::graphStatus Compile(gert::OpCompileContext* c) override {
    const openatc_device* device = openatc_open_device("opencl");
    if (device == nullptr) return ge::GRAPH_FAILED;
    const std::string source = "__kernel void shift(__global float* y) { y[get_global_id(0)] += " +
                               std::to_string(*c->GetAttrs()->GetInt(0)) + "; }";
    const char* text = source.c_str();
    program_ = clCreateProgramWithSource(static_cast<cl_context>(device->context), 1, &text,
                                         nullptr, nullptr);
    return StatusOf(clBuildProgram(program_, 0, nullptr, "", nullptr, nullptr));
  }

  ge::graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    size_t size = 0;
    clGetProgramInfo(program_, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
    bytes.resize(size);
    uint8_t* data = bytes.data();
    return StatusOf(clGetProgramInfo(program_, CL_PROGRAM_BINARIES, sizeof(data),
                                     static_cast<void*>(&data), nullptr));
  }

  ge::graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    const openatc_device* device = openatc_open_device("opencl");
    auto* id = static_cast<cl_device_id>(device->id);
    const size_t size = bytes.size();
    const uint8_t* data = bytes.data();
    program_ = clCreateProgramWithBinary(static_cast<cl_context>(device->context), 1, &id, &size,
                                         &data, nullptr, nullptr);
    cl_int code = clBuildProgram(program_, 0, nullptr, "", nullptr, nullptr);
    kernel_ = clCreateKernel(program_, "shift", &code);
    return StatusOf(code);
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    auto* queue = static_cast<cl_command_queue>(c->GetStream());
    if (*c->GetAttrs()->GetBool(1)) return Launch(queue, *c->MakeOutputRefInput(0, 0));
    // The long way: through a workspace, into an output with room to spare.
    const gert::Tensor& x = *c->GetInputTensor(0);
    const size_t bytes = x.GetSize();
    auto* from = static_cast<cl_mem>(const_cast<void*>(x.GetAddr()));
    auto* via = static_cast<cl_mem>(c->MallocWorkSpace(bytes));
    gert::Tensor& y = *c->MallocOutputTensor(0, x.GetShape(), x.GetFormat(), ge::DT_FLOAT, 1024);
    clEnqueueCopyBuffer(queue, from, via, 0, 0, bytes, 0, nullptr, nullptr);
    clEnqueueCopyBuffer(queue, via, y.GetData<_cl_mem>(), 0, 0, bytes, 0, nullptr, nullptr);
    return Launch(queue, y);
  }

 private:
  ge::graphStatus Launch(cl_command_queue queue, gert::Tensor& y) {
    const auto size = static_cast<size_t>(y.GetShapeSize());
    void* const buffer = y.GetAddr();
    clSetKernelArg(kernel_, 0, sizeof(cl_mem), static_cast<const void*>(&buffer));
    return StatusOf(
        clEnqueueNDRangeKernel(queue, kernel_, 1, nullptr, &size, nullptr, 0, nullptr, nullptr));
  }

  cl_program program_ = nullptr;
  cl_kernel kernel_ = nullptr;
};

// A copy, which holds memory from CUDA's driver API. That needs a current context.
class CudaHoard : public Shift {
 public:
  ~CudaHoard() override {
    if (memory_ != 0) Call("cuMemFree_v2", memory_);
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    c->MakeOutputRefInput(0, 0);
    return StatusOf(memory_ == 0 ? Call("cuMemAlloc_v2", &memory_, size_t{16}) : 0);
  }

 private:
  template <typename... Arguments>
  static int Call(const char* name, Arguments... arguments) {
    void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  uint64_t memory_ = 0;
};

REG_DEVICE_OP(Hoard, "cuda", CudaHoard);
REG_DEVICE_OP(Shift, "opencl", OpenClShift);
REG_AUTO_MAPPING_OP(Shift);

}  // namespace

REGISTER_CUSTOM_OP("Shift").FrameworkType(domi::ONNX).OriginOpType("test::1::Shift");
REGISTER_CUSTOM_OP("Hoard").FrameworkType(domi::ONNX).OriginOpType("test::1::Hoard");
