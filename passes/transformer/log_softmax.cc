// Recognises LogSoftmax as ONNX defines it up to opset 28. The kernel is faster, and keeps the
// logarithm of a probability near 1, which the formula rounds to 0.
#include "passes/rewriter.h"

namespace openatc {
namespace {

// The value that went through half floats to give this one, or else this one.
const Value* Unrounded(const Value* value, const Rewriter& rw) {
  const Node* widen = value->ProducerIf("Cast");
  if (widen == nullptr || rw.options().strict_math) return value;
  const Node* narrow = widen->input(0)->ProducerIf("Cast");
  const bool is_round_trip = narrow != nullptr && kHalfTypes.Has(widen->input(0)->dtype()) &&
                             narrow->input(0)->dtype() == value->dtype();
  return is_round_trip ? narrow->input(0) : value;
}

// The axis, if `reduce` is along just one and keeps it.
std::optional<int> KeptAxisOf(const Node& reduce) {
  const Tensor* axes = reduce.input(1) != nullptr ? reduce.input(1)->constant() : nullptr;
  const Shape& shape = reduce.input(0)->shape();
  if (axes == nullptr || axes->size() != 1 || !shape.has_rank() || !reduce.attrs.Bool("keepdims")) {
    return std::nullopt;
  }
  const Result<int> axis = NormalizeAxis(axes->IntAt(0), shape.rank());
  return axis.ok() ? std::optional(*axis) : std::nullopt;
}

// d - log(sum(exp(d))), where d = x - max(x).
Match Recognize(Node& root, Rewriter& rw) {
  const auto producer = [&](const Node* user, int input, std::string_view op) {
    return user != nullptr ? Unrounded(user->input(input), rw)->ProducerIf(op) : nullptr;
  };
  const Node* sum = producer(producer(&root, 1, "Log"), 0, "ReduceSum");
  const Node* shift = producer(producer(sum, 0, "Exp"), 0, "Sub");
  if (shift == nullptr || shift != producer(&root, 0, "Sub")) {
    return rw.Skip("it does not subtract the logarithm of its own exponentials' sum");
  }
  const Node* largest = producer(shift, 1, "ReduceMax");
  if (largest == nullptr || largest->input(0) != shift->input(0)) {
    return rw.Skip("the input is not shifted by its maximum");
  }
  const std::optional<int> axis = KeptAxisOf(*sum);
  if (!axis || axis != KeptAxisOf(*largest))
    return rw.Skip("the reductions are not along one axis");
  return rw.Replace(root, rw.Op("LogSoftmax", {shift->input(0)}, {{"axis", *axis}}));
}

const PassRegistration kPass("recognize-log-softmax", Patterns({{"Sub", Recognize}}));

}  // namespace
}  // namespace openatc
