// What all attention operators expand to: the plain products and softmax that a pass fuses.
// Heads are [batch, head, position, feature], and masks broadcast to [batch, head, query, key].
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "parser/onnx/importer.h"

namespace openatc {

struct Heads {
  Value* q = nullptr;
  // These may have fewer heads, each of which serves several consecutive query heads.
  Value* k = nullptr;
  Value* v = nullptr;
};

// A required attribute that counts heads.
int64_t TakeHeadCount(ImportContext& c, std::string_view attribute);
// From and to [batch, position, heads * feature].
Value* SplitHeads(Builder& b, Value* x, int64_t heads);
Value* MergeHeads(Builder& b, Value* x);
// Puts the cached keys and values, if there are any, ahead of the new ones. Returns their length.
Value* PrependPast(Builder& b, Heads& heads, Value* past_k, Value* past_v);

// Whether each key is among the first `lengths[batch]`.
Value* KeysWithin(Builder& b, const Heads& heads, Value* lengths);
// How far each key lies behind each query, whose positions start at `offsets[batch]`. One offset
// may serve the whole batch.
Value* KeyDistances(Builder& b, const Heads& heads, Value* offsets);
// Whether each key does not lie ahead of each query.
Value* CausalKeys(Builder& b, const Heads& heads, Value* offsets);
// An additive mask, which is 0 where `keep` holds and `fill` elsewhere.
Value* MaskOf(Builder& b, Value* keep, DType dtype, double fill);
// Lengthens a mask that is too short for the keys.
Value* PadToKeys(Builder& b, const Heads& heads, Value* mask, double fill);

struct AttentionOptions {
  DType dtype = DType::kF32;   // in which all is computed
  std::optional<float> scale;  // by default, 1 / sqrt(features)
  float softcap = 0;
  Value* mask = nullptr;   // added to the scores
  Value* sinks = nullptr;  // for each head or for all, a score that takes weight without a value
  // Applied before and after the softmax.
  std::function<Value*(Value*)> change_scores;
  std::function<Value*(Value*)> change_weights;
};

struct AttentionStages {
  Value* scaled = nullptr;
  Value* capped = nullptr;
  Value* masked = nullptr;
  Value* weights = nullptr;
  Value* output = nullptr;
};

AttentionStages Attend(Builder& b, const Heads& heads, const AttentionOptions& options);

}  // namespace openatc
