// MatMulInteger: (A - a_zero_point) * (B - b_zero_point), with the shapes of NumPy's matmul.
#include <algorithm>
#include <numeric>

#include "kernels/int_gemm.h"
#include "opp/elementwise/broadcast.h"
#include "opp/elementwise/map_elements.h"
#include "opp/quantize/byte_types.h"
#include "register/reg_op.h"

namespace openatc {
namespace {

// The shapes with vectors lifted to matrices, and zero points that broadcast to those.
struct Matrices {
  explicit Matrices(const OperandContext& c) : a(c.shape(0)), b(c.shape(1)) {
    if (a.rank() == 1) a = {1, a[0]};
    if (b.rank() == 1) b = {b[0], 1};
    if (c.has_input(2)) a_zero_point = c.shape(2);
    if (c.has_input(3)) b_zero_point = c.shape(3);
    if (a_zero_point.rank() == 1) a_zero_point.push_back(1);
  }

  // A zero point for each row of A, and for each column of B.
  Shape RowsOfA() const { return a.DropBack(1).Append({1}); }
  Shape ColumnsOfB() const { return b.DropBack(2).Append({1, b[-1]}); }

  Shape a;
  Shape b;
  Shape a_zero_point;
  Shape b_zero_point;
};

Status CheckZeroPoint(const Shape& zero_point, const Shape& widest, std::string_view line) {
  const Result<Shape> joint = Broadcast(zero_point, widest);
  if (joint.ok() && !ProvablyDiffer(*joint, widest)) return OkStatus();
  return Invalid("a zero point of shape {} does not broadcast to {}", zero_point, widest)
      .Fix(fmt::format("give one for the whole tensor, or one for each {}", line));
}

Status InferMatMulInteger(InferContext& c) {
  if (c.shape(0).rank() == 0 || c.shape(1).rank() == 0) {
    return Invalid("cannot multiply {} by {}", c.shape(0), c.shape(1)).Fix("use Mul for scalars");
  }
  const Matrices shapes(c);
  if (ProvablyDiffer(shapes.a[-1], shapes.b[-2])) {
    return Invalid("cannot multiply {} by {}: the inner sizes differ", c.shape(0), c.shape(1))
        .Fix("give A as many columns as B has rows");
  }
  RETURN_IF_ERROR(CheckZeroPoint(shapes.a_zero_point, shapes.RowsOfA(), "row of A"));
  RETURN_IF_ERROR(CheckZeroPoint(shapes.b_zero_point, shapes.ColumnsOfB(), "column of B"));
  ASSIGN_OR_RETURN(Shape shape, Broadcast(shapes.a.DropBack(2), shapes.b.DropBack(2)));
  if (c.shape(0).rank() > 1) shape.push_back(shapes.a[-2]);
  if (c.shape(1).rank() > 1) shape.push_back(shapes.b[-1]);
  return c.SetShape(0, shape);
}

// A zero point, moved as its operand is: A's to the range of unsigned bytes, and B's to signed.
uint32_t ZeroPointAt(const RunContext& c, int input, int64_t index) {
  const int64_t given = c.has_input(input + 2) ? c.input(input + 2).IntAt(index) : 0;
  const bool is_signed = c.input(input).dtype() == DType::kI8;
  if (input == 0) return is_signed ? given + 128 : given;
  return is_signed ? given : given - 128;
}

// B is packed in every run. Constant weights whose sums are then scaled become an IntLinear
// instead.
class MatMulIntegerKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Matrices shapes(c);
    rows_of_a_ = shapes.RowsOfA().ToDims();
    a_zero_points_ = shapes.a_zero_point.ToDims();
    m_ = shapes.a[-2].value();
    k_ = shapes.a[-1].value();
    n_ = shapes.b[-1].value();
    a_batch_ = shapes.a.DropBack(2).ToDims();
    b_batch_ = shapes.b.DropBack(2).ToDims();
    zero_point_batch_ = shapes.b_zero_point.DropBack(2).ToDims();
    zero_point_columns_ = shapes.b_zero_point.rank() > 0 ? shapes.b_zero_point[-1].value() : 1;
    if (Product(b_batch_) == 1) {  // one tall product packs B only once
      m_ *= Product(a_batch_);
      a_batch_.clear();
    } else {
      ASSIGN_OR_RETURN(const Shape batch, Broadcast(shapes.a.DropBack(2), shapes.b.DropBack(2)));
      batch_ = batch.ToDims();
    }
    const int64_t rows = Product(rows_of_a_);
    stride_ = RoundUpTo(k_, kIntStep);
    worker_bytes_ = RoundUpTo(PackedIntSize(k_, kColumnStep), kTensorAlignment);
    terms_at_ = c.threads() * worker_bytes_;
    bytes_at_ = terms_at_ + (rows * static_cast<int64_t>(sizeof(RowTerms)));
    c.RequestScratch(bytes_at_ + (rows * stride_));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    c.ParallelFor(Product(rows_of_a_), k_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) StageRow(c, row);
    });
    const int64_t tiles = DivideUp(n_, kColumnStep);
    c.pool().Run(Product(batch_) * tiles, [&](int64_t task, int worker) {
      RunTile(c, task / tiles, task % tiles * kColumnStep,
              c.scratch<int8_t>() + (worker * worker_bytes_));
    });
    return OkStatus();
  }

 private:
  // Unsigned, since sums wrap around.
  struct RowTerms {
    uint32_t zero_point;
    uint32_t centred_sum;
  };

  RowTerms* Terms(RunContext& c) const {
    return reinterpret_cast<RowTerms*>(c.scratch() + terms_at_);
  }

  void StageRow(RunContext& c, int64_t row) const {
    const uint8_t flip = c.input(0).dtype() == DType::kI8 ? 0x80 : 0;
    const uint8_t* from = c.input(0).raw<uint8_t>() + (row * k_);
    uint8_t* to = c.scratch<uint8_t>() + bytes_at_ + (row * stride_);
    MapElements(to, k_, [=](int64_t i) { return from[i] ^ flip; });
    std::fill(to + k_, to + stride_, 0);
    const uint32_t zero_point = ZeroPointAt(c, 0, BroadcastSource(row, rows_of_a_, a_zero_points_));
    Terms(c)[row] = {zero_point, std::reduce(to, to + k_, uint32_t{0}) -
                                     (static_cast<uint32_t>(k_) * zero_point)};
  }

  void RunTile(RunContext& c, int64_t item, int64_t column, int8_t* packed) const {
    const int64_t columns = std::min(kColumnStep, n_ - column);
    const Tensor& b = c.input(1);
    int32_t column_sums[kColumnStep];
    PackInts({b.raw<int8_t>() + (BroadcastSource(item, batch_, b_batch_) * k_ * n_) + column, k_,
              columns, n_, 1, b.dtype() == DType::kU8},
             packed, column_sums);
    uint32_t zero_points[kColumnStep];
    const int64_t first = BroadcastSource(item, batch_, zero_point_batch_) * zero_point_columns_;
    for (int64_t j = 0; j < columns; ++j) {
      zero_points[j] = ZeroPointAt(c, 1, first + (zero_point_columns_ == 1 ? 0 : column + j));
    }

    const int64_t first_row = BroadcastSource(item, batch_, a_batch_) * m_;
    const uint8_t* a = c.scratch<uint8_t>() + bytes_at_ + (first_row * stride_);
    int32_t* y = c.output<int32_t>(0) + (item * m_ * n_) + column;
    IntGemm({m_, columns, k_, a, stride_, packed}, [&](const IntSums& sums) {
      for (int64_t i = 0; i < sums.block.rows; ++i) {
        const RowTerms row = Terms(c)[first_row + sums.block.row + i];
        const int32_t* from = sums.data + (i * IntSums::kStride);
        MapElements(y + ((sums.block.row + i) * n_), columns, [&](int64_t j) {
          return from[j] - (row.zero_point * column_sums[j]) - (row.centred_sum * zero_points[j]);
        });
      }
    });
  }

  int64_t m_ = 0;
  int64_t n_ = 0;
  int64_t k_ = 0;
  Dims batch_;
  Dims a_batch_;
  Dims b_batch_;
  Dims rows_of_a_;
  Dims a_zero_points_;
  Dims zero_point_batch_;
  int64_t zero_point_columns_ = 1;
  // The scratch holds each worker's packed columns, then RowTerms, then A as unsigned bytes.
  int64_t worker_bytes_ = 0;
  int64_t terms_at_ = 0;
  int64_t bytes_at_ = 0;
  int64_t stride_ = 0;
};

REG_OP(MatMulInteger)
    .Doc("Matrix product of 8-bit integers less their zero points, summed in int32.")
    .INPUT(a, "T1")
    .INPUT(b, "T2")
    .OPTIONAL_INPUT(a_zero_point, "T1")
    .OPTIONAL_INPUT(b_zero_point, "T2")
    .OUTPUT(y, "i32")
    .DATATYPE(T1, kByteTypes)
    .DATATYPE(T2, kByteTypes)
    .Infer(InferMatMulInteger)
    .Kernel<MatMulIntegerKernel>();

}  // namespace
}  // namespace openatc
