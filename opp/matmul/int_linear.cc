#include "opp/matmul/int_linear.h"

#include <algorithm>
#include <numeric>

#include "kernels/int/int_linear.h"
#include "opp/elementwise/map_elements.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferIntLinear(InferContext& c) {
  const int64_t depth = c.attrs().Int("depth");
  const Shape& columns = c.shape(kColumnScales);
  const bool columns_agree =
      columns.rank() == 1 && columns.is_static() && c.shape(kColumnSums) == columns &&
      (!c.has_input(kColumnZeroPoints) || c.shape(kColumnZeroPoints) == columns);
  if (!columns_agree || depth < 0 || depth > kMaxIntDepth ||
      c.shape(kLinearWeights) != Shape{PackedIntSize(depth, columns[0].value())}) {
    return Invalid("{} are not packed weights of depth {} for the scales {}",
                   c.shape(kLinearWeights), depth, columns);
  }
  if (c.has_input(kInputScale) == (c.dtype(kLinearInput) == DType::kF32)) {
    return Invalid("an input of bytes needs a scale, and one of floats takes none");
  }
  for (const int index : {kInputScale, kInputZeroPoint}) {
    if (c.has_input(index) && ProvablyDiffer(c.shape(index).NumElements(), 1)) {
      return Invalid("the input's scale or zero point has shape {}", c.shape(index))
          .Fix("give one for the whole tensor");
    }
  }
  return InferLinearOf(c, {depth, columns[0]});
}

class IntLinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(args_, PrepareLinear(c));
    c.ReportWork(c.multiply_adds(), Multiplier::kInt8);
    const DType dtype = c.dtype(kLinearInput);
    copies_ = dtype != DType::kU8 || args_.k % kIntStep != 0;
    has_row_levels_ = dtype == DType::kF32 || c.has_input(kColumnZeroPoints);
    // An odd number of cache lines keeps a tile's rows in different sets.
    stride_ = copies_ ? (DivideUp(args_.k, kLineBytes) | 1) * kLineBytes : args_.k;
    levels_at_ = copies_ ? args_.m * stride_ : 0;
    product_at_ = RoundUpTo(levels_at_ + (args_.m * int64_t{sizeof(RowLevels)}), kLineBytes);
    c.RequestScratch(product_at_ + (c.threads() * IntGemmScratchBytes(args_.m, args_.k)));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    auto* rows = reinterpret_cast<RowLevels*>(c.scratch() + levels_at_);
    RowLevels shared;
    if (c.input(kLinearInput).dtype() == DType::kF32) {
      QuantizeRows(c, rows);
    } else {
      shared = ReadBytes(c, rows);
    }
    BindEpilogue(c, args_);
    const SumScaling scaling{.rows = has_row_levels_ ? rows : &shared,
                             .rows_stride = has_row_levels_ ? 1 : 0,
                             .column_scales = c.input<float>(kColumnScales),
                             .column_sums = c.input<int32_t>(kColumnSums),
                             .column_zero_points = c.input<int32_t>(kColumnZeroPoints),
                             .bias = args_.bias,
                             .residual = args_.residual,
                             .activation = args_.activation,
                             .c = args_.c,
                             .c_stride = args_.n};
    IntGemm(
        {args_.m, args_.n, args_.k, Bytes(c), stride_, c.input<int8_t>(kLinearWeights),
         c.scratch() + product_at_},
        [&](const IntSums& sums) { ScaleSums(scaling, sums); }, &c.pool());
    return OkStatus();
  }

 private:
  static constexpr int64_t kLineBytes = 64;

  const uint8_t* Bytes(RunContext& c) const {
    return copies_ ? c.scratch<uint8_t>() : c.input<uint8_t>(kLinearInput);
  }

  void FinishRow(RunContext& c, int64_t row, RowLevels& levels) const {
    if (copies_) {
      std::fill_n(c.scratch<uint8_t>() + (row * stride_) + args_.k,
                  RoundUpTo(args_.k, kIntStep) - args_.k, 0);
    }
    if (!c.has_input(kColumnZeroPoints)) return;
    const uint8_t* bytes = Bytes(c) + (row * stride_);
    levels.sum = std::reduce(bytes, bytes + args_.k, int32_t{0}) -
                 (static_cast<int32_t>(args_.k) * levels.zero_point);
  }

  void QuantizeRows(RunContext& c, RowLevels* rows) const {
    c.ParallelFor(args_.m, args_.k, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        rows[row] = QuantizeRow(c.input<float>(kLinearInput) + (row * args_.k), args_.k,
                                c.scratch<uint8_t>() + (row * stride_));
        FinishRow(c, row, rows[row]);
      }
    });
  }

  RowLevels ReadBytes(RunContext& c, RowLevels* rows) const {
    const Tensor& x = c.input(kLinearInput);
    // Flipping the top bit of a signed byte adds 128, which cancels against the zero point's.
    const uint8_t flip = x.dtype() == DType::kI8 ? 0x80 : 0;
    const uint8_t zero_point =
        c.has_input(kInputZeroPoint) ? *c.input(kInputZeroPoint).raw<uint8_t>() : 0;
    const RowLevels levels{*c.input<float>(kInputScale), zero_point ^ flip};
    if (!copies_ && !has_row_levels_) return levels;
    c.ParallelFor(args_.m, args_.k, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        if (copies_) {
          MapElements(c.scratch<uint8_t>() + (row * stride_), args_.k,
                      [flip, from = x.raw<uint8_t>() + (row * args_.k)](int64_t i) {
                        return from[i] ^ flip;
                      });
        }
        rows[row] = levels;
        FinishRow(c, row, rows[row]);
      }
    });
    return levels;
  }

  GemmArgs args_;
  bool copies_ = false;  // the input's rows, to the start of the scratch
  bool has_row_levels_ = false;
  int64_t stride_ = 0;
  int64_t levels_at_ = 0;
  int64_t product_at_ = 0;
};

REG_OP(IntLinear)
    .Doc("A Linear that multiplies in 8-bit integers.")
    .INPUT(x, "T")
    .INPUT(weights, "i8")
    .With(LinearEpilogue)
    .INPUT(column_scales, "f32")
    .INPUT(column_sums, "i32")
    .OPTIONAL_INPUT(column_zero_points, "i32")
    .OPTIONAL_INPUT(x_scale, "f32")
    .OPTIONAL_INPUT(x_zero_point, "T")
    .REQUIRED_ATTR(depth, Int)
    .DATATYPE(T, TypeSet{DType::kF32, DType::kU8, DType::kI8})
    .Infer(InferIntLinear)
    .Kernel<IntLinearKernel>();

}  // namespace
}  // namespace openatc
