// Operators that repeat their input.
#include "opp/movement/copy_kernel.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Window BroadcastWindow(DimsRef dims, size_t rank) {
  Window window = Window::Dense(dims);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) window.strides[i] = 0;
  }
  window.strides.insert(window.strides.begin(), rank - dims.size(), 0);
  return window;
}

Status InferExpand(InferContext& c) {
  const auto target = c.ints(1);
  if (!target) return OkStatus();
  RETURN_IF_ERROR(ExpectNotNegative(*target, "the shape"));
  ASSIGN_OR_RETURN(const Shape y, Broadcast(c.shape(0), Shape(*target)));
  RETURN_IF_ERROR(c.SetShape(0, y));
  PassElements(c, 0, [&](DimsRef dims) { return BroadcastWindow(dims, y.rank()); });
  return OkStatus();
}

class ExpandKernel final : public CopyKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims dims = c.output_dims(0);
    ReadWindow(dims, BroadcastWindow(c.dims(0), dims.size()));
    return OkStatus();
  }
};

REG_OP(Expand)
    .Doc("Broadcasts the input with a shape.")
    .INPUT(input, "T")
    .INPUT(shape, "i64")
    .OUTPUT(output, "T")
    .DATATYPE(T, kAllTypes)
    .Infer(InferExpand)
    .MovesData()
    .Kernel<ExpandKernel>();

Status InferTile(InferContext& c) {
  Shape y = c.shape(0);
  const auto repeats = c.ints(1);
  if (!repeats) return c.SetShape(0, Shape::OfRank(y.rank()));
  if (static_cast<int>(repeats->size()) != y.rank()) {
    return Invalid("repeats {} does not have an entry for each axis of {}", Shape(*repeats), y);
  }
  RETURN_IF_ERROR(ExpectNotNegative(*repeats, "repeats"));
  for (int i = 0; i < y.rank(); ++i) y.Set(i, y[i] * (*repeats)[i]);
  return c.SetShape(0, y);
}

class TileKernel final : public CopyKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims x = c.dims(0);
    const Dims y = c.output_dims(0);
    const Dims strides = RowMajorStrides(x);
    Dims dims;
    Window from;
    for (size_t i = 0; i < x.size(); ++i) {
      dims.append({y[i] / x[i], x[i]});
      from.strides.append({0, strides[i]});
    }
    ReadWindow(dims, from);
    return OkStatus();
  }
};

REG_OP(Tile)
    .Doc("Repeats the input along each axis.")
    .INPUT(input, "T")
    .INPUT(repeats, "i64")
    .OUTPUT(output, "T")
    .DATATYPE(T, kAllTypes)
    .Infer(InferTile)
    .MovesData()
    .Kernel<TileKernel>();

}  // namespace
}  // namespace openatc
