// Constants, shapes and the movement of elements.
#include <algorithm>
#include <limits>
#include <numeric>

#include "opp/shape/computed_target.h"
#include "parser/ge/lowering.h"

namespace openatc {
namespace {

Value* LowerConst(Lowering& c) { return c.Constant(c.attrs.Get("value").AsTensor()); }

Value* LowerReshape(Lowering& c) {
  Value* x = c.input(0);
  Value* shape = c.IndexList(c.input(1));
  const int64_t axis = c.attrs.Int("axis");
  const int64_t count = c.attrs.Int("num_axes");
  if (axis == 0 && count == -1) return AddReshape(c, x, shape);
  const int rank = c.RankOf(x);
  const int64_t begin = axis < 0 ? axis + rank + 1 : axis;
  if (begin < 0 || begin > rank || count < -1 || count > rank - begin) {
    return c.Fail(Invalid("axis {} and num_axes {} do not fit rank {}", axis, count, rank)
                      .Fix("choose a run of dims that the input has"));
  }
  Value* before = c.Op("Shape", {x}, {{"end", begin}});
  Value* after = c.Op("Shape", {x}, {{"start", count == -1 ? rank : begin + count}});
  return AddReshape(c, x, c.Op("Concat", {before, shape, after}, {{"axis", 0}}));
}

Value* LowerSqueeze(Lowering& c) {
  const DimsRef axes = c.attrs.Ints("axis");
  return c.Op("Squeeze", {c.input(0), axes.empty() ? nullptr : c.Ints(axes)});
}

Value* LowerSplit(Lowering& c) {
  const int64_t parts = c.attrs.Int("num_split");
  const int64_t axis = c.attrs.Int("split_dim");
  const Dim size = c.input(0)->shape()[axis];
  if (parts < 1 || parts != c.num_outputs || (size.is_constant() && size.value() % parts != 0)) {
    return c.Fail(
        Invalid("cannot split {} into {} equal parts for {} outputs", size, parts, c.num_outputs)
            .Fix("make num_split divide the axis, and create as many instances of y"));
  }
  c.more_outputs =
      c.MultiOp("Split", c.inputs, c.num_outputs, {{"axis", axis}, {"num_outputs", parts}});
  Value* first = c.more_outputs.front();
  c.more_outputs.erase(c.more_outputs.begin());
  return first;
}

// `x`, with its axes [middle, last) moved ahead of [first, middle).
Value* Rotate(Lowering& c, Value* x, int64_t first, int64_t middle, int64_t last) {
  if (first == middle || middle == last || last > c.RankOf(x)) return x;
  Dims perm(c.RankOf(x));
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + first, perm.begin() + middle, perm.begin() + last);
  return c.Op("Transpose", {x}, {{"perm", perm}});
}

Value* LowerGather(Lowering& c) {
  Value* x = c.input(0);
  Value* indices = c.input(1);
  const Dims axes = c.ConstantInts(c.input(2), "axis");
  if (axes.size() != 1) return c.Fail(Invalid("axis is not one number").Fix("give it one element"));
  int64_t batch = c.attrs.Int("batch_dims");
  if (batch == 0) return c.Op("Gather", {x, indices}, {{"axis", axes[0]}});
  const int index_rank = c.RankOf(indices);
  if (batch < 0) batch += index_rank;
  const Result<int> axis = NormalizeAxis(axes[0], c.RankOf(x));
  if (!axis.ok() || batch < 0 || batch > *axis || batch > index_rank) {
    return c.Fail(Invalid("axis {} and batch_dims {} do not fit the inputs", axes[0], batch)
                      .Fix("gather along an axis that comes after the batch dims"));
  }
  Value* tuples = c.Op("Unsqueeze", {c.Cast(indices, DType::kI64), c.Ints({-1})});
  Value* picked =
      c.Op("GatherND", {Rotate(c, x, batch, *axis, *axis + 1), tuples}, {{"batch_dims", batch}});
  return Rotate(c, picked, batch, index_rank, index_rank + *axis - batch);
}

Value* LowerSlice(Lowering& c) {
  Value* starts = c.IndexList(c.input(1));
  Value* sizes = c.IndexList(c.input(2));
  Value* ends =
      c.Op("Where", {c.Op("Equal", {sizes, c.Int(-1)}), c.Int(std::numeric_limits<int64_t>::max()),
                     c.Op("Add", {starts, sizes})});
  return c.Op("Slice", {c.input(0), starts, ends});
}

Value* Transposed(Lowering& c, DimsRef perm) {
  const Result<Dims> axes = NormalizeAxes(perm, static_cast<int>(perm.size()));
  return axes.ok() ? c.Op("Transpose", {c.input(0)}, {{"perm", *axes}}) : c.Fail(axes.status());
}

const Lowerings kRows({
    {"Const", LowerConst},
    {"Constant", LowerConst},
    {"Reshape", LowerReshape},
    {"Squeeze", LowerSqueeze},
    {"SplitD", LowerSplit},
    {"GatherV2", LowerGather},
    {"Slice", LowerSlice},
    {"Identity", [](Lowering& c) { return c.input(0); }},
    {"Shape", [](Lowering& c) { return c.Cast(c.Op("Shape", c.inputs), c.TypeAttr("dtype")); }},
    {"Transpose", [](Lowering& c) { return Transposed(c, c.ConstantInts(c.input(1), "perm")); }},
    {"TransposeD", [](Lowering& c) { return Transposed(c, c.attrs.Ints("perm")); }},
    {"Unsqueeze",
     [](Lowering& c) { return c.Op("Unsqueeze", {c.input(0), c.Ints(c.attrs.Ints("axes"))}); }},
    {"ConcatD",
     [](Lowering& c) { return c.Op("Concat", c.inputs, {{"axis", c.attrs.Int("concat_dim")}}); }},
    {"Flatten",
     [](Lowering& c) { return c.Op("Flatten", c.inputs, {{"axis", c.attrs.Int("axis")}}); }},
});

}  // namespace
}  // namespace openatc
