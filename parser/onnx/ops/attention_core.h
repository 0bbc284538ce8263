// What the importers of all attention operators share.
// Heads are [batch, head, position, feature], and masks broadcast to [batch, head, query, key].
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>

#include "parser/onnx/importer.h"

namespace openatc {

inline constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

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

// RotaryEmbedding, in the type of `x`. Tables of half floats are not widened.
Value* Rotated(Builder& b, Value* x, Value* cos, Value* sin, Value* positions, Attributes attrs);

// Whether each key is among the first `lengths[batch]`.
Value* KeysWithin(Builder& b, const Heads& heads, Value* lengths);
// An additive mask, which is 0 where `keep` holds and `fill` elsewhere.
Value* MaskOf(Builder& b, Value* keep, DType dtype, double fill);

// Lengths and starts are i64, with one element for each sequence or one for all.
struct AttentionOptions {
  DType dtype = DType::kF32;   // in which all is computed
  std::optional<float> scale;  // by default, 1 / sqrt(features)
  float softcap = 0;
  // Added to the scores or, if it is boolean, says which count. It covers the longest sequence.
  Value* mask = nullptr;
  Value* sinks = nullptr;    // for each head or for all, a score that takes weight without a value
  Value* lengths = nullptr;  // how many keys there are, where that is not all
  Value* starts = nullptr;   // the key at which the first query stands; a window needs it
  // How many keys a query sees before and after its own, or -1 for all.
  int64_t window_before = -1;
  int64_t window_after = -1;
  // A query whose keys are all masked has the softmax 0 / 0. With this it gives zeros.
  bool zeroes_masked_rows = false;
  // Applied before and after the softmax.
  std::function<Value*(Value*)> change_scores;
  std::function<Value*(Value*)> change_weights;
};

// As one operator, unless it works in float64 or has to show its scores to a callback.
Value* Attend(Builder& b, const Heads& heads, const AttentionOptions& options);

// For a node that gives its scores. Each stage but the last is [batch, head, query, key].
struct AttentionStages {
  Value* scaled = nullptr;
  Value* capped = nullptr;
  Value* masked = nullptr;
  Value* visible = nullptr;  // by lengths and window; null without them
  Value* weights = nullptr;
  Value* output = nullptr;
};

AttentionStages SpellOutAttention(Builder& b, const Heads& heads, const AttentionOptions& options);

}  // namespace openatc
