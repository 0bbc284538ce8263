// Rectify in the kernel API.
#include "openatc/claims.h"
#include "openatc/kernel.h"
#include "rectify.h"

namespace {

class RectifyKernel : public openatc::OpKernel {
 public:
  explicit RectifyKernel(const openatc::OpContext& /*context*/) {}

  void Run(const openatc::OpContext& c) override {
    const float* x = c.input(0).data<float>();
    auto* y = c.output(0).data<float>();
    c.ParallelFor(c.input(0).size(), /*cost=*/1,
                  [=](int64_t begin, int64_t end) { Rectify(x, y, begin, end); });
  }
};

const bool kIsRegistered =
    openatc::OpSchema("Rectify").Input("x", "T", {OPENATC_F32}).Output("y", "T").Register() &&
    openatc::RegisterKernel<RectifyKernel>("Rectify");

}  // namespace

OPENATC_CLAIM(Rectify, OPENATC_PURE | OPENATC_ELEMENTWISE | OPENATC_IN_PLACE);
