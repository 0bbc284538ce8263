// Caffe's LSTM. Its second bottom can restart each stream at any step, which ONNX's cannot say.
#include <memory>

#include "parser/caffe/layer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc::caffe {
namespace {

constexpr int kGates = 4;  // input, forget, output and candidate

Value* TimesTransposed(Builder& b, Value* x, const Tensor& weights) {
  return b.Op("MatMul", {x, b.Op("Transpose", {b.Constant(weights)})});
}

// From the hidden state, the cell, the input's part of the gates, and 1 to go on or 0 to restart.
Result<std::unique_ptr<Graph>> StepGraph(Layer& c, Dim streams, const Tensor& weights) {
  auto graph = std::make_unique<Graph>();
  const auto input = [&](const char* name, int64_t width) {
    return graph->AddInput(name, Type::OfTensor(DType::kF32, {streams, width}));
  };
  Value* hidden = input("hidden", weights.dim(1));
  Value* cell = input("cell", weights.dim(1));
  Value* from_input = input("gates", weights.dim(0));
  Value* goes_on = input("cont", 1);
  Builder b(*graph);
  b.SetPlace(c.name, c.key.type);
  Value* sums =
      b.Op("Add", {TimesTransposed(b, b.Op("Mul", {hidden, goes_on}), weights), from_input});
  const std::vector<Value*> gates = b.MultiOp("Split", {sums}, kGates, {{"axis", 1}});
  const auto gated = [&](int gate, Value* x) {
    return b.Op("Mul", {b.Op("Sigmoid", {gates[gate]}), x});
  };
  cell = b.Op("Add", {gated(1, b.Op("Mul", {cell, goes_on})), gated(0, b.Op("Tanh", {gates[3]}))});
  hidden = gated(2, b.Op("Tanh", {cell}));
  RETURN_IF_ERROR(b.status());
  graph->AddOutput("next_hidden", hidden);
  graph->AddOutput("next_cell", cell);
  graph->AddOutput("output", hidden);
  return graph;
}

Status CheckBottoms(Layer& c, bool exposes_state, int64_t width) {
  const int num_states = exposes_state ? 2 : 0;
  RETURN_IF_ERROR(
      c.CheckCounts(c.num_inputs() == 3 + num_states ? kAny : 2 + num_states, 1 + num_states));
  const Shape& x = c.input(0)->shape();
  if (x.rank() < 2) return Invalid("the bottom is {}, and needs steps and streams", x);
  ExpectDims(c, c.input(1), x.Slice(0, 2), "the second bottom");
  for (int i = c.num_inputs() - num_states; i < c.num_inputs(); ++i) {
    ExpectDims(c, c.input(i), {1, x[1], width}, "a first state");
  }
  return c.status();
}

// The bottoms are x [steps,streams,...], cont [steps,streams], perhaps a part of x that is the same
// at each step, and with expose_hidden the first hidden state and cell.
Status Lstm(Layer& c) {
  const Message param =
      c.Param("recurrent_param", "num_output expose_hidden weight_filler bias_filler debug_info");
  const int64_t width = param.Positive("num_output");
  const bool exposes_state = param.Bool("expose_hidden", false);
  RETURN_IF_ERROR(CheckBottoms(c, exposes_state, width));
  Value* x = c.input(0);
  Value* fixed = c.num_inputs() % 2 == 1 ? c.input(2) : nullptr;
  const auto matrix_for = [&](const Shape& features) {
    return Shape{kGates * width, features.NumElements()};
  };
  std::vector<Shape> shapes = {matrix_for(x->shape().DropFront(2)), {kGates * width}};
  if (fixed != nullptr) shapes.push_back(matrix_for(fixed->shape().DropFront(1)));
  shapes.push_back(matrix_for({width}));
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(shapes));

  Value* rows = c.Regrouped(x, 2, x->shape().rank(), {c.Ints({blobs[0].dim(1)})});
  Value* gates = c.Op("Add", {TimesTransposed(c, rows, blobs[0]), c.Constant(blobs[1])});
  if (fixed != nullptr) {
    ExpectDims(c, fixed, Shape{x->shape()[1]}.Append(fixed->shape().DropFront(1)),
               "the third bottom");
    gates = c.Op("Add", {gates, TimesTransposed(c, c.Op("Flatten", {fixed}), blobs[2])});
  }
  Value* state_shape = Join(c, {SizeAlong(c, x, 1), c.Ints({width})}, 0);
  const auto first_state = [&](int from_end) {
    if (!exposes_state) return c.Op("Expand", {c.Float(0), state_shape});
    return c.Op("Reshape", {c.input(c.num_inputs() - from_end), state_shape}, {{"allowzero", 1}});
  };
  std::vector<Subgraph> body(1);
  body[0].name = "body";
  ASSIGN_OR_RETURN(body[0].graph, StepGraph(c, x->shape()[1], blobs.back()));
  const std::vector<Value*> results =
      c.MultiOp("Scan", {first_state(2), first_state(1), gates, Unsqueezed(c, c.input(1), {2})}, 3,
                {{"num_carried", 2},
                 {"scan_input_axes", Dims{0, 0}},
                 {"scan_input_directions", Dims{0, 0}},
                 {"scan_output_axes", Dims{0}},
                 {"scan_output_directions", Dims{0}}},
                std::move(body));
  return c.Return({results[2], Unsqueezed(c, results[0], {0}), Unsqueezed(c, results[1], {0})});
}

const LayerImporters kRows({{"LSTM", Row<Lstm, kAny, kAny>}});

}  // namespace
}  // namespace openatc::caffe
