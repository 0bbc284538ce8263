// Importers of ONNX Runtime's attention operators.
#include <limits>
#include <vector>

#include "parser/onnx/ops/attention_core.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

AttentionOptions TakeOptions(ImportContext& c) {
  AttentionOptions options;
  if (c.input(0)->dtype() == DType::kF64) options.dtype = DType::kF64;
  if (const float scale = c.TakeFloat("scale", 0); scale != 0) options.scale = scale;
  return options;
}

void RefuseUnlessZero(ImportContext& c, std::string_view attribute) {
  if (c.TakeInt(attribute, 0) != 0) RefuseOption(c, fmt::format("the attribute \"{}\"", attribute));
}

// The end of each sequence, and then perhaps the start of each. A longer list, of 3 * batch + 2,
// goes on with sums of the ends.
Value* KeysInRanges(Builder& b, const Heads& heads, Value* bounds) {
  const Dim count = bounds->shape()[0];
  const Dim sequences = heads.q->shape()[0];
  if (ProvablyDiffer(count, sequences) && ProvablyDiffer(count, sequences * 2) &&
      ProvablyDiffer(count, (sequences * 3) + 2)) {
    return b.Fail(Invalid("the mask {} does not fit a batch of {}", bounds->shape(), sequences)
                      .Fix("give one end for each sequence, and then perhaps one start for each"));
  }
  if (count == sequences) return KeysWithin(b, heads, bounds);
  Value* batch = SizeAlong(b, heads.q, 0);
  Value* size = SizeAlong(b, bounds, 0);
  Value* indices = CountTo(b, batch);
  Value* ends = b.Op("Gather", {bounds, indices});
  Value* last = b.Op("Gather", {bounds, b.Op("Add", {indices, b.Op("Sub", {size, batch})})});
  Value* has_starts = b.Op("Equal", {size, b.Op("Add", {batch, batch})});
  Value* starts = b.Op("Where", {has_starts, last, b.Scalar(bounds->dtype(), 0)});
  return b.Op("And", {KeysWithin(b, heads, ends), b.Op("Not", {KeysWithin(b, heads, starts)})});
}

Value* UnpaddedKeys(ImportContext& c, const Heads& heads, Value* mask) {
  const int rank = mask->shape().rank();
  if (rank == 1) return KeysInRanges(c, heads, mask);
  if (rank != 2 && rank != 3) RefuseOption(c, fmt::format("a mask of shape {}", mask->shape()));
  Value* keep = c.Op("Greater", {mask, c.Scalar(mask->dtype(), 0)});
  return Unsqueezed(c, keep, rank == 2 ? Dims{1, 2} : Dims{1});
}

// Where there are more new keys than queries, ONNX Runtime shows the last query all of them.
Value* UnidirectionalKeys(Builder& b, const Heads& heads, Value* past_length) {
  Value* queries = SizeAlong(b, heads.q, 2);
  Value* last = b.Op("Sub", {queries, b.Ints({1})});
  Value* is_last = b.Op("Equal", {Unsqueezed(b, CountTo(b, queries), {1}), last});
  return b.Op("Or", {CausalKeys(b, heads, past_length), is_last});
}

// The sum of what Attention and MultiHeadAttention add to their scores. Null if there is nothing.
Value* TakeMask(ImportContext& c, const Heads& heads, Value* padding, Value* past_length,
                DType dtype) {
  Value* mask = CastIfAny(c, c.optional_input(5), dtype);
  const float fill = c.TakeFloat("mask_filter_value", -10000);
  if (padding != nullptr) {
    mask = AddIfAny(c, mask, MaskOf(c, UnpaddedKeys(c, heads, padding), dtype, fill));
  }
  if (c.TakeInt("unidirectional", 0) == 0) return mask;
  return AddIfAny(c, mask, MaskOf(c, UnidirectionalKeys(c, heads, past_length), dtype, kHidden));
}

std::vector<Value*> TakeProjectionSizes(ImportContext& c, Value* weights) {
  const Dims sizes = c.TakeInts("qkv_hidden_sizes").value_or(Dims());
  if (sizes.size() == 3) return {c.Ints(sizes[0]), c.Ints(sizes[1]), c.Ints(sizes[2])};
  if (!sizes.empty()) {
    c.Fail(Invalid("qkv_hidden_sizes is {}", ToString(sizes)).Fix("give three sizes"));
  }
  return std::vector<Value*>(3, c.Op("Div", {SizeAlong(c, weights, 1), c.Ints({3})}));
}

// One product for each of q, k and v, as a network has them before they are merged.
Heads Project(ImportContext& c) {
  const int64_t count = TakeHeadCount(c, "num_heads");
  Value* x = Widened(c, c.input(0));
  Value* weights = Widened(c, c.input(1));
  Value* bias = Widened(c, c.optional_input(2));
  ExpectDims(c, weights, {x->shape()[2], Dim::Unknown()}, "weights");
  ExpectDims(c, bias, {weights->shape()[1]}, "bias");
  const std::vector<Value*> sizes = TakeProjectionSizes(c, weights);
  const std::vector<Value*> matrices = CutLastAxis(c, weights, sizes);
  const std::vector<Value*> biases =
      bias != nullptr ? CutLastAxis(c, bias, sizes) : std::vector<Value*>(3);
  const auto part = [&](int i) {
    return SplitHeads(c, AddIfAny(c, c.Op("MatMul", {x, matrices[i]}), biases[i]), count);
  };
  return {part(0), part(1), part(2)};
}

// GPT-NeoX's rotation of the first `turned` features, or with 0 of all. Pair i of n turns by
// 10000 ^ (-i / n) for each position.
void TurnByPosition(Builder& b, Heads& heads, Value* first_position, int64_t turned) {
  const DType dtype = heads.q->dtype();
  Value* width = turned != 0 ? b.Ints({turned}) : SizeAlong(b, heads.q, 3);
  Value* pairs = b.Op("Div", {width, b.Ints({2})});
  Value* shares = b.Op("Div", {b.Cast(CountTo(b, pairs), dtype), b.Cast(pairs, dtype)});
  Value* periods = b.Op("Pow", {b.Scalar(dtype, 10000), shares});
  Value* positions = b.Op("Add", {CountTo(b, SizeAlong(b, heads.q, 2)), first_position});
  Value* angles = b.Op("Div", {Unsqueezed(b, b.Cast(positions, dtype), {0, 2}), periods});
  Value* cos = b.Op("Cos", {angles});
  Value* sin = b.Op("Sin", {angles});
  for (Value** x : {&heads.q, &heads.k}) {
    *x = b.Op("RotaryEmbedding", {*x, cos, sin}, {{"rotary_embedding_dim", turned}});
  }
}

Status Attention(ImportContext& c) {
  RefuseUnlessZero(c, "past_present_share_buffer");
  RefuseInput(c, 6, "past_sequence_length");
  Heads heads = Project(c);
  Value* past = Widened(c, c.optional_input(4));
  const Dim any = Dim::Unknown();
  ExpectDims(c, past, {2, any, any, any, any}, "past");
  const int64_t turned = c.TakeInt("rotary_embedding_dim", 0);
  if (c.TakeInt("do_rotary", 0) != 0) {
    TurnByPosition(c, heads, past != nullptr ? SizeAlong(c, past, 3) : c.Ints({0}), turned);
  }
  const auto cached = [&](int64_t i) {
    return past != nullptr ? c.Op("Gather", {past, c.Int(i)}) : nullptr;
  };
  Value* past_k = cached(0);
  Value* past_length = PrependPast(c, heads, past_k, cached(1));
  AttentionOptions options = TakeOptions(c);
  options.mask = TakeMask(c, heads, c.optional_input(3), past_length, options.dtype);
  RefuseTheRest(c, 7);

  const DType dtype = c.input(0)->dtype();
  Value* y = c.Cast(MergeHeads(c, Attend(c, heads, options).output), dtype);
  if (c.num_outputs() < 2) return c.Return(y);
  Value* present = Join(c, {Unsqueezed(c, heads.k, {0}), Unsqueezed(c, heads.v, {0})}, 0);
  return c.Return({y, c.Cast(present, dtype)});
}

// One of the parts of [batch, position, head, part, feature], with its heads merged.
Value* Unpack(Builder& b, Value* packed, int64_t part, int64_t parts) {
  const Dim any = Dim::Unknown();
  ExpectDims(b, packed, {any, any, any, parts, any}, "a packed input");
  return b.Op("Reshape",
              {b.Op("Gather", {packed, b.Int(part)}, {{"axis", 3}}), b.Ints({0, 0, -1})});
}

Heads TakeBiasedHeads(ImportContext& c) {
  const int64_t count = TakeHeadCount(c, "num_heads");
  Heads x{Widened(c, c.input(0)), Widened(c, c.optional_input(1)), Widened(c, c.optional_input(2))};
  if (x.k == nullptr) {
    x = {Unpack(c, x.q, 0, 3), Unpack(c, x.q, 1, 3), Unpack(c, x.q, 2, 3)};
  } else if (x.v == nullptr) {
    x = {x.q, Unpack(c, x.k, 0, 2), Unpack(c, x.k, 1, 2)};
  }
  Value* bias = Widened(c, c.optional_input(3));
  Value* width = SizeAlong(c, x.q, -1);
  if (x.k->shape().rank() == 4) {
    // These come from an earlier step's cache, and have their biases already.
    if (bias != nullptr) bias = Cut(c, bias, 0, c.Ints({0}), width);
    return {SplitHeads(c, AddIfAny(c, x.q, bias), count), x.k, x.v};
  }
  const std::vector<Value*> biases =
      bias != nullptr ? CutLastAxis(c, bias, {width, width, SizeAlong(c, x.v, -1)})
                      : std::vector<Value*>(3);
  const auto part = [&](Value* merged, int i) {
    return SplitHeads(c, AddIfAny(c, merged, biases[i]), count);
  };
  return {part(x.q, 0), part(x.k, 1), part(x.v, 2)};
}

Status MultiHeadAttention(ImportContext& c) {
  RefuseInput(c, 8, "past_sequence_length");
  RefuseInput(c, 9, "cache_indirection");
  if (c.num_outputs() > 3) RefuseOption(c, "the output qk");
  Heads heads = TakeBiasedHeads(c);
  Value* past_k = Widened(c, c.optional_input(6));
  Value* past_length = PrependPast(c, heads, past_k, Widened(c, c.optional_input(7)));
  AttentionOptions options = TakeOptions(c);
  options.mask = TakeMask(c, heads, c.optional_input(4), past_length, options.dtype);
  RefuseTheRest(c, 10);

  const DType dtype = c.input(0)->dtype();
  return c.Return({c.Cast(MergeHeads(c, Attend(c, heads, options).output), dtype),
                   c.Cast(heads.k, dtype), c.Cast(heads.v, dtype)});
}

Heads TakeGroupedHeads(ImportContext& c) {
  const int64_t heads = TakeHeadCount(c, "num_heads");
  const int64_t key_heads = TakeHeadCount(c, "kv_num_heads");
  if (c.optional_input(1) != nullptr || c.optional_input(2) != nullptr) {
    return {SplitHeads(c, c.input(0), heads), SplitHeads(c, c.input(1), key_heads),
            SplitHeads(c, c.input(2), key_heads)};
  }
  Value* all = SplitHeads(c, c.input(0), heads + (2 * key_heads));
  const auto parts =
      c.MultiOp("Split", {all, c.Ints({heads, key_heads, key_heads})}, 3, {{"axis", 1}});
  return {parts[0], parts[1], parts[2]};
}

void RefuseUnusualCaches(ImportContext& c) {
  RefuseUnlessZero(c, "sliding_window_cache");
  RefuseUnlessZero(c, "kv_cache_bit_width");
  RefuseUnlessZero(c, "qk_output");
  for (const std::string_view attribute : {"k_quant_type", "v_quant_type"}) {
    if (c.TakeString(attribute, "NONE") == "NONE") continue;
    RefuseOption(c, fmt::format("the attribute \"{}\"", attribute));
  }
  RefuseInput(c, 12, "k_scale");
  RefuseInput(c, 13, "v_scale");
  RefuseInput(c, 14, "q_norm_weight");
  RefuseInput(c, 15, "k_norm_weight");
  RefuseInput(c, 16, "query_seqlens");
  c.attrs.Erase("qk_norm_epsilon");  // without the weights it does nothing
}

Value* TokenPositions(ImportContext& c, const Heads& heads, Value* starts) {
  Value* length = SizeAlong(c, heads.q, 2);
  Value* counted = CountTo(c, length);
  Value* given = c.optional_input(9);
  if (given == nullptr) return c.Op("Add", {Unsqueezed(c, starts, {1}), counted});
  // A first prompt counts on from the first position that is given.
  Value* first = c.Op("Gather", {c.Op("Reshape", {given, c.Ints({-1})}), c.Int(0)});
  Value* is_first_prompt = c.Op("Equal", {c.Cast(c.input(6), DType::kI64), length});
  return c.Op("Where", {is_first_prompt, c.Op("Add", {first, counted}), given});
}

void TurnByCaches(ImportContext& c, Heads& heads, Value* starts, int64_t interleaved) {
  Value* positions = TokenPositions(c, heads, starts);
  for (Value** x : {&heads.q, &heads.k}) {
    *x = c.Op("RotaryEmbedding", {*x, c.input(7), c.input(8), positions},
              {{"interleaved", interleaved}, {"rotary_embedding_dim", -1}});
  }
}

Value* TakeCacheMask(ImportContext& c, const Heads& heads, Value* starts, Value* lengths,
                     DType dtype) {
  Value* keep = KeysWithin(c, heads, lengths);
  const bool is_causal = c.TakeInt("causal", 1) != 0;
  if (is_causal) keep = c.Op("And", {keep, CausalKeys(c, heads, starts)});
  if (const int64_t window = c.TakeInt("local_window_size", -1); window != -1) {
    if (!is_causal || window < 1) {
      RefuseOption(c, fmt::format("local_window_size {} with causal {:d}", window, is_causal));
    }
    keep = c.Op("And", {keep, c.Op("Less", {KeyDistances(c, heads, starts), c.Int(window)})});
  }
  // Finite, since the window of a padding token may hold no key.
  Value* mask = MaskOf(c, keep, dtype, std::numeric_limits<float>::lowest() / 2);
  Value* bias = c.optional_input(10);
  if (bias == nullptr) return mask;
  bias = Cut(c, c.Cast(bias, dtype), -1, c.Ints({0}), SizeAlong(c, heads.k, 2));
  return c.Op("Add", {mask, PadToKeys(c, heads, bias, 0)});
}

Status GroupQueryAttention(ImportContext& c) {
  RefuseUnusualCaches(c);
  Heads heads = TakeGroupedHeads(c);
  Value* last = c.Op("Reshape", {c.Cast(c.input(5), DType::kI64), c.Ints({-1})});
  Value* lengths = c.Op("Add", {last, c.Int(1)});
  // A first prompt may be padded past its length.
  Value* starts = c.Op("Max", {c.Op("Sub", {lengths, SizeAlong(c, heads.q, 2)}), c.Int(0)});
  const int64_t interleaved = c.TakeInt("rotary_interleaved", 0);
  if (c.TakeInt("do_rotary", 0) != 0) TurnByCaches(c, heads, starts, interleaved);
  const Dim length = heads.q->shape()[2];
  if (ProvablyDiffer(heads.k->shape()[2], length)) {
    RefuseOption(c, "a key of another length than the query");
  }
  heads.k = c.Op("AppendToCache", {heads.k, lengths, c.input(6), c.optional_input(3)});
  heads.v = c.Op("AppendToCache", {heads.v, lengths, c.input(6), c.optional_input(4)});

  AttentionOptions options = TakeOptions(c);
  options.softcap = c.TakeFloat("softcap", 0);
  options.mask = TakeCacheMask(c, heads, starts, lengths, options.dtype);
  if (c.TakeInt("smooth_softmax", 0) == 1) options.sinks = c.Scalar(options.dtype, 0);
  if (Value* sinks = c.optional_input(11)) options.sinks = sinks;
  RefuseTheRest(c, 17);
  Value* y = MergeHeads(c, Attend(c, heads, options).output);
  return c.Return({c.Cast(y, c.input(0)->dtype()), heads.k, heads.v});
}

Status RotaryEmbedding(ImportContext& c) {
  RefuseUnlessZero(c, "is_packed_batching");
  if (c.TakeFloat("scale", 1) != 1) RefuseOption(c, "a \"scale\" other than 1");
  Value* x = c.input(0);
  Value* positions = c.input(1);
  if (const int rank = positions->shape().rank(); rank == 0 || rank == 1) {
    Value* first = c.Op("Reshape", {positions, c.Ints({1, 1})});
    positions = c.Op("Add", {first, CountTo(c, SizeAlong(c, x, -2))});
  }
  return c.Emit("RotaryEmbedding", {x, c.input(2), c.input(3), positions});
}

const OnnxImporters kRows(
    {
        {"Attention", 1, Attention,
         "(input:T weights:T bias:T? mask_index:i32? past:T? attention_bias:T? "
         "past_sequence_length:i32? -> output:T present:T?) do_rotary:Int mask_filter_value:Float "
         "num_heads:Int! past_present_share_buffer:Int qkv_hidden_sizes:ListInt "
         "rotary_embedding_dim:Int scale:Float unidirectional=0",
         "Self-attention over several heads, with the projection of its input."},
        {"GroupQueryAttention", 1, GroupQueryAttention,
         "(query:T key:T? value:T? past_key:T_CACHE? past_value:T_CACHE? seqlens_k:i32 "
         "total_sequence_length:i32 cos_cache:T? sin_cache:T? position_ids:i64? attention_bias:T? "
         "head_sink:T? k_scale:f32? v_scale:f32? q_norm_weight:T? k_norm_weight:T? "
         "query_seqlens:i32? -> output:T present_key:T_CACHE? present_value:T_CACHE? output_qk:T?) "
         "causal=1 do_rotary:Int k_norm_epsilon:Float k_quant_type='NONE' kv_cache_bit_width:Int "
         "kv_num_heads:Int! local_window_size=-1 num_heads:Int! q_norm_epsilon:Float "
         "qk_norm_epsilon=1.0e-06 qk_output=0 rotary_interleaved:Int scale:Float "
         "sliding_window_cache=0 smooth_softmax=-1 softcap:Float v_quant_type='NONE'",
         "Causal attention in which heads share keys and values, with a cache."},
        {"MultiHeadAttention", 1, MultiHeadAttention,
         "(query:T key:T? value:T? bias:T? key_padding_mask:i32? attention_bias:T? past_key:T? "
         "past_value:T? past_sequence_length:i32? cache_indirection:i32? -> output:T "
         "present_key:T? present_value:T? qk:QK?) mask_filter_value:Float num_heads:Int! "
         "scale:Float unidirectional=0",
         "Attention over several heads of projected queries, keys and values."},
        {"RotaryEmbedding", 1, RotaryEmbedding,
         "(input:T position_ids:i64 cos_cache:T sin_cache:T -> output:T) interleaved:Int "
         "is_packed_batching:Int num_heads:Int rotary_embedding_dim:Int scale:Float",
         "Rotates pairs of features by angles that depend on the position."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
