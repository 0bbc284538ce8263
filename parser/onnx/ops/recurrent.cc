// Importers of the operators that carry a state along a sequence.
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// Before opset 7, `output_sequence` repeated whether the node names Y.
Status FirstLayer(ImportContext& c) {
  c.attrs.Erase("output_sequence");
  return Direct(c);
}

// A node may leave the state unnamed.
Status WithState(ImportContext& c) { return c.Return(c.MultiOp(c.key.type, c.inputs, 2, c.attrs)); }

Status LinearAttention(ImportContext& c) {
  c.attrs.Erase("chunk_size");  // a hint for tuning
  return WithState(c);
}

const OnnxImporters kRows({
    {"CausalConvWithState", 27, WithState},
    {"GRU", 1, FirstLayer},
    {"GRU", 7, Direct},
    {"LSTM", 1, FirstLayer},
    {"LSTM", 7, Direct},
    {"LinearAttention", 27, LinearAttention, "LinearAttention() chunk_size=64"},
    {"RNN", 1, FirstLayer},
    {"RNN", 7, Direct},
});

}  // namespace
}  // namespace openatc
