// The training losses, as formulas of other operators.
#include "parser/onnx/importer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

Value* Total(ImportContext& c, Value* x) { return c.Op("ReduceSum", {x}, {{"keepdims", 0}}); }

// Minus the log-probability of each target's class, weighted and reduced as the node says.
Result<Value*> NegativeLikelihood(ImportContext& c, Value* log_probabilities) {
  const std::string reduction = c.TakeString("reduction", "mean");
  const std::optional<Attribute> ignore_index = c.Take("ignore_index", AttrKind::kInt);
  Value* target = c.input(1);
  RETURN_IF_ERROR(c.status());
  const DType type = log_probabilities->dtype();
  if (!kFloatTypes.Has(type) || !kIndexTypes.Has(target->dtype())) {
    return Invalid("the scores are {} and the targets {}", type, target->dtype())
        .Fix("give float scores, and i32 or i64 targets");
  }
  target = c.Cast(target, DType::kI64);

  Value* ignored = ignore_index ? c.Op("Equal", {target, c.Int(ignore_index->Int())}) : nullptr;
  const auto masked = [&](Value* x, DType dtype) {
    return ignored != nullptr ? c.Op("Where", {ignored, c.Scalar(dtype, 0), x}) : x;
  };
  target = masked(target, DType::kI64);
  Value* class_axis = c.Ints({1});
  Value* picked = c.Op("GatherElements",
                       {log_probabilities, c.Op("Unsqueeze", {target, class_axis})}, {{"axis", 1}});
  Value* losses = c.Op("Neg", {c.Op("Squeeze", {picked, class_axis})});
  Value* weights = nullptr;
  if (Value* class_weights = c.optional_input(2)) {
    weights = c.Op("Gather", {Widened(c, class_weights), target});
    losses = c.Op("Mul", {losses, weights});
  }
  losses = masked(losses, type);

  if (reduction == "none") return losses;
  if (reduction == "sum") return Total(c, losses);
  if (reduction != "mean")
    return Invalid("reduction is \"{}\"", reduction).Fix("use none, sum or mean");
  if (weights == nullptr && ignored == nullptr)
    return c.Op("ReduceMean", {losses}, {{"keepdims", 0}});
  weights = masked(weights != nullptr ? weights : c.Scalar(type, 1), type);
  return c.Op("Div", {Total(c, losses), Total(c, weights)});
}

Status NegativeLogLikelihoodLoss(ImportContext& c) {
  ASSIGN_OR_RETURN(Value * loss, NegativeLikelihood(c, Widened(c, c.input(0))));
  return c.Return(c.Cast(loss, c.input(0)->dtype()));
}

Status SoftmaxCrossEntropyLoss(ImportContext& c) {
  const DType type = c.input(0)->dtype();
  Value* log_probabilities = c.Op("LogSoftmax", {Widened(c, c.input(0))}, {{"axis", 1}});
  ASSIGN_OR_RETURN(Value * loss, NegativeLikelihood(c, log_probabilities));
  return c.Return({c.Cast(loss, type), c.Cast(log_probabilities, type)});
}

const OnnxImporters kRows({
    {"NegativeLogLikelihoodLoss", 12, NegativeLogLikelihoodLoss,
     "(input:T target:Tind weight:T? -> loss:T) ignore_index:Int reduction='mean'",
     "Minus the input at each target class, weighted and reduced."},
    {"SoftmaxCrossEntropyLoss", 12, SoftmaxCrossEntropyLoss,
     "(scores:T labels:Tind weights:T? -> output:T log_prob:T?) ignore_index:Int reduction='mean'",
     "NegativeLogLikelihoodLoss of the scores' LogSoftmax."},
});

}  // namespace
}  // namespace openatc
