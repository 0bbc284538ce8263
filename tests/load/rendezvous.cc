// The custom operator of the load tests: y = x + 1, once `party` calls are inside it together.
#include <atomic>
#include <chrono>
#include <thread>

#include "openatc/kernel.h"

namespace {

class Rendezvous : public openatc::OpKernel {
 public:
  explicit Rendezvous(const openatc::OpContext&) {}

  void Run(const openatc::OpContext& c) override {
    static std::atomic<int64_t> arrivals = 0;
    if (const int64_t party = *c.input(1).data<const int64_t>(); party > 1) {
      const int64_t goal = (arrivals++ / party + 1) * party;
      while (arrivals < goal) std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    const float* x = c.input(0).data<const float>();
    float* y = c.output(0).data<float>();
    // The cost is overstated, so that the pool's workers take part.
    c.ParallelFor(c.input(0).size(), /*cost=*/1000, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) y[i] = x[i] + 1;
    });
  }
};

OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Rendezvous>("Rendezvous");
OPENATC_REGISTRAR(bool) = openatc::OpSchema("Rendezvous", "Adds one, in company.")
                              .Input("x", "T", {OPENATC_F32})
                              .Input("party", "I", {OPENATC_I64})
                              .Output("y", "T")
                              .Infer([](const openatc::OpContext& c) {
                                c.SetOutput(0, c.input(0).dims());
                              })
                              .Register();

}  // namespace
