// LinearAttention: each head keeps a matrix, which every token decays, writes to and reads.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/vector/elementwise.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kBeta };

// Checks that a gate is there just if the rule uses it, with one of its two widths.
Status CheckGate(const InferContext& c, Input input, std::string_view name, bool is_used,
                 Dim other_width) {
  if (c.has_input(input) != is_used) {
    return Invalid("update_rule \"{}\" {} the input {}", c.attrs().String("update_rule"),
                   is_used ? "needs" : "does not take", name)
        .Fix("choose the rule that matches the inputs");
  }
  if (!is_used) return OkStatus();
  const Shape& query = c.shape(kQuery);
  const Dim heads = c.attrs().Int("kv_num_heads");
  const Dim width = ProvablyDiffer(c.shape(input)[2], heads) ? other_width : c.shape(input)[2];
  return ExpectShape(c, input, {query[0], query[1], width}, name);
}

Status InferStateType(InferContext& c) {
  c.output(1).dtype = c.dtype(c.has_input(kPastState) ? kPastState : kQuery);
  return OkStatus();
}

Status InferLinearAttention(InferContext& c) {
  const int64_t heads = c.attrs().Int("q_num_heads");
  const int64_t key_heads = c.attrs().Int("kv_num_heads");
  RETURN_IF_ERROR(ExpectRank(c, kQuery, 3, "query"));
  ASSIGN_OR_RETURN(const Dim depth, HeadSize(c, kQuery, heads, "query"));
  ASSIGN_OR_RETURN(const Dim value_depth, HeadSize(c, kValue, key_heads, "value"));
  if (heads % key_heads != 0) {
    return Invalid("{} query heads cannot share {} key heads", heads, key_heads)
        .Fix("make q_num_heads a multiple of kv_num_heads");
  }
  const Dim batch = c.shape(kQuery)[0];
  const Dim length = c.shape(kQuery)[1];
  const Shape state{batch, key_heads, depth, value_depth};
  RETURN_IF_ERROR(ExpectShape(c, kKey, {batch, length, depth * key_heads}, "key"));
  RETURN_IF_ERROR(ExpectShape(c, kValue, {batch, length, Dim::Unknown()}, "value"));
  RETURN_IF_ERROR(ExpectShape(c, kPastState, state, "past_state"));
  ASSIGN_OR_RETURN(const int rule, ChoiceIndex(c.attrs(), "update_rule",
                                               {"linear", "gated", "delta", "gated_delta"}));
  RETURN_IF_ERROR(CheckGate(c, kDecay, "decay", rule % 2 == 1, depth * key_heads));
  RETURN_IF_ERROR(CheckGate(c, kBeta, "beta", rule >= 2, 1));
  RETURN_IF_ERROR(c.SetShape(0, {batch, length, value_depth * heads}));
  return c.SetShape(1, state);
}

// The columns of a state do not affect one another. A panel of them stays in the first cache for
// all tokens, and its fixed width lets the compiler use vectors.
constexpr int64_t kPanelWidth = 16;
using PanelRow = std::array<float, kPanelWidth>;

void AddScaled(PanelRow& sum, float factor, PanelRow row) {
#pragma GCC unroll 16
  for (int64_t i = 0; i < kPanelWidth; ++i) sum[i] += factor * row[i];
}

PanelRow Scaled(PanelRow row, float factor) {
  for (float& value : row) value *= factor;
  return row;
}

PanelRow Load(const float* values, int64_t count) {
  PanelRow row{};
  std::copy_n(values, count, row.begin());
  return row;
}

PanelRow Recall(ArrayRef<PanelRow> panel, const float* key) {
  PanelRow sum{};
  for (size_t i = 0; i < panel.size(); ++i) AddScaled(sum, key[i], panel[i]);
  return sum;
}

class LinearAttentionKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims state = c.output_dims(1);
    length_ = c.dims(kQuery)[1];
    key_heads_ = state[1];
    depth_ = state[2];
    value_depth_ = state[3];
    group_ = c.attrs().Int("q_num_heads") / key_heads_;
    scale_ = c.attrs().Float("scale");
    if (scale_ == 0) scale_ = 1 / std::sqrt(static_cast<float>(std::max<int64_t>(depth_, 1)));
    const int64_t decays = c.has_input(kDecay) ? Product(c.dims(kDecay)) : 0;
    c.RequestScratch((c.threads() * depth_ * sizeof(PanelRow)) + (decays * sizeof(float)));
    threads_ = c.threads();
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (c.has_input(kDecay)) {
      Unary(UnaryOp::kExp, c.input<float>(kDecay), Factors(c), c.input(kDecay).size());
    }
    const int64_t panels = (value_depth_ + kPanelWidth - 1) / kPanelWidth;
    c.pool().Run(c.input(kQuery).dim(0) * key_heads_ * panels, [&](int64_t task, int worker) {
      const MutableArrayRef<PanelRow> panel(c.scratch<PanelRow>() + (worker * depth_), depth_);
      RunPanel(c, task / panels, task % panels * kPanelWidth, panel);
    });
    return OkStatus();
  }

 private:
  // The exponentials of the decays, which follow the workers' panels.
  float* Factors(RunContext& c) const {
    return c.scratch<float>() + (threads_ * depth_ * kPanelWidth);
  }

  // `state` counts the heads of all sequences.
  void RunPanel(RunContext& c, int64_t state, int64_t column,
                MutableArrayRef<PanelRow> panel) const {
    const int64_t columns = std::min(kPanelWidth, value_depth_ - column);
    const auto offset = [&](int64_t row) { return (row * value_depth_) + column; };
    const float* past = c.input<float>(kPastState);
    for (int64_t i = 0; i < depth_; ++i) {
      panel[i] = past != nullptr ? Load(past + offset((state * depth_) + i), columns) : PanelRow{};
    }
    for (int64_t time = 0; time < length_; ++time) {
      const int64_t token = (state / key_heads_ * length_) + time;
      const int64_t head = (token * key_heads_) + (state % key_heads_);
      Write(c, head, Load(c.input<float>(kValue) + offset(head), columns), panel);
      for (int64_t query = head * group_; query < (head + 1) * group_; ++query) {
        const PanelRow y = Scaled(Recall(panel, c.input<float>(kQuery) + (query * depth_)), scale_);
        std::copy_n(y.begin(), columns, c.output<float>(0) + offset(query));
      }
    }
    for (int64_t i = 0; i < depth_; ++i) {
      std::copy_n(panel[i].begin(), columns, c.output<float>(1) + offset((state * depth_) + i));
    }
  }

  // `head` counts the key heads of all tokens.
  void Write(RunContext& c, int64_t head, PanelRow value, MutableArrayRef<PanelRow> panel) const {
    const float* key = c.input<float>(kKey) + (head * depth_);
    if (c.has_input(kDecay)) {
      const bool is_by_head = c.input(kDecay).dim(2) == key_heads_;
      const float* factors = Factors(c) + (is_by_head ? head : head * depth_);
      for (int64_t i = 0; i < depth_; ++i) panel[i] = Scaled(panel[i], factors[is_by_head ? 0 : i]);
    }
    if (c.has_input(kBeta)) {
      const bool is_by_head = c.input(kBeta).dim(2) == key_heads_;
      AddScaled(value, -1, Recall(panel, key));
      value = Scaled(value, c.input<float>(kBeta)[is_by_head ? head : head / key_heads_]);
    }
    for (int64_t i = 0; i < depth_; ++i) AddScaled(panel[i], key[i], value);
  }

  int64_t length_ = 0;
  int64_t key_heads_ = 0;
  int64_t group_ = 0;
  int64_t depth_ = 0;
  int64_t value_depth_ = 0;
  int64_t threads_ = 0;
  float scale_ = 0;
};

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
    .REQUIRED_ATTR(q_num_heads, Int)
    .REQUIRED_ATTR(kv_num_heads, Int)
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
