#include "opp/elementwise/fused.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace openatc {
namespace {

Status Malformed(std::string_view what) {
  return Invalid("the fused steps have {}", what).Fix("compile the model again");
}

class FusedKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    if (steps_.empty()) RETURN_IF_ERROR(ChooseSteps(c));
    SmallVector<BroadcastLoop::Operand, kMaxBroadcastOperands> operands;
    for (int i = 0; i < c.num_inputs(); ++i) operands.push_back({c.dims(i), sizeof(float)});
    loop_ =
        BroadcastLoop(c.output_dims(0), operands, BroadcastLoop::Repeats::kFlagged, span_floats_);
    return OkStatus();
  }

  bool Unprepare() override { return true; }

  Status Run(RunContext& c) override {
    SmallVector<const void*, kMaxBroadcastOperands> data;
    for (int i = 0; i < c.num_inputs(); ++i) data.push_back(c.input<float>(i));
    float* y = c.output<float>(0);
    loop_.Run(data, c.pool(), cost_, [&](const BroadcastSpan& span) { RunSpan(span, y); });
    return OkStatus();
  }

 private:
  // The first buffers take repeated operands that a step needs spread out.
  static constexpr int kSpreadBuffers = 2;
  // On the stack, and in L1. A chain that needs more than four buffers gets shorter spans.
  static constexpr int64_t kBufferFloats = 4 * kSpanBytes / sizeof(float);

  struct Step {
    SpanCode code;
    Coefficients coefficients;
    SmallVector<int64_t, 2> operands;
    int buffer = 0;  // for the result
  };

  Status ChooseSteps(const PrepareContext& c) {
    ASSIGN_OR_RETURN(const auto steps, ReadFusedSteps(c.attrs(), c.num_inputs()));
    for (const FusedStep& step : steps) {
      const Formula formula = *FindFloatFormula(step.op, static_cast<int>(step.operands.size()));
      steps_.push_back(
          {formula.select(DType::kF32, step.coefficients), step.coefficients, step.operands});
      cost_ += steps_.back().code.cost;
    }
    AssignBuffers();
    return OkStatus();
  }

  // A result takes the first buffer whose contents no later step reads.
  void AssignBuffers() {
    int count = kSpreadBuffers;
    for (size_t i = 0; i + 1 < steps_.size(); ++i) {
      uint32_t needed = (1U << kSpreadBuffers) - 1;
      for (size_t later = i + 1; later < steps_.size(); ++later) {
        for (const int64_t operand : steps_[later].operands) {
          if (operand < 0 && -1 - operand < i) needed |= 1U << steps_[-1 - operand].buffer;
        }
      }
      steps_[i].buffer = std::countr_one(needed);
      count = std::max(count, steps_[i].buffer + 1);
    }
    span_floats_ = kBufferFloats / count / 32 * 32;
  }

  // Only the last step writes to the output, which may be one of the inputs.
  void RunSpan(const BroadcastSpan& inputs, float* y) const {
    alignas(64) float buffers[kBufferFloats];
    const auto buffer = [&](size_t index) { return buffers + (index * span_floats_); };
    BroadcastSpan span = {.size = inputs.size};
    for (const Step& step : steps_) {
      bool may_repeat = step.code.takes_repeats;
      for (size_t i = 0; i < step.operands.size(); ++i) {
        const int64_t operand = step.operands[i];
        span.data[i] = operand < 0 ? buffer(steps_[-1 - operand].buffer) : inputs.data[operand];
        span.repeats[i] = operand >= 0 && inputs.repeats[operand];
        if (!span.repeats[i] || std::exchange(may_repeat, false)) continue;
        std::fill_n(buffer(i), span.size, *span.operand<float>(static_cast<int>(i)));
        span.data[i] = buffer(i);
        span.repeats[i] = false;
      }
      float* result = &step == &steps_.back() ? y + inputs.offset : buffer(step.buffer);
      step.code.run(span, result, step.coefficients);
    }
  }

  std::vector<Step> steps_;
  int64_t cost_ = 0;
  int64_t span_floats_ = 0;
  BroadcastLoop loop_;
};

REG_OP(FusedElementwise)
    .Doc("Several elementwise operators in one sweep over memory.")
    .DYNAMIC_INPUT(x, "f32")
    .OUTPUT(y, "f32")
    .REQUIRED_ATTR(ops, ListString)
    .REQUIRED_ATTR(operands, ListInt)
    .REQUIRED_ATTR(coefficients, ListFloat)
    .Infer(BroadcastShape)
    .Elementwise()
    .InPlace({0, 1, 2, 3, 4, 5, 6, 7})
    .Kernel<FusedKernel>();

}  // namespace

Attributes WriteFusedSteps(ArrayRef<FusedStep> steps) {
  std::vector<std::string> ops;
  Dims operands;
  std::vector<float> coefficients;
  for (const FusedStep& step : steps) {
    ops.push_back(step.op);
    operands.append(step.operands);
    coefficients.insert(coefficients.end(), {step.coefficients.alpha, step.coefficients.beta});
  }
  return {{"ops", ops}, {"operands", operands}, {"coefficients", coefficients}};
}

Result<std::vector<FusedStep>> ReadFusedSteps(const Attributes& attrs, int num_inputs) {
  const ArrayRef<std::string> ops = attrs.Strings("ops");
  const ArrayRef<float> coefficients = attrs.Floats("coefficients");
  DimsRef operands = attrs.Ints("operands");
  if (num_inputs > kMaxBroadcastOperands) return Malformed("too many inputs");
  if (ops.empty() || ops.size() > kMaxFusedSteps) return Malformed("too few or too many operators");
  if (coefficients.size() != 2 * ops.size()) return Malformed("a wrong number of coefficients");

  std::vector<FusedStep> steps;
  for (const std::string& op : ops) {
    const int arity = FindFloatFormula(op, 1) ? 1 : 2;
    if (!FindFloatFormula(op, arity)) return Malformed(fmt::format("the operator \"{}\"", op));
    if (operands.size() < arity) return Malformed("too few operands");
    const auto index = static_cast<int64_t>(steps.size());
    FusedStep& step = steps.emplace_back();
    step = {op, {}, {coefficients[2 * index], coefficients[2 * index + 1]}};
    for (const int64_t operand : operands.take_front(arity)) {
      if (operand < -index || operand >= num_inputs) return Malformed("an operand out of range");
      step.operands.push_back(operand);
    }
    operands = operands.drop_front(arity);
  }
  if (!operands.empty()) return Malformed("too many operands");
  return steps;
}

}  // namespace openatc
