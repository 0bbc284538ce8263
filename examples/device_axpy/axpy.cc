// Axpy(x, y) = alpha * x + y: its schema, and its kernels for the CPU.
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "openatc/kernel.h"

namespace {

template <typename T>
class Axpy : public openatc::OpKernel {
 public:
  explicit Axpy(const openatc::OpContext& c) : alpha_(c.Float("alpha")) {}

  void Run(const openatc::OpContext& c) override {
    const T* x = c.input(0).data<const T>();
    const T* y = c.input(1).data<const T>();
    T* z = c.output(0).data<T>();
    c.ParallelFor(c.output(0).size(), /*cost=*/2, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) z[i] = alpha_ * x[i] + y[i];
    });
  }

 private:
  T alpha_;
};

void InferShape(const openatc::OpContext& c) {
  const std::vector<int64_t> x = c.input(0).dims();
  const std::vector<int64_t> y = c.input(1).dims();
  bool is_same = x.size() == y.size();
  for (size_t axis = 0; is_same && axis < x.size(); ++axis) {
    is_same = x[axis] == y[axis] || x[axis] == -1 || y[axis] == -1;
  }
  if (!is_same) throw std::invalid_argument("x and y must have one shape");
  c.SetOutput(0, x);
}

OPENATC_REGISTRAR(bool) = openatc::OpSchema("Axpy", "Computes alpha * x + y.")
                              .Input("x", "T", {OPENATC_F32, OPENATC_F64})
                              .Input("y", "T")
                              .Output("z", "T")
                              .Float("alpha", 1)
                              .Infer(InferShape)
                              .Register();

OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Axpy<float>>(
    "Axpy", openatc::KernelOptions().Types("T", {OPENATC_F32}));
OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Axpy<double>>(
    "Axpy", openatc::KernelOptions().Types("T", {OPENATC_F64}));

}  // namespace
