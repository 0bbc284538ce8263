// MatMulInteger: (A - a_zero_point) * (B - b_zero_point), with the shapes of NumPy's matmul.
#include <algorithm>

#include "opp/elementwise/map_elements.h"
#include "opp/quantize/exact_product.h"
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

class MatMulIntegerKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Matrices shapes(c);
    const Dims a_dims = shapes.a.ToDims();
    m_ = shapes.a[-2].value();
    k_ = shapes.a[-1].value();
    n_ = shapes.b[-1].value();
    a_batch_ = shapes.a.DropBack(2).ToDims();
    b_batch_ = shapes.b.DropBack(2).ToDims();
    zero_point_batch_ = shapes.b_zero_point.DropBack(2).ToDims();
    zero_point_columns_ = shapes.b_zero_point.rank() > 0 ? shapes.b_zero_point[-1].value() : 1;
    if (Product(b_batch_) == 1) {  // one tall product converts B only once
      m_ *= Product(a_batch_);
      a_batch_.clear();
    } else {
      ASSIGN_OR_RETURN(const Shape batch, Broadcast(shapes.a.DropBack(2), shapes.b.DropBack(2)));
      batch_ = batch.ToDims();
    }
    centre_a_ = Centring(a_dims, shapes.a_zero_point.ToDims());
    threads_ = c.threads();
    c.RequestScratch(threads_ * sizeof(Workspace) + Product(a_dims) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    auto* workspaces = c.scratch<Workspace>();
    auto* a = reinterpret_cast<float*>(workspaces + threads_);
    centre_a_.Run(c.input(0), c.has_input(2) ? &c.input(2) : nullptr, a, c.pool());
    const int64_t tiles = (n_ + ExactProduct::kColumns - 1) / ExactProduct::kColumns;
    return Dispatch<int8_t, uint8_t>(c.input(1).dtype(), [&]<typename T>(T) {
      c.pool().Run(Product(batch_) * tiles, [&](int64_t task, int worker) {
        RunTile<T>(c, a, task / tiles, task % tiles * ExactProduct::kColumns, workspaces[worker]);
      });
    });
  }

 private:
  using Workspace = ExactProduct::Workspace;

  template <typename T>
  void RunTile(RunContext& c, const float* a, int64_t item, int64_t column,
               Workspace& workspace) const {
    const ExactProduct product = {.m = m_,
                                  .n = std::min(ExactProduct::kColumns, n_ - column),
                                  .k = k_,
                                  .a = a + BroadcastSource(item, batch_, a_batch_) * m_ * k_,
                                  .c = c.output<int32_t>(0) + item * m_ * n_ + column,
                                  .c_stride = n_};
    float zero_points[ExactProduct::kColumns] = {};
    if (const T* given = c.input<T>(3)) {
      given += BroadcastSource(item, batch_, zero_point_batch_) * zero_point_columns_;
      for (int64_t j = 0; j < product.n; ++j) {
        zero_points[j] = given[zero_point_columns_ == 1 ? 0 : column + j];
      }
    }
    const T* b = c.input<T>(1) + BroadcastSource(item, batch_, b_batch_) * k_ * n_;
    const auto read_row = [&](int64_t row, float* values) {
      const T* from = b + row * n_ + column;
      MapElements(values, product.n, [&](int64_t j) { return from[j] - zero_points[j]; });
    };
    product.Run(read_row, workspace);
  }

  int64_t m_ = 0;
  int64_t n_ = 0;
  int64_t k_ = 0;
  Dims batch_;
  Dims a_batch_;
  Dims b_batch_;
  Dims zero_point_batch_;
  int64_t zero_point_columns_ = 1;
  Centring centre_a_;
  int threads_ = 1;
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
