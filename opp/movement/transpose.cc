// Operators that reorder axes, or parts of them.
#include <algorithm>

#include "opp/movement/copy_kernel.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Dims Permuted(DimsRef values, DimsRef perm) {
  Dims result;
  for (const int64_t axis : perm) result.push_back(values[axis]);
  return result;
}

Window PermutedWindow(DimsRef dims, DimsRef perm) {
  return {.strides = Permuted(RowMajorStrides(dims), perm)};
}

Result<Dims> PermutationOf(const Attributes& attrs, int rank) {
  const auto listed = OptionalInts(attrs, "perm");
  if (listed && static_cast<int>(listed->size()) != rank) {
    return Invalid("perm {} does not fit an input of rank {}", ToString(*listed), rank);
  }
  ASSIGN_OR_RETURN(Dims perm, AxesOrAll(listed, rank));
  if (!listed) std::reverse(perm.begin(), perm.end());
  return perm;
}

Status InferTranspose(InferContext& c) {
  const Shape& x = c.shape(0);
  if (!x.has_rank() && !c.attrs().Has("perm")) return OkStatus();
  const int rank = x.has_rank() ? x.rank() : static_cast<int>(c.attrs().Ints("perm").size());
  ASSIGN_OR_RETURN(const Dims perm, PermutationOf(c.attrs(), rank));
  Shape y;
  for (const int64_t axis : perm) y.push_back(x[axis]);
  RETURN_IF_ERROR(c.SetShape(0, y));
  PassElements(c, 0, [&](DimsRef dims) { return PermutedWindow(dims, perm); });
  return OkStatus();
}

class TransposeKernel final : public CopyKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const Dims perm, PermutationOf(c.attrs(), c.shape(0).rank()));
    ReadWindow(c.output_dims(0), PermutedWindow(c.dims(0), perm));
    return OkStatus();
  }
};

REG_OP(Transpose)
    .Doc("Reorders the axes; by default, reverses them.")
    .INPUT(data, "T")
    .OUTPUT(transposed, "T")
    .OPTIONAL_ATTR(perm, ListInt)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .Infer(InferTranspose)
    .MovesData()
    .Kernel<TransposeKernel>();

Result<int64_t> BlockSizeOf(const OperandContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 4, "the input"));
  const int64_t block = c.attrs().Int("blocksize");
  if (block < 1 || block > INT32_MAX) return Invalid("blocksize {} is out of range", block);
  return block;
}

Result<Dim> DivideAxis(const Shape& x, int axis, int64_t divisor) {
  if (x[axis].is_constant() && x[axis].value() % divisor != 0) {
    return Invalid("axis {} of {} is not a multiple of {}", axis, x, divisor);
  }
  return FloorDiv(x[axis], divisor);
}

Status InferDepthToSpace(InferContext& c) {
  RETURN_IF_ERROR(ChoiceIndex(c.attrs(), "mode", {"DCR", "CRD"}).status());
  ASSIGN_OR_RETURN(const int64_t block, BlockSizeOf(c));
  const Shape& x = c.shape(0);
  ASSIGN_OR_RETURN(const Dim channels, DivideAxis(x, 1, block * block));
  return c.SetShape(0, {x[0], channels, x[2] * block, x[3] * block});
}

class DepthToSpaceKernel final : public CopyKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const int64_t block = c.attrs().Int("blocksize");
    const Dims x = c.dims(0);
    const int64_t channels = x[1] / (block * block);
    // The block's column goes outside the image's, so that the inner loop is long.
    const bool depth_first = c.attrs().String("mode") == "DCR";
    const Window from =
        depth_first
            ? PermutedWindow({x[0], block, block, channels, x[2], x[3]}, {0, 3, 4, 1, 2, 5})
            : PermutedWindow({x[0], channels, block, block, x[2], x[3]}, {0, 1, 4, 2, 3, 5});
    AddCopy({x[0], channels, x[2], block, block, x[3]}, from,
            PermutedWindow({x[0], channels, x[2], block, x[3], block}, {0, 1, 2, 3, 5, 4}));
    return OkStatus();
  }
};

REG_OP(DepthToSpace)
    .Doc("Moves blocks of channels into height and width.")
    .INPUT(input, "T")
    .OUTPUT(output, "T")
    .REQUIRED_ATTR(blocksize, Int)
    .ATTR(mode, String, "DCR")
    .DATATYPE(T, kAllTypes)
    .Infer(InferDepthToSpace)
    .MovesData()
    .Kernel<DepthToSpaceKernel>();

Status InferSpaceToDepth(InferContext& c) {
  RETURN_IF_ERROR(ChoiceIndex(c.attrs(), "mode", {"DCR", "CRD"}).status());
  ASSIGN_OR_RETURN(const int64_t block, BlockSizeOf(c));
  const Shape& x = c.shape(0);
  ASSIGN_OR_RETURN(const Dim height, DivideAxis(x, 2, block));
  ASSIGN_OR_RETURN(const Dim width, DivideAxis(x, 3, block));
  return c.SetShape(0, {x[0], x[1] * (block * block), height, width});
}

class SpaceToDepthKernel final : public CopyKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const int64_t block = c.attrs().Int("blocksize");
    const Dims x = c.dims(0);
    const Dims split{x[0], x[1], x[2] / block, block, x[3] / block, block};
    const bool depth_first = c.attrs().String("mode") == "DCR";
    const Dims perm = depth_first ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
    ReadWindow(Permuted(split, perm), PermutedWindow(split, perm));
    return OkStatus();
  }
};

REG_OP(SpaceToDepth)
    .Doc("Moves blocks of height and width into channels.")
    .INPUT(input, "T")
    .OUTPUT(output, "T")
    .REQUIRED_ATTR(blocksize, Int)
    .ATTR(mode, String, "DCR")
    .DATATYPE(T, kAllTypes)
    .Infer(InferSpaceToDepth)
    .MovesData()
    .Kernel<SpaceToDepthKernel>();

}  // namespace
}  // namespace openatc
