// Reading at positions that a tensor gives.
#include "opp/index/lookup.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// Resolves all indices into scratch memory, and copies only if none is out of range.
class GatheringKernel : public Kernel {
 public:
  bool Unprepare() override { return true; }

  Status Run(RunContext& c) final {
    auto* positions = c.scratch<int64_t>();
    RETURN_IF_ERROR(resolve_(c.input(1), c.input(0).dims(), axis_, positions));
    GatherBlocks(c.input(0).raw(), layout_, {positions, count_}, c.output(0).raw(), c.pool());
    return OkStatus();
  }

 protected:
  using Resolver = Status (*)(const Tensor&, DimsRef, int, int64_t*);

  Status Plan(PrepareContext& c, Resolver resolve, int axis, int64_t count, BlockLayout layout) {
    resolve_ = resolve;
    axis_ = axis;
    count_ = count;
    layout_ = layout;
    c.RequestScratch(count_ * sizeof(int64_t));
    return OkStatus();
  }

 private:
  Resolver resolve_ = nullptr;
  int axis_ = 0;
  size_t count_ = 0;
  BlockLayout layout_;
};

void GatherPorts(OpDeclaration& op) {
  op.INPUT(data, "T")
      .INPUT(indices, "Tind")
      .OUTPUT(output, "T")
      .DATATYPE(T, kAllTypes)
      .DATATYPE(Tind, kIndexTypes);
}

// An index that is out of range leaves the elements unknown, for the kernel to report.
void GatherSymbolically(InferContext& c, int axis) {
  if (!TracksElements(c.dtype(0), c.output(0).shape)) return;
  const auto data = c.elements(0);
  const auto indices = c.elements(1);
  if (!data || !indices || data->empty()) return;
  const Dims dims = c.shape(0).ToDims();
  const int64_t size = dims[axis];
  const int64_t inner = Product(DimsRef(dims).drop_front(axis + 1));
  std::vector<Dim> picked;
  for (auto row = data->begin(); row != data->end(); row += size * inner) {
    for (const Dim index : *indices) {
      if (!index.is_constant() || index.value() < -size || index.value() >= size) return;
      const auto block = row + ((index.value() + size) % size * inner);
      picked.insert(picked.end(), block, block + inner);
    }
  }
  c.SetElements(0, picked);
}

Status InferGather(InferContext& c) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  RETURN_IF_ERROR(c.SetShape(0, ReplaceAxis(c.shape(0), axis, c.shape(1))));
  GatherSymbolically(c, axis);
  return OkStatus();
}

class GatherKernel final : public GatheringKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c));
    return Plan(c, ResolveAlongAxis, axis, Product(c.dims(1)),
                BlockLayout::Around(c.dtype(0), c.dims(0), axis));
  }
};

REG_OP(Gather)
    .Doc("Takes slices along an axis, by index.")
    .With(GatherPorts)
    .ATTR(axis, Int, 0)
    .Infer(InferGather)
    .PicksFromInput()
    .MovesData()
    .Kernel<GatherKernel>();

Status InferGatherElements(InferContext& c) {
  ASSIGN_OR_RETURN(const Shape y, SelectedElements(c));
  return c.SetShape(0, y);
}

class GatherElementsKernel final : public GatheringKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c));
    return Plan(c, ResolveElements, axis, Product(c.dims(1)), {.block_bytes = SizeOf(c.dtype(0))});
  }
};

REG_OP(GatherElements)
    .Doc("Takes one element for each index, along an axis.")
    .With(GatherPorts)
    .ATTR(axis, Int, 0)
    .Infer(InferGatherElements)
    .PicksFromInput()
    .MovesData()
    .Kernel<GatherElementsKernel>();

Status InferGatherND(InferContext& c) {
  ASSIGN_OR_RETURN(const Shape y, SelectedBlocks(c, c.attrs().Int("batch_dims")));
  return c.SetShape(0, y);
}

class GatherNDKernel final : public GatheringKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const int64_t count = c.shape(1).DropBack(1).NumElements().value();
    const size_t block_bytes = Product(c.output_dims(0)) / count * SizeOf(c.dtype(0));
    return Plan(c, ResolveTuples, static_cast<int>(c.attrs().Int("batch_dims")), count,
                {.block_bytes = block_bytes});
  }
};

REG_OP(GatherND)
    .Doc("Takes elements or slices by tuples of indices.")
    .With(GatherPorts)
    .ATTR(batch_dims, Int, 0)
    .Infer(InferGatherND)
    .PicksFromInput()
    .MovesData()
    .Kernel<GatherNDKernel>();

}  // namespace
}  // namespace openatc
