// Importers of ONNX Runtime's rotary position embeddings.
#include <llvm/ADT/STLExtras.h>

#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/microsoft_attention.h"

namespace openatc {
namespace {

// Without `positions`, the tables have a row for each token.
Status Rotate(ImportContext& c, Value* cos, Value* sin, Value* positions) {
  RefuseUnlessZero(c, "is_packed_batching");
  if (c.TakeFloat("scale", 1) != 1) RefuseOption(c, "a \"scale\" other than 1");
  Attributes attrs;
  for (const char* name : {"interleaved", "num_heads", "rotary_embedding_dim"}) {
    attrs.Set(name, c.TakeInt(name, 0));
  }
  RefuseTheRest(c, 4);
  return c.Return(Rotated(c, c.input(0), cos, sin, positions, std::move(attrs)));
}

Status RotaryEmbedding(ImportContext& c) {
  Value* positions = c.input(1);
  if (const int rank = positions->shape().rank(); rank == 0 || rank == 1) {
    Value* first = c.Op("Reshape", {positions, c.Ints({1, 1})});
    positions = c.Op("Add", {first, CountTo(c, SizeAlong(c, c.input(0), -2))});
  }
  return Rotate(c, c.input(2), c.input(3), positions);
}

// For each pair of features, which of a token's three positions turns it.
Dims TakePositionKinds(ImportContext& c) {
  constexpr int64_t kMaxPairs = 1 << 16;
  const Dims sections = c.TakeInts("mrope_section").value_or(Dims());
  const int64_t layout = c.TakeInt("mrope_layout", 0);
  const auto is_count = [](int64_t size) { return size >= 0 && size <= kMaxPairs; };
  if (sections.size() != 3 || !llvm::all_of(sections, is_count) || (layout != 0 && layout != 1)) {
    c.Fail(Invalid("mrope_section is {} and mrope_layout {}", ToString(sections), layout)
               .Fix("give three numbers of pairs, and the layout 0 or 1"));
    return {};
  }
  Dims kinds;
  for (int kind = 0; kind < 3; ++kind) kinds.append(sections[kind], kind);
  if (layout == 0) return kinds;
  for (int64_t pair = 0; pair < std::ssize(kinds); ++pair) {
    kinds[pair] = pair / 3 < sections[pair % 3] ? pair % 3 : 0;
  }
  return kinds;
}

Status MRotaryEmbedding(ImportContext& c) {
  const Dims kinds = TakePositionKinds(c);
  const Dim any = Dim::Unknown();
  ExpectDims(c, c.input(1), {3, any, any}, "position_ids");
  ExpectDims(c, c.input(2), {any, std::ssize(kinds)}, "cos_cache");
  // Gather would count a negative position from the end, so it is given one past the end instead.
  Value* given = c.input(1);
  Value* checked =
      c.Op("Where", {c.Op("Less", {given, c.Int(0)}), SizeAlong(c, c.input(2), 0), given});
  Value* by_token = c.Op("Transpose", {checked}, {{"perm", Dims{1, 2, 0}}});
  Value* by_pair = c.Op("Gather", {by_token, c.Ints(kinds)}, {{"axis", 2}});
  Value* rows = c.Op("Reshape", {by_pair, c.Ints({-1, std::ssize(kinds)})});
  const auto angles = [&](Value* table) {
    return c.Op("Reshape", {c.Op("GatherElements", {table, rows}), c.Op("Shape", {by_pair})},
                {{"allowzero", 1}});
  };
  return Rotate(c, angles(c.input(2)), angles(c.input(3)), nullptr);
}

const OnnxImporters kRows(
    {
        {"MRotaryEmbedding", 1, MRotaryEmbedding,
         "(input:T position_ids:i64 cos_cache:T sin_cache:T -> output:T) interleaved:Int "
         "is_packed_batching:Int mrope_layout:Int mrope_section:ListInt! num_heads:Int "
         "rotary_embedding_dim:Int scale:Float",
         "Rotates pairs of features by a token's position in time, height or width."},
        {"RotaryEmbedding", 1, RotaryEmbedding,
         "(input:T position_ids:i64 cos_cache:T sin_cache:T -> output:T) interleaved:Int "
         "is_packed_batching:Int num_heads:Int rotary_embedding_dim:Int scale:Float",
         "Rotates pairs of features by angles that depend on the position."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
