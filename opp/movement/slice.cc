// Taking evenly spaced elements along some axes.
#include <algorithm>
#include <numeric>

#include "opp/movement/copy_kernel.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// No axis is this long, and sums of two such numbers do not overflow.
constexpr int64_t kFar = int64_t{1} << 61;

struct Cut {
  int64_t axis;
  Dim start;
  Dim count;
  int64_t step;
};

// Counts a negative `bound` from the end, and clamps it to [low, high]. On an empty axis `high`
// may be the lower one, and wins.
Dim Position(Dim bound, Dim size, int64_t low, Dim high) {
  if (ProvablyAtLeast(bound, kFar)) return high;
  if (ProvablyAtLeast(-kFar, bound)) return Min(low, high);
  // The sign of these two depends on whether the axis is empty, but then all bounds are alike.
  if (bound + size == 0) bound = 0;
  if (bound == size - 1 && !bound.is_constant()) bound = -1;
  if (ProvablyAtLeast(bound, 0)) return Min(bound, high);
  if (!ProvablyAtLeast(-1, bound)) return Dim::Unknown();
  const Dim position = Max(bound + size, low);
  return ProvablyAtLeast(high, low) ? position : Min(position, high);
}

Result<Cut> MakeCut(int64_t axis, Dim size, Dim start, Dim end, Dim step_value) {
  if (!step_value.is_constant()) return Cut{axis, Dim::Unknown(), Dim::Unknown(), 1};
  const int64_t step = std::clamp(step_value.value(), -kFar, kFar);
  if (step == 0) return Invalid("the step along axis {} is 0", axis);
  if (step > 0) {
    const Dim first = Position(start, size, 0, size);
    return Cut{axis, first, CeilDiv(Max(Position(end, size, 0, size) - first, 0), step), step};
  }
  const Dim first = Position(start, size, 0, size - 1);
  return Cut{axis, first, CeilDiv(Max(first - Position(end, size, -1, size - 1), 0), -step), step};
}

using Values = std::optional<DimList>;
using Cuts = std::optional<SmallVector<Cut, 4>>;

// `read` gives the values of an input. Nothing if it is not known which axes are cut.
Result<Cuts> CutsOf(const OperandContext& c, FunctionRef<Values(int)> read) {
  const Values starts = read(1);
  const Values ends = read(2);
  const size_t count = starts ? starts->size() : 0;
  DimList leading(count);
  std::iota(leading.begin(), leading.end(), int64_t{0});
  const Values listed = c.has_input(3) ? read(3) : leading;
  const Values steps = c.has_input(4) ? read(4) : DimList(count, 1);
  if (!starts || !ends || !listed || !steps || !Shape(*listed).is_static()) return Cuts();
  if (ends->size() != count || listed->size() != count || steps->size() != count) {
    return Invalid("starts {}, ends {}, axes {} and steps {} differ in length", Shape(*starts),
                   Shape(*ends), Shape(*listed), Shape(*steps));
  }
  const Shape& x = c.shape(0);
  ASSIGN_OR_RETURN(const Dims axes, NormalizeAxes(Shape(*listed).ToDims(), x.rank()));
  SmallVector<Cut, 4> cuts;
  for (size_t i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(const Cut cut,
                     MakeCut(axes[i], x[axes[i]], (*starts)[i], (*ends)[i], (*steps)[i]));
    cuts.push_back(cut);
  }
  return cuts;
}

Window WindowOf(DimsRef dims, ArrayRef<Cut> cuts) {
  Window window = Window::Dense(dims);
  for (const Cut& cut : cuts) {
    window = window.Shifted(cut.axis, cut.start.value());
    // A step that is never taken may be huge.
    if (cut.count.value() > 1) window.strides[cut.axis] *= cut.step;
  }
  return window;
}

Status InferSlice(InferContext& c) {
  ASSIGN_OR_RETURN(const auto cuts, CutsOf(c, [&](int input) { return c.ints(input); }));
  if (!cuts) return c.SetShape(0, Shape::OfRank(c.shape(0).rank()));
  Shape y = c.shape(0);
  bool has_constant_starts = true;
  for (const Cut& cut : *cuts) {
    y.Set(cut.axis, cut.count);
    has_constant_starts = has_constant_starts && cut.start.is_constant();
  }
  RETURN_IF_ERROR(c.SetShape(0, y));
  if (has_constant_starts) PassElements(c, 0, [&](DimsRef dims) { return WindowOf(dims, *cuts); });
  return OkStatus();
}

class SliceKernel final : public CopyKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const auto read = [&](int input) -> Values {
      const Dims values = c.constant(input)->ToInts();
      return DimList(values.begin(), values.end());
    };
    ASSIGN_OR_RETURN(const auto cuts, CutsOf(c, read));
    CHECK_THAT(cuts.has_value());
    ReadWindow(c.output_dims(0), WindowOf(c.dims(0), *cuts));
    return OkStatus();
  }
};

REG_OP(Slice)
    .Doc("Takes a range, with a step, of each of the given axes.")
    .INPUT(data, "T")
    .INPUT(starts, "Tstarts")
    .INPUT(ends, "Tends")
    .OPTIONAL_INPUT(axes, "Taxes")
    .OPTIONAL_INPUT(steps, "Tsteps")
    .OUTPUT(output, "T")
    .DATATYPE(T, kAllTypes)
    .DATATYPE(Tstarts, kIndexTypes)
    .DATATYPE(Tends, kIndexTypes)
    .DATATYPE(Taxes, kIndexTypes)
    .DATATYPE(Tsteps, kIndexTypes)
    .Infer(InferSlice)
    .PicksFromInput()
    .MovesData()
    .Kernel<SliceKernel>();

}  // namespace
}  // namespace openatc
