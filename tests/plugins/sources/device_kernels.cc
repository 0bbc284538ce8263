// Operators made of copies alone, so that one kernel serves every device.
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "openatc/kernel.h"

namespace {

using openatc::KernelOptions;
using openatc::OpContext;
using openatc::OpSchema;
using openatc::RegisterKernel;

template <void (*kRun)(const OpContext&)>
struct Function : openatc::OpKernel {
  explicit Function(const OpContext& /*context*/) {}
  void Run(const OpContext& c) override { kRun(c); }
};

void SameShape(const OpContext& c) { c.SetOutput(0, c.input(0).dims()); }

// Moves the first float to the end, by way of scratch memory.
void Rotate(const OpContext& c) {
  const size_t bytes = c.input(0).bytes();
  if (bytes == 0) return;
  void* scratch = c.DeviceScratch(bytes);
  c.Copy(OPENATC_DEVICE_TO_DEVICE, scratch, c.input(0).raw(), bytes);
  c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), scratch, bytes - 4, 0, 4);
  c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), scratch, 4, bytes - 4, 0);
}

// Two vectors, end to end. It has no rule.
void Join(const OpContext& c) {
  void* y = c.SetOutput(0, {c.input(0).size() + c.input(1).size()}).raw();
  c.Copy(OPENATC_DEVICE_TO_DEVICE, y, c.input(0).raw(), c.input(0).bytes());
  c.Copy(OPENATC_DEVICE_TO_DEVICE, y, c.input(1).raw(), c.input(1).bytes(), c.input(0).bytes());
}

// The first `count` floats. Its rule reads the count.
void Head(const OpContext& c) {
  c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), c.input(0).raw(), c.output(0).bytes());
}

void InferHead(const OpContext& c) {
  const auto* count = c.input_values<int64_t>(1);
  c.SetOutput(0, {count == nullptr ? -1 : *count});
}

// One float. Both the index and the result are on the host.
void Pick(const OpContext& c) {
  c.Copy(OPENATC_DEVICE_TO_HOST, c.SetOutput(0, {}).raw(), c.input(0).raw(), 4, 0,
         4 * *c.input(1).data<const int64_t>());
}

// Writes far past its output.
void Stray(const OpContext& c) {
  c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), c.input(0).raw(), 4, 1 << 20);
}

// The compiler copies the constant input, which then is the output.
void StoreInput(const OpContext& c) {
  c.Store(std::string(static_cast<const char*>(c.input(0).raw()), c.input(0).bytes()));
}

void Recall(const OpContext& c) {
  c.Copy(OPENATC_HOST_TO_DEVICE, c.output(0).raw(), c.stored().data(), c.stored().size());
}

// Which kernel ran, and where each list begins and ends.
template <int kKernel>
void Describe(const OpContext& c) {
  const std::vector<size_t> facts = {kKernel, c.input_range("a").second, c.input_range("b").first,
                                     c.input_range("b").second};
  auto* y = c.SetOutput(0, {4}).data<int64_t>();
  for (const size_t fact : facts) *y++ = static_cast<int64_t>(fact);
  c.SetOutput(1, {0});
}

bool RegisterAll() {
  for (const char* name : {"Rotate", "Stray", "Recall"}) {
    OpSchema(name).Input("x", "T").Output("y", "T").Infer(SameShape).Register();
  }
  OpSchema("Join").Input("a", "T").Input("b", "T").Output("y", "T").Register();
  OpSchema("Head").Input("x", "T").Input("count").Output("y", "T").Infer(InferHead).Register();
  OpSchema("Pick").Input("x", "T").Input("index").Output("y", "T").Register();
  for (const char* device : {"cpu", "cuda", "opencl"}) {
    const auto on = [&] { return KernelOptions().Device(device); };
    RegisterKernel<Function<Rotate>>("Rotate", on().Types("T", {OPENATC_F32}));
    RegisterKernel<Function<Join>>("Join", on());
    RegisterKernel<Function<Head>>("Head", on());
    RegisterKernel<Function<Pick>>("Pick", on().HostPort("index").HostPort("y"));
    RegisterKernel<Function<Recall>>("Recall", on().Compile(StoreInput));
  }
  RegisterKernel<Function<Rotate>>("Rotate", KernelOptions().Types("x", {OPENATC_I32}));
  RegisterKernel<Function<Stray>>("Stray", KernelOptions().Device("cuda"));
  RegisterKernel<Function<Stray>>("Stray", KernelOptions().Device("tpu"));

  OpSchema("Lists")
      .Input("a", "T", {}, OPENATC_DYNAMIC, "N")
      .Input("middle", nullptr, {OPENATC_I64})
      .Input("b", "U", {}, OPENATC_DYNAMIC, "M")
      .Output("facts", nullptr, {OPENATC_I64})
      .Output("typed", "out_type", {OPENATC_I32, OPENATC_F16})
      .RequiredAttr("N", OPENATC_ATTR_INT)
      .RequiredAttr("M", OPENATC_ATTR_INT)
      .DType("out_type", OPENATC_I32)
      .DType("hint", OPENATC_F32)
      .Register();
  RegisterKernel<Function<Describe<1>>>("Lists", KernelOptions().Types("hint", {OPENATC_U8}));
  RegisterKernel<Function<Describe<2>>>("Lists", KernelOptions().Types("out_type", {OPENATC_F16}));
  RegisterKernel<Function<Describe<3>>>("Lists", KernelOptions());
  return true;
}

OPENATC_REGISTRAR(bool) = RegisterAll();

}  // namespace
