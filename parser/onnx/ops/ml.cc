#include "parser/onnx/ops/ml.h"

#include <cmath>

#include "base/quote.h"

namespace openatc {
namespace {

Tensor AsVector(const Attribute& value) {
  const auto length = [](const auto& list) { return Dims{static_cast<int64_t>(list.size())}; };
  switch (value.kind()) {
    case AttrKind::kInt:
      return Tensor::OfInts(value.Int());
    case AttrKind::kFloat:
      return Tensor::Of<float>({1}, value.Float());
    case AttrKind::kString:
      return Tensor::OfStrings({1}, value.String());
    case AttrKind::kTensor:
      return value.AsTensor().Reshaped({value.AsTensor().size()});
    case AttrKind::kListInt:
      return Tensor::OfInts(value.Ints());
    case AttrKind::kListFloat:
      return Tensor::Of<float>(length(value.Floats()), value.Floats());
    case AttrKind::kListString:
      return Tensor::OfStrings(length(value.Strings()), value.Strings());
    default:
      return {};
  }
}

}  // namespace

Tensor TakeList(ImportContext& c, std::initializer_list<std::string_view> spellings) {
  Tensor list;
  for (const std::string_view name : spellings) {
    if (const Attribute* value = c.attrs.Find(name); value != nullptr && list.size() == 0) {
      list = AsVector(*value);
    }
    c.attrs.Erase(name);
  }
  return list.size() > 0 ? list : Tensor();
}

Result<Tensor> TakeRequiredList(ImportContext& c,
                                std::initializer_list<std::string_view> spellings) {
  Tensor list = TakeList(c, spellings);
  if (list.defined()) return list;
  std::string names;
  for (const std::string_view name : spellings)
    names += (names.empty() ? "" : " or ") + Quote(name);
  return Invalid("the attribute {} is missing or empty", names).Fix("add it to the node");
}

Result<int> TakeChoice(ImportContext& c, std::string_view attribute,
                       ArrayRef<std::string_view> names) {
  const std::string value = c.TakeString(attribute, names[0]);
  std::string known;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == value) return static_cast<int>(i);
    known += fmt::format("{}{}", i > 0 ? ", " : "", names[i]);
  }
  return Invalid("{} is {}", attribute, Quote(value)).Fix("use one of these: " + known);
}

Value* FeatureRows(ImportContext& c, DType dtype) {
  Value* x = c.Cast(c.input(0), dtype);
  return x->shape().rank() == 2 ? x : c.Op("Flatten", {x}, {{"axis", -1}});
}

Value* SumOfSquares(ImportContext& c, Value* x) {
  return c.Op("ReduceSum", {c.Op("Mul", {x, x}), c.Ints({-1})});
}

Result<PostTransform> TakePostTransform(ImportContext& c) {
  ASSIGN_OR_RETURN(
      const int choice,
      TakeChoice(c, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
  return static_cast<PostTransform>(choice);
}

Value* Transform(ImportContext& c, Value* scores, PostTransform transform) {
  if (transform == PostTransform::kNone) return scores;
  if (transform == PostTransform::kLogistic) return c.Op("Sigmoid", {scores});
  if (transform == PostTransform::kProbit) return c.Op("Probit", {scores});
  if (transform == PostTransform::kSoftmax) return c.Op("Softmax", {scores});
  // A score of zero stays zero, and takes no share from the others.
  const auto number = [&](double value) { return c.Scalar(scores->dtype(), value); };
  Value* is_zero = c.Op("LessOrEqual", {c.Op("Abs", {scores}), number(1e-7)});
  Value* shares = c.Op("Softmax", {c.Op("Where", {is_zero, number(-INFINITY), scores})});
  return c.Op("Where", {is_zero, number(0), shares});
}

Value* WithOpposite(ImportContext& c, Value* scores, double offset) {
  return c.Op("Concat", {c.Op("Sub", {c.Scalar(scores->dtype(), offset), scores}), scores},
              {{"axis", 1}});
}

Value* BestLabel(ImportContext& c, Value* scores, const Tensor& labels) {
  return c.Op("Gather",
              {c.Constant(labels), c.Op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}})});
}

}  // namespace openatc
