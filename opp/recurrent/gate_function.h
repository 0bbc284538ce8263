// The activations of RNN, GRU and LSTM.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "kernels/vector/activation.h"

namespace openatc {

struct GateFunction {
  // In place.
  void Apply(float* x, int64_t count) const;
  void Apply(double* x, int64_t count) const;

  double (*formula)(double x, double alpha, double beta) = nullptr;
  // The same function on vectors, or kNone where there is only the formula.
  Activation::Kind vector_kind = Activation::Kind::kNone;
  float alpha = 0;
  float beta = 0;
};

// The functions that a node's attributes name: as many as `defaults` for each direction.
Result<std::vector<GateFunction>> GateFunctionsOf(const Attributes& attrs,
                                                  ArrayRef<std::string_view> defaults,
                                                  int64_t directions);

}  // namespace openatc
