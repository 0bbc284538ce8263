#include "openatc/kernel.h"

namespace {

class Scaled : public openatc::OpKernel {
 public:
  explicit Scaled(const openatc::OpContext& c) : factor_(c.Float("factor")) {}

  void Run(const openatc::OpContext& c) override {
    const float* x = c.input(0).data<const float>();
    float* y = c.output(0).data<float>();
    c.ParallelFor(c.input(0).size(), /*cost=*/1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) y[i] = factor_ * x[i];
    });
  }

 private:
  float factor_;
};

OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Scaled>("ApiScaled");
OPENATC_REGISTRAR(bool) = openatc::OpSchema("ApiScaled")
                              .Input("x", "T", {OPENATC_F32})
                              .Output("y", "T")
                              .Float("unused", 7)
                              .Float("factor", 1)
                              .Infer([](const openatc::OpContext& c) {
                                c.SetOutput(0, c.input(0).dims());
                              })
                              .Register();

}  // namespace
