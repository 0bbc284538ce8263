// Importers of ONNX Runtime's Attention and MultiHeadAttention, and what their kin share with them.
#pragma once

#include <string_view>

#include "parser/onnx/ops/attention_core.h"

namespace openatc {

// Null where the node leaves one out.
struct AttentionPorts {
  Value* padding = nullptr;  // mask_index
  Value* past = nullptr;
  Value* bias = nullptr;      // added to the scores
  DType dtype = DType::kF32;  // of the outputs
};

// All that Attention does once it has q, k and v, which are floats of [batch, length, hidden]. It
// takes the node's remaining attributes, and sets its outputs.
Status AttendProjected(ImportContext& c, Value* q, Value* k, Value* v, const AttentionPorts& ports);

// The scale, and the type to work in for inputs of `dtype`.
AttentionOptions TakeMicrosoftOptions(ImportContext& c, DType dtype);
void RefuseUnlessZero(ImportContext& c, std::string_view attribute);

}  // namespace openatc
