// The importer of ONNX Runtime's GroupQueryAttention: a rotation, two caches and attention.
#include <algorithm>
#include <cmath>
#include <vector>

#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/microsoft_attention.h"

namespace openatc {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryCounts,
  kInputCount,
};

// The outputs of PlaceTokens.
struct Places {
  Value* lengths;
  Value* starts;
  Value* ends;
  Value* positions;
};

// Queries, keys and values as [batch, length, hidden] in float32: three tensors, or one packed one.
struct Projections {
  bool is_packed() const { return k == nullptr; }

  int64_t heads;
  int64_t key_heads;
  Value* q;
  Value* k;
  Value* v;
};

Projections TakeProjections(ImportContext& c) {
  const int64_t heads = TakeHeadCount(c, "num_heads");
  const int64_t key_heads = TakeHeadCount(c, "kv_num_heads");
  const bool is_packed = c.optional_input(kKey) == nullptr && c.optional_input(kValue) == nullptr;
  const auto part = [&](Input input) { return is_packed ? nullptr : Widened(c, c.input(input)); };
  return {heads, key_heads, Widened(c, c.input(kQuery)), part(kKey), part(kValue)};
}

Places Place(ImportContext& c, const Projections& x) {
  Value* sizes = Join(c, {SizeAlong(c, x.q, 1), SizeAlong(c, x.is_packed() ? x.q : x.k, 1)}, 0);
  const std::vector<Value*> places = c.MultiOp(
      "PlaceTokens",
      {c.Cast(c.input(kLastPositions), DType::kI32), sizes, c.optional_input(kQueryCounts)}, 4);
  return {places[0], places[1], places[2], places[3]};
}

float TakeEpsilon(ImportContext& c, std::string_view attribute, float fallback) {
  const float epsilon = c.TakeFloat(attribute, fallback);
  if (!std::isfinite(epsilon) || epsilon <= 0) {
    c.Fail(Invalid("{} is {}", attribute, epsilon).Fix("give a small positive number"));
  }
  return epsilon;
}

void NormalizeHeads(ImportContext& c, Projections& x) {
  const float epsilon = TakeEpsilon(c, "qk_norm_epsilon", 1e-6F);
  const float q_epsilon = TakeEpsilon(c, "q_norm_epsilon", epsilon);
  const float k_epsilon = TakeEpsilon(c, "k_norm_epsilon", epsilon);
  Value* q_weight = c.optional_input(kQueryNorm);
  Value* k_weight = c.optional_input(kKeyNorm);
  if (q_weight == nullptr && k_weight == nullptr) return;
  if (q_weight == nullptr || k_weight == nullptr) {
    c.Fail(
        Invalid("only one of q_norm_weight and k_norm_weight is given").Fix("give both or none"));
    return;
  }
  if (x.is_packed()) {
    Value* size = c.Op("Div", {SizeAlong(c, x.q, 2), c.Int(x.heads + (2 * x.key_heads))});
    Value* key_width = c.Op("Mul", {size, c.Int(x.key_heads)});
    const auto parts =
        CutLastAxis(c, x.q, {c.Op("Mul", {size, c.Int(x.heads)}), key_width, key_width});
    x = {x.heads, x.key_heads, parts[0], parts[1], parts[2]};
  }
  const auto normalized = [&](Value* merged, int64_t heads, Value* weight, float its_epsilon) {
    return MergeHeads(c,
                      c.Op("RMSNormalization", {SplitHeads(c, merged, heads), Widened(c, weight)},
                           {{"epsilon", its_epsilon}}));
  };
  x.q = normalized(x.q, x.heads, q_weight, q_epsilon);
  x.k = normalized(x.k, x.key_heads, k_weight, k_epsilon);
}

Value* RotaryPositions(ImportContext& c, const Projections& x, const Places& places) {
  Value* given = c.optional_input(kPositions);
  if (given == nullptr) return places.positions;
  if (c.optional_input(kQueryCounts) != nullptr) return given;
  // A first prompt counts on from the first position that is given.
  Value* length = SizeAlong(c, x.q, 1);
  Value* first = c.Op("Gather", {c.Op("Reshape", {given, c.Ints({-1})}), c.Int(0)});
  Value* is_first_prompt = c.Op("Equal", {c.Cast(c.input(kTotalLength), DType::kI64), length});
  return c.Op("Where", {is_first_prompt, c.Op("Add", {first, CountTo(c, length)}), given});
}

void Rotate(ImportContext& c, Projections& x, const Places& places) {
  const int64_t interleaved = c.TakeInt("rotary_interleaved", 0);
  if (c.TakeInt("do_rotary", 0) == 0) return;
  Value* positions = RotaryPositions(c, x, places);
  const auto turned = [&](Value* merged, int64_t heads, int64_t spared_heads) {
    return Rotated(c, merged, c.input(kCos), c.input(kSin), positions,
                   {{"interleaved", interleaved},
                    {"rotary_embedding_dim", -1},
                    {"num_heads", heads + spared_heads},
                    {"turned_heads", heads}});
  };
  if (x.is_packed()) {
    x.q = turned(x.q, x.heads + x.key_heads, x.key_heads);
    return;
  }
  x.q = turned(x.q, x.heads, 0);
  if (x.k->shape()[1] != x.q->shape()[1]) {  // There may be no new keys.
    positions = Cut(c, positions, 1, c.Ints({0}), SizeAlong(c, x.k, 1));
  }
  x.k = turned(x.k, x.key_heads, 0);
}

// Keys and values come in `dtype`. They are cast ahead of the views, which caches can read through.
Heads SplitAll(Builder& b, const Projections& x, DType dtype) {
  if (!x.is_packed()) {
    return {SplitHeads(b, x.q, x.heads), SplitHeads(b, b.Cast(x.k, dtype), x.key_heads),
            SplitHeads(b, b.Cast(x.v, dtype), x.key_heads)};
  }
  const auto parts = [&](Value* packed) {
    return b.MultiOp("Split",
                     {SplitHeads(b, packed, x.heads + (2 * x.key_heads)),
                      b.Ints({x.heads, x.key_heads, x.key_heads})},
                     3, {{"axis", 1}});
  };
  const std::vector<Value*> stored = parts(b.Cast(x.q, dtype));
  return {parts(x.q)[0], stored[1], stored[2]};
}

// How a cache holds its numbers: as they are, or as integers times a scale.
class CacheCoding {
 public:
  CacheCoding(ImportContext& c, std::string_view attribute, Input scale, int64_t bits,
              int64_t heads)
      : b_(c), bits_(bits) {
    const std::string kind = c.TakeString(attribute, "NONE");
    if (kind == "NONE") return;
    const Value* past = c.optional_input(kPastKey);
    const DType dtype = bits == 4 ? DType::kU8 : DType::kI8;
    if ((kind != "PER_TENSOR" && kind != "PER_CHANNEL") || (bits != 4 && bits != 8) ||
        (past != nullptr && past->dtype() != dtype)) {
      RefuseOption(c, fmt::format("{} \"{}\" with kv_cache_bit_width {} and a cache of {}",
                                  attribute, kind, bits, past != nullptr ? past->dtype() : dtype));
    }
    const Dims shape = kind == "PER_TENSOR" ? Dims{1} : Dims{heads, 1, -1};
    scale_ = c.Op("Reshape", {c.input(scale), c.Ints(shape)});
  }

  bool is_plain() const { return scale_ == nullptr; }

  Value* Encode(Value* x) const {
    if (is_plain()) return x;
    const double half = bits_ == 4 ? 8 : 128;
    Value* levels = b_.Op("Clip", {b_.Op("Round", {b_.Op("Div", {Widened(b_, x), scale_})}),
                                   Number(-half), Number(half - 1)});
    if (bits_ == 8) return b_.Cast(levels, DType::kI8);
    // Two to a byte, each raised by 8, with the first in the low bits.
    const auto every_other = [&](int64_t first) {
      return b_.Op("Slice", {b_.Op("Add", {levels, Number(8)}), b_.Ints({first}),
                             b_.Ints({INT64_MAX}), b_.Ints({3}), b_.Ints({2})});
    };
    return b_.Cast(b_.Op("Add", {every_other(0), b_.Op("Mul", {every_other(1), Number(16)})}),
                   DType::kU8);
  }

  Value* Decode(Value* cache) const {
    if (is_plain()) return cache;
    Value* levels = b_.Cast(cache, DType::kF32);
    if (bits_ == 4) {
      Value* bytes = Unsqueezed(b_, levels, {4});
      Value* high = b_.Op("Floor", {b_.Op("Div", {bytes, Number(16)})});
      Value* low = b_.Op("Sub", {bytes, b_.Op("Mul", {high, Number(16)})});
      Value* both = b_.Op("Reshape", {Join(b_, {low, high}, 4), b_.Ints({0, 0, 0, -1})});
      levels = b_.Op("Sub", {both, Number(8)});
    }
    return b_.Op("Mul", {levels, scale_});
  }

 private:
  Value* Number(double value) const { return b_.Scalar(DType::kF32, value); }

  Builder& b_;
  int64_t bits_;
  Value* scale_ = nullptr;
};

struct Cached {
  Value* present;
  Value* read;  // by attention
};

// `window` is 0 for a cache that keeps every token.
Cached Store(ImportContext& c, Value* update, Value* past, const Places& places, int64_t window) {
  Value* total = c.input(kTotalLength);
  if (window > 0) {
    const auto results =
        c.MultiOp("SlideCache", {update, places.lengths, places.starts, total, past}, 2,
                  {{"window", window}});
    return {results[0], results[1]};
  }
  Value* present = c.Op("AppendToCache", {update, places.ends, total, past});
  return {present, past != nullptr && update->shape()[2] == 0 ? past : present};
}

// Counts keys from the first that SlideCache lets the step reach.
void SkipEvictedKeys(Builder& b, const Heads& heads, AttentionOptions& options) {
  Value* first =
      b.Op("Max", {b.Op("Sub", {options.starts, b.Int(options.window_before)}), b.Int(0)});
  options.starts = b.Op("Sub", {options.starts, first});
  options.lengths = b.Op("Sub", {options.lengths, first});
  Value* bias = options.mask;
  if (bias == nullptr) return;
  Value* keys = SizeAlong(b, heads.k, 2);
  Value* width = SizeAlong(b, bias, 3);
  Value* columns = b.Op("Add", {b.Op("Reshape", {first, b.Ints({-1, 1, 1, 1})}), CountTo(b, keys)});
  // Only the rows past a sequence's length may lack a column.
  Value* is_unused = b.Op("Not", {KeysWithin(b, heads, options.lengths)});
  columns = b.Op("Where", {is_unused, b.Int(0), columns});
  Value* rows =
      Join(b, {SizeAlong(b, heads.q, 0), SizeAlong(b, bias, 1), SizeAlong(b, bias, 2)}, 0);
  options.mask = b.Op("GatherElements",
                      {b.Op("Expand", {bias, Join(b, {rows, width}, 0)}),
                       b.Op("Expand", {columns, Join(b, {rows, keys}, 0)})},
                      {{"axis", 3}});
}

AttentionOptions TakeOptions(ImportContext& c, const Places& places) {
  AttentionOptions options = TakeMicrosoftOptions(c, c.input(kQuery)->dtype());
  options.softcap = c.TakeFloat("softcap", 0);
  options.mask = c.optional_input(kBias);
  if (c.TakeInt("smooth_softmax", 0) == 1) options.sinks = c.Scalar(options.dtype, 0);
  if (Value* sinks = c.optional_input(kSinks)) options.sinks = sinks;
  options.lengths = places.lengths;
  options.starts = places.starts;
  const bool is_causal = c.TakeInt("causal", 1) != 0;
  if (is_causal) options.window_after = 0;
  if (const int64_t window = c.TakeInt("local_window_size", -1); window != -1) {
    if (!is_causal || window < 1) {
      RefuseOption(c, fmt::format("local_window_size {} with causal {:d}", window, is_causal));
    }
    options.window_before = std::clamp<int64_t>(window, 1, INT32_MAX) - 1;
  }
  return options;
}

// Before the softmax (1) or after it (2), with 0 for the keys that a query does not see.
Value* ShownScores(ImportContext& c, const Heads& heads, const AttentionOptions& options,
                   int64_t mode) {
  if (mode != 1 && mode != 2) {
    return c.Fail(Invalid("qk_output is {}", mode).Fix("use 1 or 2, or drop the output"));
  }
  const AttentionStages stages = SpellOutAttention(c, heads, options);
  Value* shown = c.Op("Where", {stages.visible, mode == 1 ? stages.masked : stages.weights,
                                c.Scalar(options.dtype, 0)});
  Value* total = c.Op("Reshape", {c.Cast(c.input(kTotalLength), DType::kI64), c.Ints({1})});
  return Cut(c, shown, 3, c.Ints({0}), total);
}

Status GroupQueryAttention(ImportContext& c) {
  const DType dtype = c.input(kQuery)->dtype();
  Projections x = TakeProjections(c);
  const Places places = Place(c, x);
  NormalizeHeads(c, x);
  Rotate(c, x, places);
  AttentionOptions options = TakeOptions(c, places);
  const int64_t bits = c.TakeInt("kv_cache_bit_width", 0);
  const CacheCoding k_coding(c, "k_quant_type", kKeyScale, bits, x.key_heads);
  const CacheCoding v_coding(c, "v_quant_type", kValueScale, bits, x.key_heads);
  const bool slides = c.TakeInt("sliding_window_cache", 0) != 0;
  const int64_t mode = c.TakeInt("qk_output", 0);
  if (slides && options.window_before < 0) {
    return Invalid("sliding_window_cache is set without a window").Fix("set local_window_size");
  }
  if (slides && c.num_outputs() > 3) RefuseOption(c, "output_qk with sliding_window_cache");
  RefuseTheRest(c, kInputCount);

  Heads heads = SplitAll(c, x, dtype);
  const int64_t window = slides ? options.window_before + 1 : 0;
  const Cached k = Store(c, k_coding.Encode(heads.k), c.optional_input(kPastKey), places, window);
  const Cached v = Store(c, v_coding.Encode(heads.v), c.optional_input(kPastValue), places, window);
  heads.k = k_coding.Decode(k.read);
  heads.v = v_coding.Decode(v.read);
  if (slides) SkipEvictedKeys(c, heads, options);
  std::vector<Value*> results{c.Cast(MergeHeads(c, Attend(c, heads, options)), dtype), k.present,
                              v.present};
  if (c.num_outputs() > 3) results.push_back(c.Cast(ShownScores(c, heads, options, mode), dtype));
  return c.Return(results);
}

const OnnxImporters kRows(
    {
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
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
