// Activations, and arithmetic between blobs.
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "parser/caffe/layer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc::caffe {
namespace {

Status Apply(Layer& c, std::string_view op, Attributes attrs = {}) {
  return c.Return(c.Op(op, {c.input(0)}, std::move(attrs)));
}

Value* Times(Layer& c, Value* x, double factor) {
  return factor == 1 ? x : c.Op("Mul", {x, c.Float(factor)});
}

Value* ScaledAndShifted(Layer& c, const Message& param) {
  Value* x = Times(c, c.input(0), param.Float("scale", 1));
  const double shift = param.Float("shift", 0);
  return shift == 0 ? x : c.Op("Add", {x, c.Float(shift)});
}

// A base of -1 stands for e.
double LogOfBase(const Message& param) {
  const double base = param.Float("base", -1);
  if (base > 0 || base == -1) return base == -1 ? 1 : std::log(base);
  (void)param.Fail("base", Invalid("base is {}", base).Fix("give a positive one, or -1 for e"));
  return 1;
}

Status AbsVal(Layer& c) { return Apply(c, "Abs"); }
Status Bnll(Layer& c) { return Apply(c, "Softplus"); }
Status Mish(Layer& c) { return Apply(c, "Mish"); }

Status Sigmoid(Layer& c) {
  c.Param("sigmoid_param", "engine");
  return Apply(c, "Sigmoid");
}

Status Tanh(Layer& c) {
  c.Param("tanh_param", "engine");
  return Apply(c, "Tanh");
}

Status Relu(Layer& c) {
  const double slope = c.Param("relu_param", "negative_slope engine").Float("negative_slope", 0);
  return slope == 0 ? Apply(c, "Relu") : Apply(c, "LeakyRelu", {{"alpha", slope}});
}

Status Relu6(Layer& c) { return c.Return(c.Op("Clip", {c.input(0), c.Float(0), c.Float(6)})); }

Status Elu(Layer& c) {
  return Apply(c, "Elu", {{"alpha", c.Param("elu_param", "alpha").Float("alpha", 1)}});
}

Status Swish(Layer& c) {
  return Apply(c, "Swish", {{"alpha", c.Param("swish_param", "beta").Float("beta", 1)}});
}

Status Clip(Layer& c) {
  const Message param = c.Param("clip_param", "min max");
  return c.Return(
      c.Op("Clip", {c.input(0), c.Float(param.Float("min")), c.Float(param.Float("max"))}));
}

Status Threshold(Layer& c) {
  const double threshold = c.Param("threshold_param", "threshold").Float("threshold", 0);
  return c.Return(c.Cast(c.Op("Greater", {c.input(0), c.Float(threshold)}), DType::kF32));
}

Status Power(Layer& c) {
  const Message param = c.Param("power_param", "power scale shift");
  Value* x = ScaledAndShifted(c, param);
  const double power = param.Float("power", 1);
  return c.Return(power == 1 ? x : c.Op("Pow", {x, c.Float(power)}));
}

Status Exp(Layer& c) {
  const Message param = c.Param("exp_param", "base scale shift");
  return c.Return(c.Op("Exp", {Times(c, ScaledAndShifted(c, param), LogOfBase(param))}));
}

Status Log(Layer& c) {
  const Message param = c.Param("log_param", "base scale shift");
  return c.Return(Times(c, c.Op("Log", {ScaledAndShifted(c, param)}), 1 / LogOfBase(param)));
}

// Faster R-CNN's fork can scale at test time instead of in training.
Status Dropout(Layer& c) {
  const Message param = c.Param("dropout_param", "dropout_ratio scale_train engine random_seed");
  if (c.is_training()) {
    return c.text().Fail("phase",
                         Unsupported("in the TRAIN phase it is random").Fix("remove phase"));
  }
  const double kept = 1 - param.Float("dropout_ratio", 0.5);
  return c.Return(Times(c, c.input(0), param.Bool("scale_train", true) ? 1 : kept));
}

// `operand` has the bottom's dims from `axis` on, and is made to broadcast along the rest.
Value* Aligned(Layer& c, Value* operand, int axis) {
  const int rank = operand->shape().rank();
  Dims trailing;
  for (int i = rank; rank > 0 && axis + i < c.input(0)->shape().rank(); ++i) trailing.push_back(i);
  if (trailing.empty()) return operand;
  if (const Tensor* tensor = operand->constant()) {
    Dims dims(tensor->dims().begin(), tensor->dims().end());
    dims.append(trailing.size(), 1);
    return c.Constant(tensor->Reshaped(dims));
  }
  return c.Op("Unsqueeze", {operand, c.Ints(trailing)});
}

Status PRelu(Layer& c) {
  const Message param = c.Param("prelu_param", "channel_shared filler");
  const Shape slopes =
      param.Bool("channel_shared", false) ? Shape() : Shape{c.input(0)->shape()[1]};
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(slopes));
  return c.Return(c.Op("PRelu", {c.input(0), Aligned(c, c.Constant(blobs[0]), 1)}));
}

struct AxisOperands {
  int axis = 0;
  std::vector<Value*> values;
};

// The operands of Scale and Bias: a second bottom if there is one, and then learned blobs.
Result<AxisOperands> ReadOperands(Layer& c, const Message& param, int count) {
  if (c.num_inputs() != 2) RETURN_IF_ERROR(c.CheckCounts(1, 1));
  const Shape x = c.input(0)->shape();
  Value* second = c.optional_input(1);
  int64_t rank = second != nullptr ? second->shape().rank() : param.Int("num_axes", 1);
  AxisOperands operands{.axis = rank == 0 ? 0 : c.Axis(param, "axis", 1)};
  if (rank == -1) rank = x.rank() - operands.axis;
  if (rank < 0 || operands.axis + rank > x.rank()) {
    return Invalid("the bottom {} has no {} axes from axis {} on", x, rank, operands.axis);
  }
  const Shape shape = x.Slice(operands.axis, operands.axis + static_cast<int>(rank));
  if (second != nullptr) {
    if (ProvablyDiffer(second->shape(), shape)) {
      return Invalid("the second bottom is {}, but the first has {} from axis {} on",
                     second->shape(), shape, operands.axis);
    }
    operands.values.push_back(second);
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs,
                   c.Blobs(std::vector<Shape>(count - operands.values.size(), shape)));
  for (const Tensor& blob : blobs) operands.values.push_back(c.Constant(blob));
  return operands;
}

bool IsFilledWith(const Value* constant, float value) {
  return llvm::all_of(constant->constant()->values<float>(), [&](float x) { return x == value; });
}

// Caffe's BatchNorm and the Scale after it are one operator in other frameworks, and so here.
Value* JoinWithBatchNorm(Layer& c, const AxisOperands& operands) {
  const Node* norm = c.input(0)->ProducerIf("BatchNormalization");
  Value* scale = operands.values[0];
  if (norm == nullptr || norm->origin != "BatchNorm" || operands.axis != 1 ||
      scale->constant() == nullptr || scale->shape().rank() != 1 ||
      !IsFilledWith(norm->input(1), 1) || !IsFilledWith(norm->input(2), 0)) {
    return nullptr;
  }
  Value* bias = operands.values.size() > 1 ? operands.values[1] : norm->input(2);
  Value* y =
      c.Op(norm->op(), {norm->input(0), scale, bias, norm->input(3), norm->input(4)}, norm->attrs);
  if (y->producer() != nullptr) y->producer()->fused_from.push_back(norm->name);
  return y;
}

Status Scale(Layer& c) {
  const Message param = c.Param("scale_param", "axis num_axes bias_term filler bias_filler");
  const bool has_bias = param.Bool("bias_term", false);
  ASSIGN_OR_RETURN(const AxisOperands operands, ReadOperands(c, param, has_bias ? 2 : 1));
  if (Value* joined = JoinWithBatchNorm(c, operands)) return c.Return(joined);
  Value* y = c.Op("Mul", {c.input(0), Aligned(c, operands.values[0], operands.axis)});
  return c.Return(has_bias ? c.Op("Add", {y, Aligned(c, operands.values[1], operands.axis)}) : y);
}

Status Bias(Layer& c) {
  const Message param = c.Param("bias_param", "axis num_axes filler");
  ASSIGN_OR_RETURN(const AxisOperands operands, ReadOperands(c, param, 1));
  return c.Return(c.Op("Add", {c.input(0), Aligned(c, operands.values[0], operands.axis)}));
}

// SENet's a * x + y, where a has a value for each channel of each image.
Status Axpy(Layer& c) {
  const Shape& a = c.input(0)->shape();
  const Shape& x = c.input(1)->shape();
  Shape gates = x.Slice(0, 2);
  while (gates.rank() < a.rank()) gates.push_back(1);
  if (a.rank() > x.rank() || ProvablyDiffer(a, gates) || ProvablyDiffer(x, c.input(2)->shape())) {
    return Invalid("the bottoms are {}, {} and {}", a, x, c.input(2)->shape())
        .Fix("give a factor for each channel first, and then two blobs of one shape");
  }
  Value* factors = c.input(0);
  for (int rank = a.rank(); rank < x.rank(); ++rank) factors = Unsqueezed(c, factors, {-1});
  return c.Return(c.Op("Add", {c.Op("Mul", {c.input(1), factors}), c.input(2)}));
}

Status Eltwise(Layer& c) {
  constexpr std::string_view kOperators[] = {"Mul", "Add", "Max"};
  const Message param = c.Param("eltwise_param", "operation coeff stable_prod_grad");
  const std::string_view op = kOperators[param.Enum("operation", {"PROD", "SUM", "MAX"}, 1)];
  std::vector<float> factors = param.Floats("coeff");
  if (!factors.empty() && (op == "Mul" || factors.size() != c.num_inputs())) {
    return param.Fail("coeff", Invalid("{} coeff do not suit this operation on {} bottoms",
                                       factors.size(), c.num_inputs())
                                   .Fix("give a SUM one for each bottom, or none"));
  }
  if (factors.empty() || op == "Max") factors.assign(c.num_inputs(), 1);
  Value* y = Times(c, c.input(0), factors[0]);
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (ProvablyDiffer(c.input(0)->shape(), c.input(i)->shape())) {
      return Invalid("the bottoms {} and {} differ in shape", c.input(0)->shape(),
                     c.input(i)->shape());
    }
    y = factors[i] == -1 ? c.Op("Sub", {y, c.input(i)})
                         : c.Op(op, {y, Times(c, c.input(i), factors[i])});
  }
  return c.Return(y);
}

const LayerImporters kRows({
    {"AbsVal", Row<AbsVal>},   {"Axpy", Row<Axpy, 3>},
    {"BNLL", Row<Bnll>},       {"Bias", Row<Bias, kAny>},
    {"Clip", Row<Clip>},       {"Dropout", Row<Dropout>},
    {"ELU", Row<Elu>},         {"Eltwise", Row<Eltwise, kAny>},
    {"Exp", Row<Exp>},         {"Log", Row<Log>},
    {"Mish", Row<Mish>},       {"PReLU", Row<PRelu>},
    {"Power", Row<Power>},     {"ReLU", Row<Relu>},
    {"ReLU6", Row<Relu6>},     {"Scale", Row<Scale, kAny>},
    {"Sigmoid", Row<Sigmoid>}, {"Swish", Row<Swish>},
    {"TanH", Row<Tanh>},       {"Threshold", Row<Threshold>},
});

}  // namespace
}  // namespace openatc::caffe
