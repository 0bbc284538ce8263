// MatMulInteger: (A - a_zero_point) * (B - b_zero_point), with the shapes of NumPy's matmul.
#include <algorithm>

#include "opp/elementwise/broadcast.h"
#include "opp/quantize/byte_types.h"
#include "opp/quantize/centred_product.h"
#include "register/definition/reg_op.h"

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

int32_t ZeroPointAt(const RunContext& c, int input, int64_t index) {
  return c.has_input(input) ? static_cast<int32_t>(c.input(input).IntAt(index)) : 0;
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
    product_ = CentredProduct(Product(rows_of_a_), k_, c.threads());
    c.RequestScratch(product_.scratch_bytes());
    c.ReportWork(static_cast<double>(Product(c.output_dims(0))) * static_cast<double>(k_),
                 Multiplier::kInt8);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    c.ParallelFor(Product(rows_of_a_), k_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int32_t zero_point =
            ZeroPointAt(c, 2, BroadcastSource(row, rows_of_a_, a_zero_points_));
        product_.StageRow(c.input(0), row, zero_point, c.scratch<uint8_t>());
      }
    });
    const int64_t tiles = DivideUp(n_, kColumnStep);
    c.pool().Run(Product(batch_) * tiles, [&](int64_t task, int worker) {
      RunTile(c, task / tiles, task % tiles * kColumnStep, worker);
    });
    return OkStatus();
  }

 private:
  void RunTile(RunContext& c, int64_t item, int64_t column, int worker) const {
    const int64_t columns = std::min(kColumnStep, n_ - column);
    int32_t zero_points[kColumnStep];
    const int64_t first = BroadcastSource(item, batch_, zero_point_batch_) * zero_point_columns_;
    for (int64_t j = 0; j < columns; ++j) {
      zero_points[j] = ZeroPointAt(c, 3, first + (zero_point_columns_ == 1 ? 0 : column + j));
    }
    const Tensor& b = c.input(1);
    const int8_t* matrix = b.raw<int8_t>() + (BroadcastSource(item, batch_, b_batch_) * k_ * n_);
    product_.RunTile({.b = {matrix + column, k_, columns, n_, 1, b.dtype() == DType::kU8},
                      .b_zero_points = zero_points,
                      .first_row = BroadcastSource(item, batch_, a_batch_) * m_,
                      .rows = m_,
                      .y = c.output<int32_t>(0) + (item * m_ * n_) + column,
                      .y_stride = n_},
                     worker, c.scratch<uint8_t>());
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
  CentredProduct product_;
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
    .UnboundedWork()
    .Kernel<MatMulIntegerKernel>();

}  // namespace
}  // namespace openatc
