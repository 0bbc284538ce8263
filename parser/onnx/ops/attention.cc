// Importers of ONNX's attention operators.
#include <algorithm>
#include <array>

#include "parser/onnx/ops/attention_core.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

std::optional<float> TakeScale(ImportContext& c) {
  if (!c.attrs.Has("scale")) return std::nullopt;
  return c.TakeFloat("scale");
}

DType TakeSoftmaxType(ImportContext& c) {
  const DType fallback = c.input(0)->dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  const int64_t number = c.TakeInt("softmax_precision", static_cast<int64_t>(fallback));
  const Result<DType> dtype = DTypeNumbered(number);
  if (dtype.ok() && kFloatTypes.Has(*dtype)) return *dtype;
  c.Fail(Invalid("softmax_precision {} is not a float type", number).Fix("use 1, 10, 11 or 16"));
  return fallback;
}

// Never narrower than float32, the softmax or an operand.
DType WorkingType(const Heads& heads, DType softmax_type) {
  const std::array types{heads.q->dtype(), heads.v->dtype(), softmax_type};
  return std::count(types.begin(), types.end(), DType::kF64) > 0 ? DType::kF64 : DType::kF32;
}

bool HasMergedHeads(ImportContext& c) {
  for (int input = 0; input < 3; ++input) {
    if (c.input(input)->shape().has_rank()) return c.input(input)->shape().rank() == 3;
  }
  return c.attrs.Has("q_num_heads");
}

Heads TakeHeads(ImportContext& c, bool is_merged) {
  if (is_merged) {
    const int64_t heads = TakeHeadCount(c, "q_num_heads");
    const int64_t key_heads = TakeHeadCount(c, "kv_num_heads");
    return {SplitHeads(c, c.input(0), heads), SplitHeads(c, c.input(1), key_heads),
            SplitHeads(c, c.input(2), key_heads)};
  }
  // The shapes say it all.
  c.attrs.Erase("q_num_heads");
  c.attrs.Erase("kv_num_heads");
  return {c.input(0), c.input(1), c.input(2)};
}

// From nonpad_kv_seqlen, and from an attn_mask that is too short for the keys. Null if all count.
Value* KeyCounts(ImportContext& c, const Heads& heads) {
  Value* mask = c.optional_input(3);
  const bool is_short =
      mask != nullptr && mask->shape().rank() != 0 && mask->shape()[-1] != heads.k->shape()[2];
  Value* unpadded = c.optional_input(6);
  if (unpadded == nullptr) return is_short ? SizeAlong(c, mask, -1) : nullptr;
  ExpectDims(c, unpadded, {heads.q->shape()[0]}, "nonpad_kv_seqlen");
  Value* most = is_short ? SizeAlong(c, mask, -1) : SizeAlong(c, heads.k, 2);
  return c.Op("Min", {c.Op("Max", {c.Cast(unpadded, DType::kI64), c.Int(0)}), most});
}

// A cache that lives outside the operator ends with the queries' own keys, ahead of its padding.
Value* KeysAheadOfQueries(ImportContext& c, const Heads& heads, Value* past_length) {
  Value* lengths = c.optional_input(6);
  if (lengths == nullptr || c.optional_input(4) != nullptr) return past_length;
  return c.Op("Sub", {c.Cast(lengths, DType::kI64), SizeAlong(c, heads.q, 2)});
}

int64_t TakeWindow(ImportContext& c, std::string_view attribute) {
  const int64_t size = c.opset() >= 25 ? c.TakeInt(attribute, -1) : -1;
  if (size >= -1) return std::min<int64_t>(size, INT32_MAX);
  c.Fail(Invalid("{} is {}", attribute, size).Fix("give a number of keys, or -1 for all"));
  return -1;
}

Status Attention(ImportContext& c) {
  const bool is_merged = HasMergedHeads(c);
  Heads heads = TakeHeads(c, is_merged);
  Value* past_length = PrependPast(c, heads, c.optional_input(4), c.optional_input(5));
  AttentionOptions options;
  options.dtype = WorkingType(heads, TakeSoftmaxType(c));
  options.scale = TakeScale(c);
  options.softcap = c.TakeFloat("softcap", 0);
  options.mask = c.optional_input(3);
  options.lengths = KeyCounts(c, heads);
  options.starts = KeysAheadOfQueries(c, heads, past_length);
  options.window_before = TakeWindow(c, "left_window_size");
  options.window_after = TakeWindow(c, "right_window_size");
  if (c.TakeInt("is_causal", 0) != 0) options.window_after = 0;
  options.zeroes_masked_rows = true;
  const int64_t mode = c.TakeInt("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) {
    return Invalid("there is no qk_matmul_output_mode {}", mode).Fix("use 0, 1, 2 or 3");
  }
  RefuseTheRest(c, 7);

  const DType dtype = heads.q->dtype();
  Value* y = Attend(c, heads, options);
  y = c.Cast(is_merged ? MergeHeads(c, y) : y, dtype);
  if (c.num_outputs() < 4) return c.Return({y, heads.k, heads.v});
  const AttentionStages stages = SpellOutAttention(c, heads, options);
  const std::array shown{stages.scaled, stages.capped, stages.masked, stages.weights};
  return c.Return({y, heads.k, heads.v, c.Cast(shown[mode], dtype)});
}

Status RotaryEmbedding(ImportContext& c) {
  return c.Return(Rotated(c, c.input(0), c.input(1), c.input(2), c.optional_input(3), c.attrs));
}

// The graph attribute `name`, which works on values of type `dtype`. Empty if the node has none.
std::function<Value*(Value*)> Modifier(ImportContext& c, std::string_view name, DType dtype) {
  if (!c.scope().DeclaredSubgraphInputs(name).ok()) return nullptr;
  return [&c, name, dtype](Value* x) {
    Value* input = c.Cast(x, dtype);
    if (!c.status().ok()) return input;
    const Result<std::vector<Value*>> results = c.scope().InlineSubgraph(name, input);
    if (!results.ok()) return c.Fail(results.status());
    if (results->size() != 1) {
      return c.Fail(Invalid("{} has {} outputs", name, results->size()).Fix("give it one"));
    }
    ExpectDims(c, results->front(), x->shape(), fmt::format("the result of {}", name));
    return c.Cast(results->front(), x->dtype());
  };
}

Status FlexAttention(ImportContext& c) {
  const Heads heads{c.input(0), c.input(1), c.input(2)};
  const DType softmax_type = TakeSoftmaxType(c);
  AttentionOptions options;
  options.dtype = WorkingType(heads, softmax_type);
  options.scale = TakeScale(c);
  options.change_scores = Modifier(c, "score_mod", softmax_type);
  options.change_weights = Modifier(c, "prob_mod", softmax_type);
  RefuseTheRest(c, 3);
  return c.Return(c.Cast(Attend(c, heads, options), heads.q->dtype()));
}

const OnnxImporters kRows({
    {"Attention", 23, Attention,
     "(Q:T1 K:T1 V:T2 attn_mask:U? past_key:T1? past_value:T2? nonpad_kv_seqlen:i64? -> Y:T1 "
     "present_key:T1? present_value:T2? qk_matmul_output:T1?) is_causal=0 kv_num_heads:Int "
     "left_window_size=-1 q_num_heads:Int qk_matmul_output_mode=0 right_window_size=-1 "
     "scale:Float softcap=0.0 softmax_precision:Int",
     "Scaled dot-product attention over several heads, with masks and a cache."},
    {"RotaryEmbedding", 23, RotaryEmbedding, "RotaryEmbedding() -turned_heads"},
});

const OnnxImporters kPreviewRows(
    {{"FlexAttention", 1, FlexAttention,
      "(Q:T1 K:T1 V:T1 -> Y:T1) scale:Float softmax_precision:Int",
      "Attention whose scores and probabilities subgraphs may change."}},
    "ai.onnx.preview");

}  // namespace
}  // namespace openatc
