// RNN, GRU and LSTM: one product projects the inputs of all steps, then a cell walks over them.
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/gemm_core.h"
#include "opp/matmul/int_linear.h"
#include "opp/quantize/byte_types.h"
#include "opp/recurrent/cell.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t {
  kX,
  kW,
  kR,
  kBias,
  kLengths,
  kInitialHidden,
  kInitialMemory,
  kPeepholes,
  kWScale,  // Each scale is followed by its zero point.
  kRScale = kWScale + 2,
};
enum Output : uint8_t { kY, kLastHidden, kLastMemory };
enum class Direction : uint8_t { kForward, kReverse, kBidirectional };

// What a node's attributes say.
struct Layer {
  int64_t directions() const { return direction == Direction::kBidirectional ? 2 : 1; }

  CellKind kind = CellKind::kRnn;
  int64_t gates = 1;
  Direction direction = Direction::kForward;
  bool is_batch_first = false;
  std::vector<GateFunction> functions;
};

Result<Layer> LayerOf(const Node& node) {
  Layer layer;
  std::vector<std::string_view> defaults = {"Tanh"};
  if (node.Is("GRU")) {
    layer.kind = CellKind::kGru;
    layer.gates = 3;
    defaults = {"Sigmoid", "Tanh"};
  } else if (node.Is("LSTM") || node.Is("DynamicQuantizeLSTM")) {
    layer.kind = CellKind::kLstm;
    layer.gates = 4;
    defaults = {"Sigmoid", "Tanh", "Tanh"};
  }
  const Attributes& attrs = node.attrs;
  ASSIGN_OR_RETURN(layer.direction,
                   Choice<Direction>(attrs, "direction", {"forward", "reverse", "bidirectional"}));
  ASSIGN_OR_RETURN(layer.functions, GateFunctionsOf(attrs, defaults, layer.directions()));
  layer.is_batch_first = attrs.Int("layout") == 1;
  if (!layer.is_batch_first && attrs.Int("layout") != 0) {
    return Invalid("there is no layout {}", attrs.Int("layout"))
        .Fix("use 0 for time first, or 1 for batch first");
  }
  if (attrs.Has("clip") && !(attrs.Float("clip") >= 0)) {
    return Invalid("cannot clip at {}", attrs.Float("clip")).Fix("give a positive threshold");
  }
  return layer;
}

// Quantised weights are [direction][input][output], and float ones the other way round.
int WeightInputAxis(const OperandContext& c) { return c.has_input(kWScale) ? 1 : 2; }

Status CheckWeights(const InferContext& c, Input input, Dim directions, Dim inputs, Dim outputs) {
  const std::string name = input == kW ? "W" : "R";
  if (!c.has_input(kWScale)) return ExpectShape(c, input, {directions, outputs, inputs}, name);
  if (ProvablyAtLeast(inputs, kMaxIntDepth + 1)) {
    return Unsupported("sums of {} products with {} could overflow 32 bits", inputs, name)
        .Fix("leave this layer out when quantising the model");
  }
  RETURN_IF_ERROR(ExpectShape(c, input, {directions, inputs, outputs}, name));
  const int scale = input == kW ? kWScale : kRScale;
  for (const int index : {scale, scale + 1}) {
    RETURN_IF_ERROR(ExpectShape(
        c, index, c.shape(index).rank() == 1 ? Shape{directions} : Shape{directions, outputs},
        name + (index == scale ? "_scale" : "_zero_point")));
  }
  return OkStatus();
}

Status InferLayer(InferContext& c) {
  ASSIGN_OR_RETURN(const Layer layer, LayerOf(c.node()));
  RETURN_IF_ERROR(ExpectRank(c, kX, 3, "X"));
  RETURN_IF_ERROR(ExpectRank(c, kR, 3, "R"));
  const Shape& x = c.shape(kX);
  const Dim steps = x[layer.is_batch_first ? 1 : 0];
  const Dim batch = x[layer.is_batch_first ? 0 : 1];
  const Dim directions = layer.directions();
  const Dim size =
      c.attrs().Has("hidden_size") ? c.attrs().Int("hidden_size") : c.shape(kR)[WeightInputAxis(c)];
  RETURN_IF_ERROR(ExpectNotNegative(size, "hidden_size"));
  const Dim width = size * layer.gates;
  const Shape state =
      layer.is_batch_first ? Shape{batch, directions, size} : Shape{directions, batch, size};
  RETURN_IF_ERROR(CheckWeights(c, kR, directions, size, width));
  RETURN_IF_ERROR(CheckWeights(c, kW, directions, x[2], width));
  RETURN_IF_ERROR(ExpectShape(c, kBias, {directions, width * 2}, "B"));
  RETURN_IF_ERROR(ExpectShape(c, kLengths, {batch}, "sequence_lens"));
  RETURN_IF_ERROR(ExpectShape(c, kInitialHidden, state, "initial_h"));
  RETURN_IF_ERROR(ExpectShape(c, kInitialMemory, state, "initial_c"));
  RETURN_IF_ERROR(ExpectShape(c, kPeepholes, {directions, size * 3}, "P"));
  RETURN_IF_ERROR(c.SetShape(kLastHidden, state));
  RETURN_IF_ERROR(c.SetShape(kLastMemory, state));
  return c.SetShape(kY, layer.is_batch_first ? Shape{batch, steps, directions, size}
                                             : Shape{steps, directions, batch, size});
}

// Constant weights are packed by the first run, and serve all shapes after it.
class PackedWeights {
 public:
  enum Part : uint8_t { kInput, kRecurrence, kCandidate, kNumParts };

  // Rows [first, first + outputs) of W or R.
  template <typename T>
  Result<Projection<T>> Get(RunContext& c, Part part, int64_t direction, int64_t first,
                            int64_t outputs) {
    const int input = part == kInput ? kW : kR;
    const Tensor& all = c.input(input);
    if (c.has_input(kWScale)) {
      ASSIGN_OR_RETURN(const IntProjection* levels, Levels(c, part, direction));
      return Projection<T>{.inputs = all.dim(1), .outputs = outputs, .levels = levels};
    }
    const int64_t inputs = all.dim(2);
    const T* weights = all.data<T>() + (((direction * all.dim(1)) + first) * inputs);
    if constexpr (std::is_same_v<T, float>) {
      Tensor& packed = packed_[direction][part];
      const int64_t size = PackedSize(inputs, outputs);
      const bool fits = packed.defined() && packed.size() == size;
      if (!fits) {
        ASSIGN_OR_RETURN(packed, Tensor::Allocate(DType::kF32, {size}));
      }
      if (!fits || c.node().input(input)->constant() == nullptr) {
        PackB({.data = weights, .k = inputs, .n = outputs, .k_stride = 1, .n_stride = inputs},
              packed.data<float>(), 1, &c.pool());
      }
      weights = packed.data<float>();
    }
    return Projection<T>{weights, inputs, outputs};
  }

 private:
  Result<const IntProjection*> Levels(RunContext& c, Part part, int64_t direction) {
    const int weights = part == kInput ? kW : kR;
    const int scale = part == kInput ? kWScale : kRScale;
    const auto is_constant = [&](int input) {
      return c.node().input(input)->constant() != nullptr;
    };
    std::optional<IntProjection>& levels = levels_[direction][part];
    if (!levels || !is_constant(weights) || !is_constant(scale) || !is_constant(scale + 1)) {
      // ONNX Runtime quantises X as a whole. A state has its own range, which keeps sequences
      // apart.
      ASSIGN_OR_RETURN(levels,
                       IntProjection::Pack(c.input(weights), c.input(scale), c.input(scale + 1),
                                           direction, /*rows_share_range=*/part == kInput));
    }
    return &*levels;
  }

  std::array<std::array<Tensor, kNumParts>, 2> packed_;
  std::array<std::array<std::optional<IntProjection>, kNumParts>, 2> levels_;
};

Result<std::shared_ptr<void>> MakePackedWeights(const Node& /*node*/) {
  return std::make_shared<PackedWeights>();
}

struct Sizes {
  // Rows of one direction's scratch, each of the hidden size.
  Dim ScratchRows(int64_t gates) const {
    return ((Dim(steps) * batch + 1) * gates) + (Dim(batch) * 2);
  }

  int64_t steps = 0;
  int64_t batch = 0;
  int64_t hidden = 0;
};

// One direction of one run. Its gates are in the order of X's rows.
template <typename T>
class Walk {
 public:
  Walk(RunContext& c, const Layer& layer, const Sizes& sizes, int64_t direction)
      : c_(c), layer_(layer), sizes_(sizes), direction_(direction) {
    const int64_t size = sizes.hidden;
    const int64_t share = sizes.ScratchRows(layer.gates).value() * size;
    hidden_ = {c.scratch<T>() + (direction * share), size};
    memory_ = hidden_.FromRow(sizes.batch);
    bias_ = memory_[sizes.batch];
    gates_ = {bias_ + (layer.gates * size), layer.gates * size};
  }

  // Does all that comes before the first step.
  Status Begin(const Workspace& workspace) {
    RETURN_IF_ERROR(MakeCell());
    LoadState(kInitialHidden, hidden_);
    LoadState(kInitialMemory, memory_);
    ASSIGN_OR_RETURN(const Projection<T> projection,
                     Weights(PackedWeights::kInput, 0, gates_.stride));
    projection.Apply(sizes_.steps * sizes_.batch, {c_.input<T>(kX), projection.inputs}, gates_,
                     SumBiases(), /*accumulates=*/false, workspace);
    return OkStatus();
  }

  // Takes the sequences [first, first + rows) through all steps.
  void Run(int64_t first, int64_t rows, const Workspace& workspace) const {
    const auto* lengths = c_.input<int32_t>(kLengths);
    const bool is_reverse = direction_ == 1 || layer_.direction == Direction::kReverse;
    CellStep<T> step;
    step.rows = rows;
    step.lengths = lengths != nullptr ? lengths + first : nullptr;
    step.hidden = hidden_.FromRow(first);
    step.memory = memory_.FromRow(first);
    step.workspace = workspace;
    for (int64_t i = 0; i < sizes_.steps; ++i) {
      step.time = is_reverse ? sizes_.steps - 1 - i : i;
      step.gates = GatesAt(step.time).FromRow(first);
      cell_.Advance(step);
      if (c_.has_output(kY)) Store(step, step.hidden, OutputAt(step.time).FromRow(first));
    }
    // A sequence without any step has no last state, which reads as zeros.
    step.time = 0;
    for (const Output last : {kLastHidden, kLastMemory}) {
      if (!c_.has_output(last)) continue;
      Store(step, last == kLastHidden ? step.hidden : step.memory,
            StateRows(c_.output<T>(last)).FromRow(first));
    }
  }

 private:
  Result<Projection<T>> Weights(PackedWeights::Part part, int64_t first, int64_t outputs) {
    return c_.state<PackedWeights>().Get<T>(c_, part, direction_, first, outputs);
  }

  // This direction's row of B or P, or null.
  const T* RowOf(Input input) const {
    return c_.has_input(input) ? c_.input<T>(input) + (direction_ * c_.input(input).dim(1))
                               : nullptr;
  }

  Status MakeCell() {
    const Attributes& attrs = c_.attrs();
    const int64_t size = sizes_.hidden;
    cell_.kind = layer_.kind;
    cell_.size = size;
    cell_.functions = &layer_.functions[direction_ * layer_.functions.size() / 2];
    if (attrs.Has("clip")) cell_.clip = attrs.Float("clip");
    int64_t width = gates_.stride;
    if (layer_.kind == CellKind::kGru) {
      width -= size;
      ASSIGN_OR_RETURN(cell_.candidate, Weights(PackedWeights::kCandidate, width, size));
      if (const T* biases = RowOf(kBias)) cell_.candidate_bias = biases + gates_.stride + width;
      cell_.linear_before_reset = attrs.Bool("linear_before_reset");
    } else if (layer_.kind == CellKind::kLstm) {
      cell_.peepholes = RowOf(kPeepholes);
      cell_.input_forget = attrs.Bool("input_forget");
    }
    ASSIGN_OR_RETURN(cell_.recurrence, Weights(PackedWeights::kRecurrence, 0, width));
    return OkStatus();
  }

  // The inputs' biases, and those of the recurrence that the cell does not add itself.
  const T* SumBiases() {
    const T* biases = RowOf(kBias);
    if (biases == nullptr) return nullptr;
    std::copy_n(biases, gates_.stride, bias_);
    for (int64_t i = 0; i < cell_.recurrence.outputs; ++i) bias_[i] += biases[gates_.stride + i];
    return bias_;
  }

  template <typename U>
  StridedRows<U> StateRows(U* state) const {
    const int64_t size = sizes_.hidden;
    if (layer_.is_batch_first) return {state + (direction_ * size), layer_.directions() * size};
    return {state + (direction_ * sizes_.batch * size), size};
  }

  StridedRows<T> GatesAt(int64_t time) const {
    if (layer_.is_batch_first) return {gates_[time], sizes_.steps * gates_.stride};
    return gates_.FromRow(time * sizes_.batch);
  }

  StridedRows<T> OutputAt(int64_t time) const {
    const int64_t width = layer_.directions() * sizes_.hidden;
    const StridedRows<T> first = StateRows(c_.output<T>(kY));
    if (layer_.is_batch_first) return {first[time], sizes_.steps * width};
    return first.FromColumn(time * sizes_.batch * width);
  }

  void LoadState(Input input, StridedRows<T> state) {
    if (!c_.has_input(input)) {
      std::fill_n(state.data, sizes_.batch * sizes_.hidden, T{0});
      return;
    }
    const StridedRows<const T> initial = StateRows(c_.input<T>(input));
    for (int64_t row = 0; row < sizes_.batch; ++row) {
      std::copy_n(initial[row], sizes_.hidden, state[row]);
    }
  }

  void Store(const CellStep<T>& step, StridedRows<T> from, StridedRows<T> to) const {
    for (int64_t row = 0; row < step.rows; ++row) {
      if (sizes_.steps == 0 || step.HasEnded(row)) {
        std::fill_n(to[row], sizes_.hidden, T{0});
      } else {
        std::copy_n(from[row], sizes_.hidden, to[row]);
      }
    }
  }

  RunContext& c_;
  const Layer& layer_;
  const Sizes& sizes_;
  int64_t direction_;
  Cell<T> cell_;
  StridedRows<T> hidden_;
  StridedRows<T> memory_;
  StridedRows<T> gates_;
  T* bias_ = nullptr;
};

class LayerKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(layer_, LayerOf(c.node()));
    const Dims x = c.dims(kX);
    sizes_ = {.steps = x[layer_.is_batch_first ? 1 : 0],
              .batch = x[layer_.is_batch_first ? 0 : 1],
              .hidden = c.dims(kR)[WeightInputAxis(c)]};
    const Dim rows = sizes_.ScratchRows(layer_.gates);
    if (!rows.is_constant()) return Invalid("X {} has too many rows", c.shape(kX));
    ASSIGN_OR_RETURN(const size_t bytes,
                     ByteSize(c.dtype(kX), {layer_.directions(), rows.value(), sizes_.hidden}));
    // Directions and sequences need no meeting between steps. Where they are too few for the
    // threads, these share the product of each step instead.
    parts_ = std::max<int64_t>(
        1, std::min(c.threads() / layer_.directions(), sizes_.batch / kMinTaskRows));
    int64_t product_bytes = 0;
    if (c.has_input(kWScale)) {
      task_bytes_ = IntProjection::ScratchBytes(DivideUp(sizes_.batch, parts_), sizes_.hidden, 1);
      product_bytes =
          std::max({IntProjection::ScratchBytes(sizes_.steps * sizes_.batch, x[2], c.threads()),
                    IntProjection::ScratchBytes(sizes_.batch, sizes_.hidden, c.threads()),
                    task_bytes_ * parts_ * layer_.directions()});
    }
    products_at_ = RoundUpTo(static_cast<int64_t>(bytes), IntProjection::kAlignment);
    c.RequestScratch(products_at_ + product_bytes);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    RETURN_IF_ERROR(CheckLengths(c));
    return DispatchFloat(c.input(kX).dtype(), [&]<typename T>(T) { return RunAs<T>(c); });
  }

 private:
  // Fewer rows than this leave the registers of the matrix product idle.
  static constexpr int64_t kMinTaskRows = 4;

  Status CheckLengths(const RunContext& c) const {
    if (!c.has_input(kLengths)) return OkStatus();
    for (const int32_t length : c.input(kLengths).values<int32_t>()) {
      if (length >= 0 && length <= sizes_.steps) continue;
      return Invalid("sequence_lens holds {}, but X has {} steps", length, sizes_.steps)
          .Fix("give each sequence a length from 0 to the number of steps");
    }
    return OkStatus();
  }

  template <typename T>
  Status RunAs(RunContext& c) const {
    const Workspace shared{&c.pool(), c.scratch() + products_at_};
    SmallVector<Walk<T>, 2> walks;
    for (int64_t direction = 0; direction < layer_.directions(); ++direction) {
      RETURN_IF_ERROR(walks.emplace_back(c, layer_, sizes_, direction).Begin(shared));
    }
    const int64_t tasks = parts_ * layer_.directions();
    if (tasks == 1 || 2 * tasks < c.pool().size()) {
      for (const Walk<T>& walk : walks) walk.Run(0, sizes_.batch, shared);
      return OkStatus();
    }
    const int64_t cost = sizes_.steps * (sizes_.batch / parts_) * c.input(kR).size();
    c.ParallelFor(tasks, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t part = task % parts_;
        const int64_t first = sizes_.batch * part / parts_;
        walks[task / parts_].Run(first, (sizes_.batch * (part + 1) / parts_) - first,
                                 {.scratch = shared.scratch + (task * task_bytes_)});
      }
    });
    return OkStatus();
  }

  Layer layer_;
  Sizes sizes_;
  int64_t parts_ = 1;        // of the batch
  int64_t products_at_ = 0;  // in the scratch
  int64_t task_bytes_ = 0;
};

void AfterWeights(OpDeclaration& op) {
  op.OPTIONAL_INPUT(B, "T")
      .OPTIONAL_INPUT(sequence_lens, "i32")
      .OPTIONAL_INPUT(initial_h, "T")
      .OPTIONAL_OUTPUT(Y, "T")
      .OPTIONAL_OUTPUT(Y_h, "T")
      .ATTR(activations, ListString, std::vector<std::string>())
      .ATTR(activation_alpha, ListFloat, std::vector<float>())
      .ATTR(activation_beta, ListFloat, std::vector<float>())
      .OPTIONAL_ATTR(clip, Float)
      .ATTR(direction, String, "forward")
      .OPTIONAL_ATTR(hidden_size, Int)
      .ATTR(layout, Int, 0)
      .UnboundedWork()
      .Infer(InferLayer)
      .State(MakePackedWeights)
      .Kernel<LayerKernel>();
}

void RecurrentLayer(OpDeclaration& op) {
  op.INPUT(X, "T")
      .INPUT(W, "T")
      .INPUT(R, "T")
      .With(AfterWeights)
      .DATATYPE(T, kFloatTypes)
      .ViaFloat()
      .Continuous();
}

void WithMemory(OpDeclaration& op) {
  op.OPTIONAL_INPUT(initial_c, "T")
      .OPTIONAL_INPUT(P, "T")
      .OPTIONAL_OUTPUT(Y_c, "T")
      .ATTR(input_forget, Int, 0);
}

REG_OP(RNN).Doc("A plain recurrent layer, in one or both directions.").With(RecurrentLayer);

REG_OP(GRU)
    .Doc("A layer of gated recurrent units, in one or both directions.")
    .With(RecurrentLayer)
    .ATTR(linear_before_reset, Int, 0);

REG_OP(LSTM)
    .Doc("A long short-term memory layer, in one or both directions.")
    .With(RecurrentLayer)
    .With(WithMemory);

REG_OP(DynamicQuantizeLSTM)
    .Doc("An LSTM with 8-bit weights, whose input and states are quantised by their own ranges.")
    .INPUT(X, "T")
    .INPUT(W, "T2")
    .INPUT(R, "T2")
    .With(AfterWeights)
    .With(WithMemory)
    .INPUT(W_scale, "T")
    .INPUT(W_zero_point, "T2")
    .INPUT(R_scale, "T")
    .INPUT(R_zero_point, "T2")
    .DATATYPE(T, TypeSet{DType::kF32})
    .DATATYPE(T2, kByteTypes);

}  // namespace
}  // namespace openatc
