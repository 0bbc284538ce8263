// Removes elementwise operators that change nothing.
#include <algorithm>
#include <cmath>

#include "passes/rewriter.h"

namespace openatc {
namespace {

// Whether broadcasting `constant` against `x` leaves the shape of `x` as it is.
bool KeepsShape(const Tensor& constant, const Value& x) {
  if (constant.rank() > std::max(x.shape().rank(), 0)) return false;
  for (int back = 1; back <= constant.rank(); ++back) {
    if (constant.dim(-back) != 1 && x.shape()[-back] != constant.dim(-back)) return false;
  }
  return true;
}

bool IsFilledWith(const Tensor& constant, double number, bool checks_sign) {
  for (int64_t i = 0; i < constant.size(); ++i) {
    const double element = constant.DoubleAt(i);
    if (element != number) return false;
    if (checks_sign && std::signbit(element) != std::signbit(number)) return false;
  }
  return true;
}

// `neutral` is on the right, or on either side if the operator commutes.
Match DropNeutral(Node& node, Rewriter& rw, double neutral, bool commutes) {
  // -0 + 0 is +0, which a later division would show.
  const bool checks_sign = kFloatTypes.Has(node.output()->dtype());
  for (int side = commutes ? 0 : 1; side < 2; ++side) {
    const Tensor* constant = node.input(side)->constant();
    if (constant == nullptr || !IsFilledWith(*constant, neutral, checks_sign)) continue;
    Value* x = node.input(1 - side);
    if (!KeepsShape(*constant, *x)) return rw.Skip("the constant may change the shape");
    return rw.Replace(node, x);
  }
  return rw.Skip("no operand is neutral");
}

// Whether the list `sizes` is certain to be the shape of `x`.
bool IsShapeOf(const Value& sizes, const Value& x) {
  if (sizes.constant() != nullptr) return Shape(sizes.constant()->ToInts()) == x.shape();
  if (sizes.type.elements && Shape(*sizes.type.elements) == x.shape()) return true;
  const Node* shape = sizes.ProducerIf("Shape");
  return shape != nullptr && shape->input(0) == &x && sizes.shape()[0] == x.shape().rank();
}

// x / Expand(y, Shape(x)) -> x / y, and x + zeros_like(x) -> x + 0.
Match BroadcastInPlace(Node& node, Rewriter& rw) {
  for (const int side : {0, 1}) {
    const Node* filler = node.input(side)->producer();
    const Value& x = *node.input(1 - side);
    if (filler == nullptr || !(filler->Is("Expand") || filler->Is("ConstantOfShape")) ||
        !IsShapeOf(*filler->inputs().back(), x)) {
      continue;
    }
    std::vector<Value*> inputs = node.inputs().vec();
    inputs[side] =
        filler->Is("Expand")
            ? filler->input(0)
            : rw.Op("Reshape", {rw.Constant(filler->attrs.Get("value").AsTensor()), rw.Ints({})});
    return rw.Replace(node, rw.Op(node.op(), inputs, node.attrs));
  }
  return rw.Skip("no operand is filled out to the other's shape");
}

// Whether every value of `from` is also one of `to`.
bool IsLossless(DType from, DType to) {
  constexpr TypeSet kSmall{DType::kI8, DType::kU8, kTinyIntegerTypes};
  constexpr TypeSet kMedium{kSmall, DType::kI16, DType::kU16};
  if (from == DType::kBool) return kNumberTypes.Has(to);
  if (to == DType::kF64) return TypeSet{kMedium, kFloatTypes, DType::kI32, DType::kU32}.Has(from);
  if (to == DType::kF32) return TypeSet{kMedium, kHalfTypes}.Has(from);
  if (kHalfTypes.Has(to)) return kSmall.Has(from);
  if (!kIntegerTypes.Has(from) || !kIntegerTypes.Has(to)) return false;
  return SizeOf(from) < SizeOf(to) && (kUnsignedTypes.Has(from) || kSignedTypes.Has(to));
}

Match SimplifyCast(Node& cast, Rewriter& rw) {
  const DType to = cast.output()->dtype();
  if (cast.input(0)->dtype() == to) return rw.Replace(cast, cast.input(0));
  const Node* first = cast.input(0)->ProducerIf("Cast");
  if (first == nullptr) return rw.Skip("the input is not a Cast");
  Value* x = first->input(0);
  const DType middle = cast.input(0)->dtype();
  if (!IsLossless(x->dtype(), middle)) return rw.Skip("the first Cast may change values");
  if (x->dtype() == to) return rw.Replace(cast, x);
  // A number's text depends on its type, and integers wrap where floats are out of range.
  const bool changes_kind = kFloatTypes.Has(x->dtype()) != kFloatTypes.Has(middle);
  if (to == DType::kString || (changes_kind && !kFloatTypes.Has(to))) {
    return rw.Skip("the result depends on the middle type");
  }
  return rw.Replace(cast, rw.Op("Cast", {x}, cast.attrs));
}

Match DropRepeat(Node& node, Rewriter& rw) {
  const Node* inner = node.input(0)->ProducerIf(node.op());
  if (inner == nullptr) return rw.Skip("the input is not the same operator");
  return rw.Replace(node, inner->input(0));
}

const PassRegistration kPass(
    "simplify-elementwise",
    Patterns({
        {"Add", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, -0.0, true); }},
        {"Sub", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, 0, false); }},
        {"Mul", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, 1, true); }},
        {"Div", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, 1, false); }},
        {"Pow", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, 1, false); }},
        {"And", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, 1, true); }},
        {"Or", [](Node& node, Rewriter& rw) { return DropNeutral(node, rw, 0, true); }},
        {"Add", BroadcastInPlace},
        {"Sub", BroadcastInPlace},
        {"Mul", BroadcastInPlace},
        {"Div", BroadcastInPlace},
        {"Neg", DropRepeat},
        {"Not", DropRepeat},
        {"Cast", SimplifyCast},
    }));

}  // namespace
}  // namespace openatc
