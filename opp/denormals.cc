#include "opp/denormals.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace openatc {

bool MayFlushDenormals(const Tensor* bias, const Activation& activation) {
  // Its last bit is worth more than a billion of the largest denormal.
  constexpr float kDrowning = 0x1p-72F;
  // A sigmoid makes denormals from ordinary sums.
  if (bias == nullptr || activation.kind == Activation::Kind::kSigmoid) return false;
  return llvm::all_of(bias->values<float>(), [](float x) { return std::fabs(x) >= kDrowning; });
}

}  // namespace openatc
