// Linear models and support vector machines, as matrix products.
#include "parser/onnx/ops/ml.h"

namespace openatc {
namespace {

// A required list of numbers, as a matrix of `rows` rows.
Result<Value*> TakeMatrix(ImportContext& c, std::string_view attribute, int64_t rows, DType dtype) {
  ASSIGN_OR_RETURN(const Tensor list, TakeRequiredList(c, {attribute}));
  if (rows <= 0 || list.size() % rows != 0) {
    return Invalid("the {} {} do not make {} equal rows", list.size(), attribute, rows)
        .Fix("export the model again");
  }
  return c.Cast(c.Constant(list.Reshaped({rows, list.size() / rows})), dtype);
}

Value* TimesTransposed(ImportContext& c, Value* x, Value* matrix) {
  return c.Op("MatMul", {x, c.Op("Transpose", {matrix})});
}

Value* PlusList(ImportContext& c, Value* x, const Tensor& list) {
  return list.defined() ? c.Op("Add", {x, c.Cast(c.Constant(list), x->dtype())}) : x;
}

Result<Value*> LinearScores(ImportContext& c, int64_t rows, const Tensor& intercepts) {
  const DType dtype = c.input(0)->dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  ASSIGN_OR_RETURN(Value * weights, TakeMatrix(c, "coefficients", rows, dtype));
  return c.Cast(PlusList(c, TimesTransposed(c, FeatureRows(c, dtype), weights), intercepts),
                DType::kF32);
}

Status LinearRegressor(ImportContext& c) {
  ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(c));
  ASSIGN_OR_RETURN(Value * scores,
                   LinearScores(c, c.TakeInt("targets", 1), TakeList(c, {"intercepts"})));
  return c.Return(Transform(c, scores, transform));
}

Status LinearClassifier(ImportContext& c) {
  ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(c));
  ASSIGN_OR_RETURN(const Tensor labels,
                   TakeRequiredList(c, {"classlabels_strings", "classlabels_ints"}));
  c.attrs.Erase("multi_class");  // post_transform says all that it does
  const Tensor intercepts = TakeList(c, {"intercepts"});
  const int64_t rows = intercepts.defined() ? intercepts.size() : labels.size();
  ASSIGN_OR_RETURN(Value * scores, LinearScores(c, rows, intercepts));
  if (rows == 1 && labels.size() == 2) scores = WithOpposite(c, scores, 0);
  return c.Return({BestLabel(c, scores, labels), Transform(c, scores, transform)});
}

// The kernel of each input row with each of `vectors`, in doubles: the distance of the radial
// kernel is a difference of large terms.
Result<Value*> KernelMatrix(ImportContext& c, Value* vectors) {
  ASSIGN_OR_RETURN(const int kind,
                   TakeChoice(c, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  const std::optional<Attribute> given = c.Take("kernel_params", AttrKind::kListFloat);
  const auto parameter = [&](size_t index) {
    return c.Scalar(DType::kF64,
                    given && index < given->Floats().size() ? given->Floats()[index] : 0);
  };
  Value* x = FeatureRows(c, DType::kF64);
  Value* dots = TimesTransposed(c, x, vectors);
  if (kind == 0) return dots;
  if (kind == 2) {
    Value* squares =
        c.Op("Add", {SumOfSquares(c, x), c.Op("Transpose", {SumOfSquares(c, vectors)})});
    return c.Op("Exp",
                {c.Op("Mul", {c.Op("Sub", {c.Op("Add", {dots, dots}), squares}), parameter(0)})});
  }
  Value* affine = c.Op("Add", {c.Op("Mul", {dots, parameter(0)}), parameter(1)});
  return kind == 1 ? c.Op("Pow", {affine, parameter(2)}) : c.Op("Tanh", {affine});
}

// A machine without support vectors is a linear model.
Result<Value*> LinearSvmScores(ImportContext& c, int64_t rows) {
  for (const char* unused :
       {"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"}) {
    c.attrs.Erase(unused);
  }
  return LinearScores(c, rows, TakeList(c, {"rho"}));
}

Result<Value*> SvmScores(ImportContext& c, int64_t count, Value* weights) {
  ASSIGN_OR_RETURN(Value * vectors, TakeMatrix(c, "support_vectors", count, DType::kF64));
  ASSIGN_OR_RETURN(Value * kernels, KernelMatrix(c, vectors));
  return c.Cast(PlusList(c, TimesTransposed(c, kernels, weights), TakeList(c, {"rho"})),
                DType::kF32);
}

Value* IsPositive(ImportContext& c, Value* scores) {
  return c.Op("Greater", {scores, c.Scalar(DType::kF32, 0)});
}

Status SvmRegressor(ImportContext& c) {
  ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(c));
  const int64_t count = c.TakeInt("n_supports", 0);
  Value* scores = nullptr;
  if (count == 0) {
    ASSIGN_OR_RETURN(scores, LinearSvmScores(c, 1));
  } else {
    ASSIGN_OR_RETURN(Value * weights, TakeMatrix(c, "coefficients", 1, DType::kF64));
    ASSIGN_OR_RETURN(scores, SvmScores(c, count, weights));
  }
  if (c.TakeInt("one_class", 0) != 0) {
    scores =
        c.Op("Where", {IsPositive(c, scores), c.Scalar(DType::kF32, 1), c.Scalar(DType::kF32, -1)});
  }
  return c.Return(Transform(c, scores, transform));
}

// One machine for each pair of classes i < j, which votes for i where its score is positive.
struct PairwiseMachines {
  Tensor weights;  // [pairs, support vectors]
  Tensor firsts;   // [pairs, classes], with a 1 for class i
  Tensor seconds;  // the same for class j
};

// In `coefficients`, a class's vectors have one row for each other class.
Result<PairwiseMachines> PairUp(const Tensor& coefficients, DimsRef vectors_per_class) {
  const auto classes = static_cast<int64_t>(vectors_per_class.size());
  Dims starts = {0};
  for (const int64_t count : vectors_per_class) {
    starts.push_back(starts.back() + std::clamp<int64_t>(count, 0, coefficients.size()));
  }
  const int64_t total = starts.back();
  if (!kRealTypes.Has(coefficients.dtype()) || coefficients.size() != (classes - 1) * total) {
    return Invalid("the coefficients do not fit vectors_per_class").Fix("export the model again");
  }
  const int64_t pairs = classes * (classes - 1) / 2;
  PairwiseMachines machines;
  ASSIGN_OR_RETURN(machines.weights, Tensor::Zeros(DType::kF64, {pairs, total}));
  ASSIGN_OR_RETURN(machines.firsts, Tensor::Zeros(DType::kF32, {pairs, classes}));
  ASSIGN_OR_RETURN(machines.seconds, Tensor::Zeros(DType::kF32, {pairs, classes}));
  int64_t pair = 0;
  const auto copy_weights = [&](int64_t owner, int64_t row) {
    for (int64_t v = starts[owner]; v < starts[owner + 1]; ++v) {
      machines.weights.data<double>()[pair * total + v] = coefficients.DoubleAt(row * total + v);
    }
  };
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      copy_weights(i, j - 1);
      copy_weights(j, i);
      machines.firsts.data<float>()[pair * classes + i] = 1;
      machines.seconds.data<float>()[pair * classes + j] = 1;
    }
  }
  return machines;
}

Status SvmClassifier(ImportContext& c) {
  ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(c));
  ASSIGN_OR_RETURN(const Tensor labels,
                   TakeRequiredList(c, {"classlabels_strings", "classlabels_ints"}));
  const Dims vectors_per_class = c.TakeInts("vectors_per_class").value_or(Dims());
  if (llvm::all_of(vectors_per_class, [](int64_t count) { return count == 0; })) {
    ASSIGN_OR_RETURN(Value * scores, LinearSvmScores(c, labels.size()));
    return c.Return({BestLabel(c, scores, labels), Transform(c, scores, transform)});
  }
  ASSIGN_OR_RETURN(const Tensor coefficients, TakeRequiredList(c, {"coefficients"}));
  ASSIGN_OR_RETURN(const PairwiseMachines machines, PairUp(coefficients, vectors_per_class));
  ASSIGN_OR_RETURN(Value * scores,
                   SvmScores(c, machines.weights.dim(1), c.Constant(machines.weights)));
  Value* wins = IsPositive(c, scores);
  const auto votes = [&](Value* outcome, const Tensor& classes) {
    return c.Op("MatMul", {c.Cast(outcome, DType::kF32), c.Constant(classes)});
  };
  Value* tally =
      c.Op("Add", {votes(wins, machines.firsts), votes(c.Op("Not", {wins}), machines.seconds)});

  const Tensor slopes = TakeList(c, {"prob_a"});
  const Tensor offsets = TakeList(c, {"prob_b"});
  if (slopes.defined()) {
    Value* logits = c.Op("Neg", {PlusList(c, c.Op("Mul", {scores, c.Constant(slopes)}), offsets)});
    scores =
        c.Op("CouplePairs", {c.Op("Sigmoid", {logits})}, {{"classes", vectors_per_class.size()}});
  } else if (vectors_per_class.size() == 2) {
    scores = WithOpposite(c, scores, 0);
  }
  return c.Return({BestLabel(c, tally, labels), Transform(c, scores, transform)});
}

const OnnxImporters kRows(
    {
        {"LinearClassifier", 1, LinearClassifier,
         "(X:T1 -> Y:T2 Z:f32) classlabels_ints:ListInt classlabels_strings:ListString "
         "coefficients:ListFloat! intercepts:ListFloat multi_class=0 post_transform='NONE'",
         "The best class, and all scores, of a linear model."},
        {"LinearRegressor", 1, LinearRegressor,
         "(X:T -> Y:f32) coefficients:ListFloat intercepts:ListFloat post_transform='NONE' "
         "targets=1",
         "The predictions of a linear model."},
        {"SVMClassifier", 1, SvmClassifier,
         "(X:T1 -> Y:T2 Z:f32) classlabels_ints:ListInt classlabels_strings:ListString "
         "coefficients:ListFloat kernel_params:ListFloat kernel_type='LINEAR' "
         "post_transform='NONE' prob_a:ListFloat prob_b:ListFloat rho:ListFloat "
         "support_vectors:ListFloat vectors_per_class:ListInt",
         "The best class, and all scores, of a support vector machine."},
        {"SVMRegressor", 1, SvmRegressor,
         "(X:T -> Y:f32) coefficients:ListFloat kernel_params:ListFloat kernel_type='LINEAR' "
         "n_supports=0 one_class=0 post_transform='NONE' rho:ListFloat support_vectors:ListFloat",
         "The predictions of a support vector machine."},
    },
    kMlDomain);

}  // namespace
}  // namespace openatc
