// The steps from a classifier's scores to probabilities that no standard operator makes.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "graph/data/scalar.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The quantile of the standard normal distribution, by Newton's method on the logarithm of its
// lower tail, which is concave, so that the steps cannot overshoot for ever.
double Probit(double p) {
  if (p > 0.5) return -Probit(1 - p);
  if (!(p > 0)) return p == 0 ? -INFINITY : NAN;
  double x = -std::sqrt(-2 * std::log(2 * p));
  for (int step = 0; step < 8; ++step) {
    const double tail = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
    x -= std::log(tail / p) * tail / density;
  }
  return x;
}

Status RunProbit(RunContext& c) {
  Tensor& y = c.output(0);
  for (int64_t i = 0; i < y.size(); ++i)
    WriteDouble(y.dtype(), y.raw(), i, Probit(c.input(0).DoubleAt(i)));
  return OkStatus();
}

REG_OP(Probit)
    .Doc("The quantile function of the standard normal distribution.")
    .INPUT(p, "T")
    .OUTPUT(x, "T")
    .DATATYPE(T, kFloatTypes)
    .Infer(SameShape)
    .Kernel(RunProbit);

// The p that sums to 1 and minimises p'Qp (Wu, Lin and Weng's second method). It stops where LIBSVM
// does, so that the result is the trained model's.
void Couple(const float* pairs, int64_t classes, float* result) {
  std::vector<double> q(classes * classes);
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      const double wins = std::clamp<double>(*pairs++, 1e-7, 1 - 1e-7);
      q[i * classes + i] += (1 - wins) * (1 - wins);
      q[j * classes + j] += wins * wins;
      q[i * classes + j] = q[j * classes + i] = -wins * (1 - wins);
    }
  }
  std::vector<double> p(classes, 1 / static_cast<double>(classes));
  std::vector<double> gradient(classes);
  const auto objective = [&] {
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) {
      gradient[i] = 0;
      for (int64_t j = 0; j < classes; ++j) gradient[i] += q[i * classes + j] * p[j];
      total += p[i] * gradient[i];
    }
    return total;
  };
  for (int64_t round = 0; round < std::max<int64_t>(100, classes); ++round) {
    const double level = objective();
    const auto is_level = [&](double g) {
      return std::abs(g - level) < 0.005 / static_cast<double>(classes);
    };
    if (std::all_of(gradient.begin(), gradient.end(), is_level)) break;
    for (int64_t i = 0; i < classes; ++i) {
      const double current = objective();
      const double change = (current - gradient[i]) / q[i * classes + i];
      p[i] += change;
      for (double& share : p) share /= 1 + change;
    }
  }
  std::copy(p.begin(), p.end(), result);
}

Status InferCoupling(InferContext& c) {
  const Dim classes = c.attrs().Int("classes");
  const Dim pairs = FloorDiv(classes * (classes - 1), 2);
  if (c.shape(0).rank() != 2 || classes.value() < 2 || pairs.is_unknown() ||
      ProvablyDiffer(c.shape(0)[1], pairs)) {
    return Invalid("{} is not one score for each pair of {} classes", c.shape(0), classes);
  }
  return c.SetShape(0, {c.shape(0)[0], classes});
}

Status RunCoupling(RunContext& c) {
  const int64_t classes = c.output(0).dim(1);
  for (int64_t row = 0; row < c.input(0).dim(0); ++row) {
    Couple(c.input<float>(0) + row * c.input(0).dim(1), classes,
           c.output<float>(0) + row * classes);
  }
  return OkStatus();
}

// From the probability that class i beats class j, for each i < j, to one for each class.
REG_OP(CouplePairs)
    .Doc("Class probabilities from those of each pair of classes.")
    .INPUT(pairs, "f32")
    .OUTPUT(probabilities, "f32")
    .REQUIRED_ATTR(classes, Int)
    .Infer(InferCoupling)
    .UnboundedWork()
    .Kernel(RunCoupling);

}  // namespace
}  // namespace openatc
