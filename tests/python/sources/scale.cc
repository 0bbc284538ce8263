// An operator called NAME that multiplies by FACTOR.
#include "openatc/kernel.h"

#ifndef NAME
#define NAME "Scale"
#define FACTOR 1
#endif

namespace {

struct Scale : openatc::OpKernel {
  explicit Scale(const openatc::OpContext& /*context*/) {}

  void Run(const openatc::OpContext& c) override {
    const float* x = c.input(0).data<const float>();
    float* y = c.output(0).data<float>();
    for (int64_t i = 0; i < c.input(0).size(); ++i) y[i] = FACTOR * x[i];
  }
};

OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Scale>(NAME);
OPENATC_REGISTRAR(bool) = openatc::OpSchema(NAME, "Multiplies by a constant.")
                              .Input("x", "T", {OPENATC_F32})
                              .Output("y", "T")
                              .Infer([](const openatc::OpContext& c) {
                                c.SetOutput(0, c.input(0).dims());
                              })
                              .Register();

}  // namespace
