// Clip: min(max(x, low), high), where a bound that is left out does nothing.
#include <algorithm>

#include "kernels/vector/activation.h"
#include "opp/elementwise/map_elements.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferClip(InferContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (!c.has_input(i) || !ProvablyDiffer(c.shape(i).NumElements(), 1)) continue;
    return Invalid("the {} bound has shape {}, but must be one number", i == 1 ? "lower" : "upper",
                   c.shape(i))
        .Fix("use Max and Min for bounds that differ between elements");
  }
  return SameShape(c);
}

template <typename T>
void ClipRange(const T* x, T* y, int64_t count, T low, T high) {
  if (IsNaN(low) || IsNaN(high)) {
    std::fill_n(y, count, IsNaN(low) ? low : high);
  } else if constexpr (std::is_same_v<T, float>) {
    Activate({Activation::Kind::kClip, low, high}, x, y, count);
  } else {
    MapElements(y, count, [=](int64_t i) { return Smaller(Larger(x[i], low), high); });
  }
}

Status RunClip(RunContext& c) {
  return DispatchNumber(c.input(0).dtype(), [&]<typename T>(T) {
    const T low = c.has_input(1) ? *c.input<T>(1) : kLeast<T>;
    const T high = c.has_input(2) ? *c.input<T>(2) : kGreatest<T>;
    const T* x = c.input<T>(0);
    T* y = c.output<T>(0);
    c.ParallelFor(c.input(0).size(), 1, [&](int64_t begin, int64_t end) {
      ClipRange(x + begin, y + begin, end - begin, low, high);
    });
  });
}

REG_OP(Clip)
    .Doc("Limits each element to [min, max].")
    .INPUT(input, "T")
    .OPTIONAL_INPUT(min, "T")
    .OPTIONAL_INPUT(max, "T")
    .OUTPUT(output, "T")
    .DATATYPE(T, kNumberTypes)
    .Infer(InferClip)
    .ViaFloat()
    .Elementwise()
    .InPlace({0})
    .Continuous()
    .Kernel(RunClip);

}  // namespace
}  // namespace openatc
