// Importers of the operators that carry a state along a sequence.
#include <algorithm>

#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

// Before opset 7, `output_sequence` repeated whether the node names Y.
Status FirstLayer(ImportContext& c) {
  c.attrs.Erase("output_sequence");
  return Direct(c);
}

// A node may leave the state unnamed.
Status WithState(ImportContext& c) {
  return c.Return(c.MultiOp(c.key.type, c.inputs, std::max(2, c.num_outputs()), c.attrs));
}

Status LinearAttention(ImportContext& c) {
  c.attrs.Erase("chunk_size");  // a hint for tuning
  return WithState(c);
}

// Here kv_num_heads counts the states and values, and the key may have fewer heads.
Status MicrosoftLinearAttention(ImportContext& c) {
  RefuseUnlessDefault(c, "state_window", 0);
  c.attrs.Set("v_num_heads", c.TakeInt("kv_num_heads"));
  c.attrs.Set("kv_num_heads", -1);
  return LinearAttention(c);
}

Status MicrosoftCausalConv(ImportContext& c) {
  RefuseUnlessDefault(c, "ndim", 1);
  RefuseUnlessDefault(c, "state_channels_last", -1);
  for (const char* name : {"input_channel_offset", "input_channels", "state_length",
                           "state_update_capacity", "state_window"}) {
    RefuseUnlessDefault(c, name, 0);
  }
  if (c.num_outputs() > 2) RefuseOption(c, "the output state_update");
  if (c.TakeInt("channels_last", 0) == 0) return WithState(c);

  // Any number of channel axes follow the batch and the time.
  const Attributes swap{{"perm", Dims{0, 2, 1}}};
  Value* channels = SizeAlong(c, c.input(1), 0);
  const auto regrouped = [&](Value* x, Value* channel_dims) {
    Value* dims = Join(c, {c.Op("Shape", {x}, {{"end", 2}}), channel_dims}, 0);
    return c.Op("Reshape", {x, dims}, {{"allowzero", 1}});
  };
  const auto channels_first = [&](Value* x) {
    return x != nullptr ? c.Op("Transpose", {regrouped(x, channels)}, swap) : nullptr;
  };
  RETURN_IF_ERROR(c.status());
  std::vector<Value*> inputs = c.inputs;
  inputs[0] = channels_first(c.input(0));
  if (inputs.size() > 3) inputs[3] = channels_first(inputs[3]);
  std::vector<Value*> results = c.MultiOp("CausalConvWithState", inputs, 2, c.attrs);
  for (Value*& y : results) {
    y = regrouped(c.Op("Transpose", {y}, swap), c.Op("Shape", {c.input(0)}, {{"start", 2}}));
  }
  return c.Return(results);
}

const OnnxImporters kMicrosoftRows(
    {
        {"CausalConvWithState", 1, MicrosoftCausalConv,
         "CausalConvWithState() channels_last=0 ndim=1",
         "A causal depthwise convolution that carries its last inputs as state."},
        {"DynamicQuantizeLSTM", 1, Direct, "DynamicQuantizeLSTM()"},
        {"LinearAttention", 1, MicrosoftLinearAttention,
         "LinearAttention(query:T key:T value:T past_state:S? decay:T? beta:T? -> output:T "
         "present_state:S) chunk_size=64 -v_num_heads",
         "Attention through a state of fixed size, which each token updates."},
    },
    "com.microsoft");

const OnnxImporters kRows({
    {"CausalConvWithState", 27, WithState},
    {"CausalConvWithState", 29, WithState},
    {"GRU", 1, FirstLayer},
    {"GRU", 7, Direct},
    {"LSTM", 1, FirstLayer},
    {"LSTM", 7, Direct},
    {"LinearAttention", 27, LinearAttention},
    {"LinearAttention", 29, LinearAttention, "LinearAttention() chunk_size=64"},
    {"RNN", 1, FirstLayer},
    {"RNN", 7, Direct},
});

}  // namespace
}  // namespace openatc
