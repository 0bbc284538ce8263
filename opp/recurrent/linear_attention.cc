// LinearAttention: each head keeps a matrix, which every token decays, writes to and reads.
#include "kernels/attention/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/vector/elementwise.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kBeta };
enum Output : uint8_t { kResult, kPresentState, kStates };

// Checks that a gate is there just if the rule uses it, with one of its two widths.
Status CheckGate(const InferContext& c, Input input, std::string_view name, bool is_used, Dim heads,
                 Dim other_width) {
  if (c.has_input(input) != is_used) {
    return Invalid("update_rule \"{}\" {} the input {}", c.attrs().String("update_rule"),
                   is_used ? "needs" : "does not take", name)
        .Fix("choose the rule that matches the inputs");
  }
  if (!is_used) return OkStatus();
  const Shape& query = c.shape(kQuery);
  const Dim width = ProvablyDiffer(c.shape(input)[2], heads) ? other_width : c.shape(input)[2];
  return ExpectShape(c, input, {query[0], query[1], width}, name);
}

Status InferStateType(InferContext& c) {
  c.output(kPresentState).dtype = c.dtype(c.has_input(kPastState) ? kPastState : kQuery);
  c.output(kStates).dtype = c.output(kPresentState).dtype;
  return OkStatus();
}

// A count of key heads of -1 is left to the key's width.
Status CheckSharing(const InferContext& c, int64_t states, Dim depth) {
  const int64_t queries = c.attrs().Int("q_num_heads");
  const int64_t keys = c.attrs().Int("kv_num_heads");
  if (keys == -1) {
    const Dim width = c.shape(kKey)[2];
    const auto divides = [](Dim part, Dim whole) {
      return !part.is_constant() || !whole.is_constant() ||
             (part.value() > 0 && whole.value() % part.value() == 0);
    };
    if (divides(std::min(queries, states), std::max(queries, states)) && divides(depth, width) &&
        divides(width, depth * states)) {
      return OkStatus();
    }
    return Invalid("{} query heads and the key {} cannot share {} states of {} rows", queries,
                   c.shape(kKey), states, depth)
        .Fix(
            "make the key's heads divide kv_num_heads, and that divide q_num_heads or the reverse");
  }
  if (c.attrs().Int("v_num_heads") != 0 && (queries != keys || states % keys != 0)) {
    return Invalid("{} value heads cannot share {} query and {} key heads", states, queries, keys)
        .Fix("make q_num_heads equal to kv_num_heads, and v_num_heads a multiple of them");
  }
  if (queries % keys != 0) {
    return Invalid("{} query heads cannot share {} key heads", queries, keys)
        .Fix("make q_num_heads a multiple of kv_num_heads");
  }
  return ExpectShape(c, kKey, {Dim::Unknown(), Dim::Unknown(), depth * keys}, "key");
}

Status InferLinearAttention(InferContext& c) {
  const int64_t queries = c.attrs().Int("q_num_heads");
  const int64_t values = c.attrs().Int("v_num_heads");
  const int64_t states = values != 0 ? values : c.attrs().Int("kv_num_heads");
  RETURN_IF_ERROR(ExpectRank(c, kQuery, 3, "query"));
  ASSIGN_OR_RETURN(const Dim depth, HeadSize(c, kQuery, queries, "query"));
  ASSIGN_OR_RETURN(const Dim width, HeadSize(c, kValue, states, "value"));
  RETURN_IF_ERROR(CheckSharing(c, states, depth));
  const Dim batch = c.shape(kQuery)[0];
  const Dim length = c.shape(kQuery)[1];
  const Shape state{batch, states, depth, width};
  RETURN_IF_ERROR(ExpectShape(c, kKey, {batch, length, Dim::Unknown()}, "key"));
  RETURN_IF_ERROR(ExpectShape(c, kValue, {batch, length, Dim::Unknown()}, "value"));
  RETURN_IF_ERROR(ExpectShape(c, kPastState, state, "past_state"));
  ASSIGN_OR_RETURN(const int rule, ChoiceIndex(c.attrs(), "update_rule",
                                               {"linear", "gated", "delta", "gated_delta"}));
  RETURN_IF_ERROR(CheckGate(c, kDecay, "decay", rule % 2 == 1, states, depth * states));
  RETURN_IF_ERROR(CheckGate(c, kBeta, "beta", rule >= 2, states, 1));
  RETURN_IF_ERROR(c.SetShape(kResult, {batch, length, width * std::max(queries, states)}));
  RETURN_IF_ERROR(c.SetShape(kStates, {batch, length, states, depth, width}));
  return c.SetShape(kPresentState, state);
}

class LinearAttentionKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims state = c.output_dims(kPresentState);
    heads_ = state[1];
    shared_.tokens = c.dims(kQuery)[1];
    shared_.depth = state[2];
    shared_.width = state[3];
    shared_.queries = std::max<int64_t>(1, c.attrs().Int("q_num_heads") / heads_);
    shared_.scale = c.attrs().Float("scale");
    if (shared_.scale == 0) {
      shared_.scale = 1 / std::sqrt(static_cast<float>(std::max<int64_t>(shared_.depth, 1)));
    }
    shared_.decays_by_row = c.has_input(kDecay) && c.dims(kDecay)[2] != heads_;
    factors_at_ = c.threads() * shared_.depth * kStateColumns;
    const int64_t factors = c.has_input(kDecay) ? Product(c.dims(kDecay)) : 0;
    c.RequestScratch((factors_at_ + factors) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (c.has_input(kDecay)) {
      Unary(UnaryOp::kExp, c.input<float>(kDecay), c.scratch<float>() + factors_at_,
            c.input(kDecay).size());
    }
    const int64_t parts = CeilDiv(shared_.width, kStateColumns).value();
    c.pool().Run(c.input(kQuery).dim(0) * heads_ * parts, [&](int64_t task, int worker) {
      AttendLinearly(TaskOf(c, task / parts, task % parts * kStateColumns),
                     c.scratch<float>() + (worker * shared_.depth * kStateColumns));
    });
    return OkStatus();
  }

 private:
  // `state` counts the heads of all sequences.
  LinearAttentionTask TaskOf(RunContext& c, int64_t state, int64_t column) const {
    LinearAttentionTask t = shared_;
    const int64_t head = state % heads_;
    // In a tensor [batch, token, row], whose rows hold more or fewer heads than there are states.
    const auto place = [&]<typename T>(T* data, int64_t row, int64_t size, int64_t skip = 0) {
      const int64_t first = size != 0 ? head * (row / size) / heads_ : 0;
      return ByToken<T>{data + (state / heads_ * t.tokens * row) + (first * size) + skip, row};
    };
    const auto input = [&](Input index, int64_t size, int64_t skip = 0) {
      return place(c.input<float>(index), c.input(index).dim(2), size, skip);
    };
    t.columns = std::min(kStateColumns, t.width - column);
    t.query = input(kQuery, t.depth);
    t.key = input(kKey, t.depth);
    t.value = input(kValue, t.width, column);
    if (c.has_input(kDecay)) {
      t.decay = place(c.scratch<const float>() + factors_at_, c.input(kDecay).dim(2),
                      t.decays_by_row ? t.depth : 1);
    }
    if (c.has_input(kBeta)) t.rate = input(kBeta, 1);
    t.result = place(c.output<float>(kResult), c.output(kResult).dim(2), t.width, column);

    const int64_t size = t.depth * t.width;
    if (c.has_input(kPastState)) t.past = c.input<float>(kPastState) + (state * size) + column;
    t.present = c.output<float>(kPresentState) + (state * size) + column;
    if (c.has_output(kStates))
      t.states = place(c.output<float>(kStates), heads_ * size, size, column);
    return t;
  }

  LinearAttentionTask shared_;
  int64_t heads_ = 0;
  int64_t factors_at_ = 0;  // the exponentials of the decays follow the workers' scratch
};

// Beyond ONNX, a kv_num_heads of -1 leaves it to the key's width, and lets the query heads be any
// multiple or divisor of v_num_heads.
REG_OP(LinearAttention)
    .Doc("Attention through a state of fixed size, which each token updates.")
    .INPUT(query, "T")
    .INPUT(key, "T")
    .INPUT(value, "T")
    .OPTIONAL_INPUT(past_state, "S")
    .OPTIONAL_INPUT(decay, "T")
    .OPTIONAL_INPUT(beta, "T")
    .OUTPUT(output, "T")
    .OUTPUT(present_state, "")
    .OPTIONAL_OUTPUT(states, "")
    .REQUIRED_ATTR(q_num_heads, Int)
    .REQUIRED_ATTR(kv_num_heads, Int)
    .ATTR(v_num_heads, Int, 0)
    .ATTR(scale, Float, 0.0)
    .ATTR(update_rule, String, "gated_delta")
    .DATATYPE(T, TypeSet{kHalfTypes, DType::kF32})
    .DATATYPE(S, TypeSet{kHalfTypes, DType::kF32})
    .ViaFloat()
    .InferType(InferStateType)
    .Infer(InferLinearAttention)
    .UnboundedWork()
    .Continuous()
    .Kernel<LinearAttentionKernel>();

}  // namespace
}  // namespace openatc
