#include "parser/onnx/ops/microsoft_attention.h"

#include <limits>
#include <vector>

#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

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

// What Attention and MultiHeadAttention share.
AttentionOptions TakeMasking(ImportContext& c, const Heads& heads, const AttentionPorts& ports,
                             Value* past_length) {
  AttentionOptions options = TakeMicrosoftOptions(c, ports.dtype);
  options.mask = CastIfAny(c, ports.bias, options.dtype);
  const float fill = c.TakeFloat("mask_filter_value", -10000);
  if (ports.padding != nullptr) {
    Value* keep = UnpaddedKeys(c, heads, ports.padding);
    options.mask = AddIfAny(c, options.mask, MaskOf(c, keep, options.dtype, fill));
  }
  options.starts = past_length;
  if (c.TakeInt("unidirectional", 0) != 0) options.window_after = 0;
  return options;
}

// Where there are more new keys than queries, ONNX Runtime shows the last query all of them, even
// if attention is unidirectional. So `attend` is given that query and the others apart.
Value* WithLastQueryApart(Builder& b, const Heads& heads, const AttentionOptions& options,
                          decltype(&Attend) attend) {
  const auto part = [&](bool is_last) {
    Value* start = b.Ints({is_last ? -1 : 0});
    Heads some = heads;
    some.q = Cut(b, heads.q, 2, start, b.Ints({is_last ? INT64_MAX : -1}));
    AttentionOptions their = options;
    if (is_last) their.window_after = -1;
    if (options.mask != nullptr) {
      // A mask of one row serves every query.
      Value* rows = SizeAlong(b, options.mask, -2);
      Value* all_but_last = b.Op("Max", {b.Op("Sub", {rows, b.Int(1)}), b.Int(1)});
      their.mask = Cut(b, options.mask, -2, start, is_last ? rows : all_but_last);
    }
    return attend(b, some, their);
  };
  return Join(b, {part(false), part(true)}, 2);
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
  Value* x = Widened(c, c.input(0));
  Value* weights = Widened(c, c.input(1));
  Value* bias = Widened(c, c.optional_input(2));
  ExpectDims(c, weights, {x->shape()[2], Dim::Unknown()}, "weights");
  ExpectDims(c, bias, {weights->shape()[1]}, "bias");
  const std::vector<Value*> sizes = TakeProjectionSizes(c, weights);
  const std::vector<Value*> matrices = CutLastAxis(c, weights, sizes);
  const std::vector<Value*> biases =
      bias != nullptr ? CutLastAxis(c, bias, sizes) : std::vector<Value*>(3);
  const auto part = [&](int i) { return AddIfAny(c, c.Op("MatMul", {x, matrices[i]}), biases[i]); };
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
  RefuseInput(c, 6, "past_sequence_length");
  if (c.num_inputs() > 7) RefuseOption(c, fmt::format("input {}", c.num_inputs() - 1));
  const Heads merged = Project(c);
  return AttendProjected(c, merged.q, merged.k, merged.v,
                         {.padding = c.optional_input(3),
                          .past = c.optional_input(4),
                          .bias = c.optional_input(5),
                          .dtype = c.input(0)->dtype()});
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
  Heads x{c.input(0), c.optional_input(1), c.optional_input(2)};
  if (x.k == nullptr) {
    x = {Unpack(c, x.q, 0, 3), Unpack(c, x.q, 1, 3), Unpack(c, x.q, 2, 3)};
  } else if (x.v == nullptr) {
    x = {x.q, Unpack(c, x.k, 0, 2), Unpack(c, x.k, 1, 2)};
  }
  Value* bias = Widened(c, c.optional_input(3));
  const auto biased = [&](Value* merged, Value* addend) {
    return SplitHeads(c, addend != nullptr ? c.Op("Add", {Widened(c, merged), addend}) : merged,
                      count);
  };
  Value* width = SizeAlong(c, x.q, -1);
  if (x.k->shape().rank() == 4) {
    // These come from an earlier step's cache, and have their biases already.
    if (bias != nullptr) bias = Cut(c, bias, 0, c.Ints({0}), width);
    return {biased(x.q, bias), x.k, x.v};
  }
  const std::vector<Value*> biases =
      bias != nullptr ? CutLastAxis(c, bias, {width, width, SizeAlong(c, x.v, -1)})
                      : std::vector<Value*>(3);
  return {biased(x.q, biases[0]), biased(x.k, biases[1]), biased(x.v, biases[2])};
}

// The scores ahead of the softmax. ONNX Runtime gives later keys the lowest float.
Value* MaskedScores(Builder& b, const Heads& heads, const AttentionOptions& options) {
  const AttentionStages stages = SpellOutAttention(b, heads, options);
  if (stages.visible == nullptr) return stages.masked;
  Value* lowest = b.Scalar(options.dtype, std::numeric_limits<float>::lowest());
  return b.Op("Where", {stages.visible, stages.masked, lowest});
}

Status MultiHeadAttention(ImportContext& c) {
  RefuseInput(c, 8, "past_sequence_length");
  RefuseInput(c, 9, "cache_indirection");
  Heads heads = TakeBiasedHeads(c);
  const bool has_key_for_each_query = heads.k->shape()[2] == heads.q->shape()[2];
  const DType dtype = c.input(0)->dtype();
  if (c.optional_input(6) != nullptr) {  // A cache keeps its type, so that it can grow in place.
    heads = {heads.q, c.Cast(heads.k, dtype), c.Cast(heads.v, dtype)};
  }
  Value* past_length = PrependPast(c, heads, c.optional_input(6), c.optional_input(7));
  const AttentionOptions options = TakeMasking(
      c, heads, {.padding = c.optional_input(4), .bias = c.optional_input(5), .dtype = dtype},
      past_length);
  RefuseTheRest(c, 10);

  const auto apply = [&](auto attend) {
    if (options.window_after < 0 || has_key_for_each_query) return attend(c, heads, options);
    return WithLastQueryApart(c, heads, options, attend);
  };
  std::vector<Value*> results{c.Cast(MergeHeads(c, apply(Attend)), dtype), c.Cast(heads.k, dtype),
                              c.Cast(heads.v, dtype)};
  if (c.num_outputs() > 3) {
    const std::optional<Type> declared = c.scope().DeclaredOutputType(3);
    const bool is_declared = declared && kFloatTypes.Has(declared->dtype);
    results.push_back(c.Cast(apply(MaskedScores), is_declared ? declared->dtype : dtype));
  }
  return c.Return(results);
}

const OnnxImporters kRows(
    {
        {"Attention", 1, Attention,
         "(input:T weights:T bias:T? mask_index:i32? past:T? attention_bias:T? "
         "past_sequence_length:i32? -> output:T present:T?) do_rotary:Int mask_filter_value:Float "
         "num_heads:Int! past_present_share_buffer:Int qkv_hidden_sizes:ListInt "
         "rotary_embedding_dim:Int scale:Float unidirectional=0",
         "Self-attention over several heads, with the projection of its input."},
        {"MultiHeadAttention", 1, MultiHeadAttention,
         "(query:T key:T? value:T? bias:T? key_padding_mask:i32? attention_bias:T? past_key:T? "
         "past_value:T? past_sequence_length:i32? cache_indirection:i32? -> output:T "
         "present_key:T? present_value:T? qk:QK?) mask_filter_value:Float num_heads:Int! "
         "scale:Float unidirectional=0",
         "Attention over several heads of projected queries, keys and values."},
    },
    "com.microsoft");

}  // namespace

AttentionOptions TakeMicrosoftOptions(ImportContext& c, DType dtype) {
  AttentionOptions options;
  if (dtype == DType::kF64) options.dtype = DType::kF64;
  if (const float scale = c.TakeFloat("scale", 0); scale != 0) options.scale = scale;
  return options;
}

void RefuseUnlessZero(ImportContext& c, std::string_view attribute) {
  if (c.TakeInt(attribute, 0) != 0) RefuseOption(c, fmt::format("the attribute \"{}\"", attribute));
}

Status AttendProjected(ImportContext& c, Value* q, Value* k, Value* v,
                       const AttentionPorts& ports) {
  RefuseUnlessZero(c, "past_present_share_buffer");
  const int64_t count = TakeHeadCount(c, "num_heads");
  Heads heads{SplitHeads(c, q, count), SplitHeads(c, k, count), SplitHeads(c, v, count)};
  Value* past = Widened(c, ports.past);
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
  const AttentionOptions options = TakeMasking(c, heads, ports, past_length);
  RefuseTheRest(c, c.num_inputs());

  Value* y = c.Cast(MergeHeads(c, Attend(c, heads, options)), ports.dtype);
  if (c.num_outputs() < 2) return c.Return(y);
  Value* present = Join(c, {Unsqueezed(c, heads.k, {0}), Unsqueezed(c, heads.v, {0})}, 0);
  return c.Return({y, c.Cast(present, ports.dtype)});
}

}  // namespace openatc
