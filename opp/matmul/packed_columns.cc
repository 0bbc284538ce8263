#include "opp/matmul/packed_columns.h"

#include "kernels/gemm/gemm_core.h"
#include "opp/index/lookup.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferColumnType(InferContext& c) {
  c.output(0).dtype = PackedColumns::Of(c.attrs()).ResultType(c.dtype(0));
  return OkStatus();
}

Status InferGatherColumns(InferContext& c) {
  const PackedColumns matrix = PackedColumns::Of(c.attrs());
  if (!matrix.Fits(c.dtype(0), c.shape(0))) {
    return Invalid("{} is no packed {} x {} matrix", c.type(0), matrix.depth, matrix.columns);
  }
  return c.SetShape(0, c.shape(1).Append({matrix.depth}));
}

class GatherColumnsKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    matrix_ = PackedColumns::Of(c.attrs());
    c.RequestScratch(Product(c.dims(1)) * sizeof(int64_t));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    auto* const columns = c.scratch<int64_t>();
    RETURN_IF_ERROR(ResolveAlongAxis(c.input(1), {matrix_.columns, matrix_.depth}, 0, columns));
    Tensor& rows = c.output(0);
    const size_t row_bytes = matrix_.depth * SizeOf(rows.dtype());
    c.ParallelFor(c.input(1).size(), 4 * matrix_.depth, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        matrix_.Read(c.input(0), columns[i], rows.raw() + (i * row_bytes));
      }
    });
    return OkStatus();
  }

 private:
  PackedColumns matrix_;
};

REG_OP(GatherColumns)
    .Doc("Looks up a table's rows in the packed weights of a product that shares it.")
    .INPUT(panels, "T")
    .INPUT(indices, "Tind")
    .OUTPUT(rows, "U")
    .DATATYPE(T, TypeSet{kHalfTypes, DType::kF32, DType::kI32, DType::kU8})
    .DATATYPE(Tind, kIndexTypes)
    .DATATYPE(U, kNumberTypes)
    .REQUIRED_ATTR(columns, Int)
    .REQUIRED_ATTR(depth, Int)
    .ATTR(bits, Int, 0)
    .ATTR(is_signed, Int, 0)
    .InferType(InferColumnType)
    .Infer(InferGatherColumns)
    .Kernel<GatherColumnsKernel>();

}  // namespace

PackedColumns PackedColumns::Of(const Attributes& attrs) {
  return {attrs.Int("columns"), attrs.Int("depth"), attrs.Int("bits"), attrs.Bool("is_signed")};
}

Attributes PackedColumns::ToAttributes() const {
  return {
      {"columns", columns}, {"depth", depth}, {"bits", bits}, {"is_signed", int64_t{is_signed}}};
}

DType PackedColumns::ResultType(DType panels) const {
  if (bits == 0) return panels;
  return is_signed ? DType::kI8 : DType::kU8;
}

bool PackedColumns::Fits(DType dtype, const Shape& panels) const {
  const bool has_levels = (bits == 4 || bits == 8) && dtype == DType::kI32;
  if ((bits != 0 && !has_levels) || columns < 0 || columns > INT32_MAX || depth < 0 ||
      depth > INT32_MAX) {
    return false;
  }
  return panels == Shape{DivideUp(columns, kPanelColumns),
                         has_levels ? DivideUp(depth * bits, 32) : depth, kPanelColumns};
}

void PackedColumns::Read(const Tensor& panels, int64_t column, std::byte* to) const {
  const int64_t first =
      (column / kPanelColumns * panels.dim(1) * kPanelColumns) + (column % kPanelColumns);
  if (bits == 0) {
    return DispatchSize(panels.dtype(), [&]<typename T>(T) {
      const T* const from = panels.raw<T>() + first;
      for (int64_t k = 0; k < depth; ++k) reinterpret_cast<T*>(to)[k] = from[k * kPanelColumns];
    });
  }
  const uint32_t* const words = panels.raw<uint32_t>() + first;
  const uint32_t mask = (1U << bits) - 1;
  const uint32_t middle = is_signed ? 1U << (bits - 1) : 0;
  for (int64_t k = 0, bit = 0; k < depth; ++k, bit += bits) {
    to[k] =
        static_cast<std::byte>((words[(bit >> 5) * kPanelColumns] >> (bit & 31) & mask) - middle);
  }
}

}  // namespace openatc
