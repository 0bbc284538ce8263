// An operator that only copies on the GPU. It needs the driver and nothing of CUDA's runtime, so it
// tells a fault of the one from a fault of the other.
#include "openatc/kernel.h"

namespace {

// Swaps the halves of a tensor's bytes.
class SwapHalves : public openatc::OpKernel {
 public:
  explicit SwapHalves(const openatc::OpContext& /*context*/) {}

  void Run(const openatc::OpContext& c) override {
    const size_t bytes = c.input(0).bytes(), half = bytes / 2;
    void* scratch = c.DeviceScratch(bytes);
    c.Copy(OPENATC_DEVICE_TO_DEVICE, scratch, c.input(0).raw(), bytes);
    c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), scratch, half, bytes - half, 0);
    c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), scratch, bytes - half, 0, half);
  }
};

OPENATC_REGISTRAR(bool) = openatc::OpSchema("SwapHalves")
                              .Input("x", "T")
                              .Output("y", "T")
                              .Infer([](const openatc::OpContext& c) {
                                c.SetOutput(0, c.input(0).dims());
                              })
                              .Register();
OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<SwapHalves>("SwapHalves");
OPENATC_REGISTRAR(bool) =
    openatc::RegisterKernel<SwapHalves>("SwapHalves", openatc::KernelOptions().Device("cuda"));

}  // namespace
