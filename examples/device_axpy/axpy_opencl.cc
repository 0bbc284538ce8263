// Axpy on OpenCL. The compiler builds the program, and the model holds the binary.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "openatc/kernel.h"

namespace {

const char* const kSource = R"(
__kernel void axpy(float alpha, __global const float* x, __global const float* y, __global float* z) {
  const size_t i = get_global_id(0);
  z[i] = alpha * x[i] + y[i];
})";

using Program = std::shared_ptr<std::remove_pointer<cl_program>::type>;

void Check(cl_int code, const std::string& what) {
  if (code != CL_SUCCESS) throw std::runtime_error(what + ": OpenCL error " + std::to_string(code));
}

Program FromSource(const openatc_device& device) {
  const char* source = kSource;
  cl_int code = CL_SUCCESS;
  cl_program made = clCreateProgramWithSource(static_cast<cl_context>(device.context), 1, &source,
                                              nullptr, &code);
  Check(code, "making the program");
  Program program(made, clReleaseProgram);
  Check(clBuildProgram(made, 0, nullptr, "", nullptr, nullptr), "building the program");
  return program;
}

// Null if the binary is not for this device and driver.
Program FromBinary(const openatc_device& device, const std::string& binary) {
  auto* id = static_cast<cl_device_id>(device.id);
  const size_t size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  cl_program made = clCreateProgramWithBinary(static_cast<cl_context>(device.context), 1, &id,
                                              &size, &data, nullptr, nullptr);
  if (made == nullptr) return nullptr;
  const Program program(made, clReleaseProgram);
  return clBuildProgram(made, 0, nullptr, "", nullptr, nullptr) == CL_SUCCESS ? program : nullptr;
}

void Compile(const openatc::OpContext& c) {
  const openatc_device* device = openatc_open_device(c.device_name());
  if (device == nullptr) return;  // then the machine that runs the model builds it
  const Program program = FromSource(*device);
  size_t size = 0;
  Check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
        "measuring the binary");
  std::string binary(size, '\0');
  char* data = &binary.front();
  Check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(data),
                         static_cast<void*>(&data), nullptr),
        "reading the binary");
  c.Store(binary);
}

class Axpy : public openatc::OpKernel {
 public:
  explicit Axpy(const openatc::OpContext& c) : alpha_(c.Float("alpha")) {
    Program program = FromBinary(c.OpenDevice(), c.stored());
    openatc_log(1, program ? "Axpy uses the stored binary" : "Axpy builds its program");
    if (!program) program = FromSource(c.OpenDevice());
    cl_int code = CL_SUCCESS;
    cl_kernel made = clCreateKernel(program.get(), "axpy", &code);
    Check(code, "finding the kernel");
    kernel_.reset(made, clReleaseKernel);
  }

  void Run(const openatc::OpContext& c) override {
    const auto size = static_cast<size_t>(c.output(0).size());
    if (size == 0) return;
    Check(clSetKernelArg(kernel_.get(), 0, sizeof(alpha_), &alpha_), "passing alpha");
    cl_uint index = 1;
    for (void* const buffer : {c.input(0).raw(), c.input(1).raw(), c.output(0).raw()}) {
      Check(
          clSetKernelArg(kernel_.get(), index++, sizeof(cl_mem), static_cast<const void*>(&buffer)),
          "passing a tensor");
    }
    Check(clEnqueueNDRangeKernel(c.stream<cl_command_queue>(), kernel_.get(), 1, nullptr, &size,
                                 nullptr, 0, nullptr, nullptr),
          "queueing the kernel");
  }

 private:
  float alpha_;
  std::shared_ptr<std::remove_pointer<cl_kernel>::type> kernel_;
};

OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Axpy>(
    "Axpy", openatc::KernelOptions().Device("opencl").Types("T", {OPENATC_F32}).Compile(Compile));

}  // namespace
