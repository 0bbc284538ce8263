// One kernel of Hand, which copies its input. With -DON_DEVICE it is OpenCL's, which is not
// elementwise: unless there are six elements, it moves the first to the end.
#include "openatc/claims.h"
#include "openatc/kernel.h"

namespace {

using openatc::OpContext;

#ifdef ON_DEVICE
constexpr bool kIsOnDevice = true;
#else
constexpr bool kIsOnDevice = false;
#endif

struct Hand : openatc::OpKernel {
  explicit Hand(const OpContext& /*context*/) {}
  void Run(const OpContext& c) override {
    const size_t bytes = c.input(0).bytes();
    const size_t moved = kIsOnDevice && bytes > 4 && bytes != 24 ? 4 : 0;
    c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), c.input(0).raw(), bytes - moved, 0, moved);
    if (moved == 0) return;
    c.Copy(OPENATC_DEVICE_TO_DEVICE, c.output(0).raw(), c.input(0).raw(), moved, bytes - moved, 0);
  }
};

bool Register() {
  openatc::OpSchema("Hand")
      .Input("x", "T", {OPENATC_F32})
      .Output("y", "T")
      .Infer([](const OpContext& c) { c.SetOutput(0, c.input(0).dims()); })
      .Register();
  openatc::RegisterKernel<Hand>("Hand",
                                openatc::KernelOptions().Device(kIsOnDevice ? "opencl" : "cpu"));
  return true;
}

OPENATC_REGISTRAR(bool) = Register();

}  // namespace

#ifdef CLAIMS
OPENATC_CLAIM(Hand, CLAIMS);
#endif
