#include "opp/elementwise/symbolic.h"

#include <utility>

#include "graph/shapes/dim_range.h"
#include "opp/elementwise/broadcast.h"

namespace openatc {
namespace {

// Dims do not wrap as elements do. The size of an axis is taken to fit 32 bits, so that it can
// become a size again; an expression may not.
Dim AsElementOf(DType dtype, Dim value) {
  if (dtype != DType::kI32) return UnlessItWraps(value);
  if (value.is_constant()) return static_cast<int32_t>(value.value());
  return value.name().empty() ? Dim::Unknown() : value;
}

}  // namespace

Status BroadcastElements(InferContext& c, ElementRule rule) {
  RETURN_IF_ERROR(BroadcastShape(c));
  const Type& output = c.output(0);
  if (!TracksElements(output.dtype, output.shape)) return OkStatus();

  SmallVector<std::vector<Dim>, 3> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    std::optional<std::vector<Dim>> elements = c.elements(i);
    if (!elements || !TracksElements(c.dtype(i), c.shape(i))) return OkStatus();
    inputs.push_back(*std::move(elements));
  }
  const Dims dims = output.shape.ToDims();
  std::vector<Dim> results(Product(dims));
  SmallVector<Dim, 3> x(inputs.size());
  for (int64_t index = 0; index < Product(dims); ++index) {
    for (int i = 0; i < c.num_inputs(); ++i) {
      x[i] = inputs[i][BroadcastSource(index, dims, c.shape(i).ToDims())];
      // A size in 32 bits may have wrapped, so it settles no comparison.
      if (c.dtype(i) == DType::kI32 && output.dtype == DType::kBool && !x[i].is_constant()) {
        x[i] = Dim::Unknown();
      }
    }
    results[index] = AsElementOf(output.dtype, rule(x, c));
  }
  c.SetElements(0, results);
  return OkStatus();
}

Dim Truth(bool provably_true, bool provably_false) {
  if (provably_true) return 1;
  return provably_false ? 0 : Dim::Unknown();
}

Dim TruncatedDiv(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) {
    if (b.value() == -1) return Dim(0) - a;
    return b.value() == 0 ? Dim::Unknown() : a.value() / b.value();
  }
  return ProvablyAtLeast(a, 0) && ProvablyAtLeast(b, 0) ? FloorDiv(a, b) : Dim::Unknown();
}

}  // namespace openatc
