// Importers of ONNX's attention operators.
#include <algorithm>
#include <array>
#include <limits>

#include "parser/onnx/ops/attention_core.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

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

// From attn_mask and nonpad_kv_seqlen. Null without them.
Value* GivenMask(ImportContext& c, const Heads& heads, DType dtype) {
  Value* mask = c.optional_input(3);
  if (mask != nullptr) {
    mask = mask->dtype() == DType::kBool ? MaskOf(c, mask, dtype, kHidden) : c.Cast(mask, dtype);
    mask = PadToKeys(c, heads, mask, kHidden);
  }
  Value* lengths = c.optional_input(6);
  if (lengths == nullptr) return mask;
  ExpectDims(c, lengths, {heads.q->shape()[0]}, "nonpad_kv_seqlen");
  return AddIfAny(c, mask, MaskOf(c, KeysWithin(c, heads, lengths), dtype, kHidden));
}

// A cache that lives outside the operator ends with the queries' own keys, ahead of its padding.
Value* KeysAheadOfQueries(ImportContext& c, const Heads& heads, Value* past_length) {
  Value* lengths = c.optional_input(6);
  if (lengths == nullptr || c.optional_input(4) != nullptr) return past_length;
  return c.Op("Sub", {c.Cast(lengths, DType::kI64), SizeAlong(c, heads.q, 2)});
}

// A query that may see no key has the softmax 0 / 0. It gives zeros, as in PyTorch and ONNX
// Runtime, since a NaN in a padding token would spread to all others in the next layer.
void ZeroBlindQueries(Builder& b, Value* mask, AttentionStages& stages) {
  if (mask->shape().rank() == 0) mask = Unsqueezed(b, mask, {0});
  Value* best = b.Op("ReduceMax", {mask, b.Ints({-1})});
  Value* is_blind = b.Op("Equal", {best, b.Scalar(mask->dtype(), kHidden)});
  Value* zero = b.Scalar(mask->dtype(), 0);
  stages.weights = b.Op("Where", {is_blind, zero, stages.weights});
  stages.output = b.Op("Where", {is_blind, zero, stages.output});
}

Status Attention(ImportContext& c) {
  const bool is_merged = HasMergedHeads(c);
  Heads heads = TakeHeads(c, is_merged);
  Value* past_length = PrependPast(c, heads, c.optional_input(4), c.optional_input(5));
  AttentionOptions options;
  options.dtype = WorkingType(heads, TakeSoftmaxType(c));
  options.scale = TakeScale(c);
  options.softcap = c.TakeFloat("softcap", 0);
  options.mask = GivenMask(c, heads, options.dtype);
  const bool may_be_blind = options.mask != nullptr;
  if (c.TakeInt("is_causal", 0) != 0) {
    Value* causal = MaskOf(c, CausalKeys(c, heads, KeysAheadOfQueries(c, heads, past_length)),
                           options.dtype, kHidden);
    options.mask = AddIfAny(c, options.mask, causal);
  }
  const int64_t mode = c.TakeInt("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) {
    return Invalid("there is no qk_matmul_output_mode {}", mode).Fix("use 0, 1, 2 or 3");
  }
  RefuseTheRest(c, 7);

  AttentionStages stages = Attend(c, heads, options);
  if (may_be_blind) ZeroBlindQueries(c, options.mask, stages);
  const DType dtype = heads.q->dtype();
  const std::array shown{stages.scaled, stages.capped, stages.masked, stages.weights};
  return c.Return({c.Cast(is_merged ? MergeHeads(c, stages.output) : stages.output, dtype), heads.k,
                   heads.v, c.Cast(shown[mode], dtype)});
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
  return c.Return(c.Cast(Attend(c, heads, options).output, heads.q->dtype()));
}

const OnnxImporters kRows({
    {"Attention", 23, Attention,
     "(Q:T1 K:T1 V:T2 attn_mask:U? past_key:T1? past_value:T2? nonpad_kv_seqlen:i64? -> Y:T1 "
     "present_key:T1? present_value:T2? qk_matmul_output:T1?) is_causal=0 kv_num_heads:Int "
     "q_num_heads:Int qk_matmul_output_mode=0 scale:Float softcap=0.0 softmax_precision:Int",
     "Scaled dot-product attention over several heads, with masks and a cache."},
    {"RotaryEmbedding", 23, Direct},
});

const OnnxImporters kPreviewRows(
    {{"FlexAttention", 1, FlexAttention,
      "(Q:T1 K:T1 V:T1 -> Y:T1) scale:Float softmax_precision:Int",
      "Attention whose scores and probabilities subgraphs may change."}},
    "ai.onnx.preview");

}  // namespace
}  // namespace openatc
