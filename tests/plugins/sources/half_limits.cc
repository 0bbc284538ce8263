// What std::numeric_limits says of the 16-bit floats that DALI's and ITEX's kernels get.
#include <algorithm>
#include <initializer_list>
#include <limits>

#include "openatc/half_types.h"

namespace {

template <typename T>
void Write(float* out) {
  using Limits = std::numeric_limits<T>;
  const std::initializer_list<float> values = {
      Limits::lowest(),     Limits::max(),      Limits::min(),      Limits::denorm_min(),
      Limits::epsilon(),    Limits::digits,     Limits::digits10,   Limits::min_exponent,
      Limits::max_exponent, Limits::infinity(), Limits::quiet_NaN()};
  std::copy(values.begin(), values.end(), out);
}

}  // namespace

extern "C" void WriteHalfLimits(float* out) { Write<openatc::Half>(out); }
extern "C" void WriteBrainFloatLimits(float* out) { Write<openatc::BrainFloat>(out); }
