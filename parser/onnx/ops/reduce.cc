// Importers of the operators that reduce, accumulate or rank along axes.
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// The axes and options of a node, to apply to any value.
class Reduction {
 public:
  explicit Reduction(ImportContext& c) : c_(c), axes_(c.optional_input(1)) {
    // Older opsets have an attribute where newer ones have an input.
    if (const std::optional<Dims> axes = c.TakeInts("axes")) axes_ = c.Ints(*axes);
  }

  Value* Apply(std::string_view op, Value* x) const { return c_.Op(op, {x, axes_}, c_.attrs); }

  Value* ApplyKeepingDims(std::string_view op, Value* x) const {
    Attributes attrs = c_.attrs;
    attrs.Set("keepdims", 1);
    return c_.Op(op, {x, axes_}, attrs);
  }

 private:
  ImportContext& c_;
  Value* axes_;
};

Status Basic(ImportContext& c) { return c.Return(Reduction(c).Apply(c.key.type, c.input(0))); }

// The sum of 32-bit integers may overflow where their mean does not.
Status Mean(ImportContext& c) {
  const DType type = c.input(0)->dtype();
  const bool is_narrow = type == DType::kI32 || type == DType::kU32;
  Value* x = c.Cast(c.input(0), is_narrow ? DType::kI64 : type);
  return c.Return(c.Cast(Reduction(c).Apply("ReduceMean", x), type));
}

using Expansion = Value* (*)(ImportContext& c, const Reduction& reduction, Value* x);

Value* L1(ImportContext& c, const Reduction& reduction, Value* x) {
  return reduction.Apply("ReduceSum", c.Op("Abs", {x}));
}

Value* SumSquare(ImportContext& c, const Reduction& reduction, Value* x) {
  return reduction.Apply("ReduceSum", c.Op("Mul", {x, x}));
}

Value* L2(ImportContext& /*c*/, const Reduction& reduction, Value* x) {
  return reduction.Apply("ReduceL2", x);
}

Value* LogSum(ImportContext& c, const Reduction& reduction, Value* x) {
  return c.Op("Log", {reduction.Apply("ReduceSum", x)});
}

// Shifts by the largest element, where that is finite, so that Exp does not overflow.
Value* LogSumExp(ImportContext& c, const Reduction& reduction, Value* x) {
  Value* largest = reduction.ApplyKeepingDims("ReduceMax", x);
  if (!c.status().ok()) return largest;
  Value* shift = c.Op("Where", {c.Op("IsInf", {largest}), c.Scalar(x->dtype(), 0), largest});
  Value* shifted = LogSum(c, reduction, c.Op("Exp", {c.Op("Sub", {x, shift})}));
  // Reducing axes of size 1 only gives the shift the result's shape.
  return c.Op("Add", {shifted, reduction.Apply("ReduceMax", shift)});
}

// Half floats round once, at the end. Integers go through double where the steps need real numbers.
template <Expansion kExpand, bool kNeedsReals>
Status Expanded(ImportContext& c) {
  const DType type = c.input(0)->dtype();
  DType wide = kHalfTypes.Has(type) ? DType::kF32 : type;
  if (kNeedsReals && kIntegerTypes.Has(type)) wide = DType::kF64;
  return c.Return(c.Cast(kExpand(c, Reduction(c), c.Cast(c.input(0), wide)), type));
}

Status TopKFromAttribute(ImportContext& c) {
  return c.Emit("TopK", {c.input(0), c.Ints({c.TakeInt("k")})});
}

const OnnxImporters kRows({
    {"ArgMax", 1, Direct},
    {"ArgMin", 1, Direct},
    {"CumProd", 26, Direct},
    {"CumSum", 11, Direct},
    {"LogCumSumExp", 29, Direct},
    {"ReduceL1", 1, Expanded<L1, false>, "ReduceSum()",
     "The sum of magnitudes over the given axes; by default, over all."},
    {"ReduceL2", 1, Expanded<L2, true>},
    {"ReduceLogSum", 1, Expanded<LogSum, true>, "ReduceSum()",
     "The logarithm of the sum over the given axes; by default, over all."},
    {"ReduceLogSumExp", 1, Expanded<LogSumExp, true>, "ReduceSum()",
     "log(sum(exp(x))) over the given axes; by default, over all."},
    {"ReduceMax", 1, Basic},
    {"ReduceMean", 1, Mean},
    {"ReduceMin", 1, Basic},
    {"ReduceProd", 1, Basic},
    {"ReduceSum", 1, Basic},
    {"ReduceSumSquare", 1, Expanded<SumSquare, false>, "ReduceSum()",
     "The sum of squares over the given axes; by default, over all."},
    {"TopK", 1, TopKFromAttribute},
    {"TopK", 10, Direct, "TopK(X:T K:i64 -> Values:T Indices:i64)"},
});

}  // namespace
}  // namespace openatc
