// MatMul and Gemm on any operands. The compiler turns those with constant weights into Linear.
#include <array>
#include <cmath>

#include "graph/data/scalar.h"
#include "kernels/vector/transpose.h"
#include "opp/broadcast_to.h"
#include "opp/matmul/product.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr TypeSet kProductTypes{kFloatTypes, DType::kI32, DType::kI64, DType::kU32, DType::kU64};

// The axes count from the end.
Status ExpectSameDepth(const OperandContext& c, int axis_of_a, int axis_of_b) {
  const Shape& a = c.shape(0);
  const Shape& b = c.shape(1);
  if (!ProvablyDiffer(a[axis_of_a], b[axis_of_b])) return OkStatus();
  return Invalid("cannot multiply {} by {}: the inner sizes {} and {} differ, on axes {} and {}", a,
                 b, a[axis_of_a], b[axis_of_b], a.rank() + axis_of_a, b.rank() + axis_of_b)
      .Fix("check the input shapes");
}

// A vector is a matrix of one row on the left, and of one column on the right.
template <bool kTransposeB>
Status InferMatMul(InferContext& c) {
  const Shape& a = c.shape(0);
  const Shape& b = c.shape(1);
  if (a.rank() < 1 || b.rank() < (kTransposeB ? 2 : 1)) {
    return Invalid("cannot multiply {} by {}: too few axes", a, b);
  }
  RETURN_IF_ERROR(ExpectSameDepth(c, -1, b.rank() == 1 || kTransposeB ? -1 : -2));
  ASSIGN_OR_RETURN(Shape y, Broadcast(a.DropBack(2), b.DropBack(2)));
  if (a.rank() > 1) y.push_back(a[-2]);
  if (b.rank() > 1) y.push_back(b[kTransposeB ? -2 : -1]);
  return c.SetShape(0, y);
}

void ReportProduct(PrepareContext& c, int64_t depth) {
  c.ReportWork(static_cast<double>(Product(c.output_dims(0))) * static_cast<double>(depth));
}

template <bool kTransposeB>
class MatMulKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    Dims a = c.dims(0);
    Dims b = c.dims(1);
    if (a.size() == 1) a.insert(a.begin(), 1);
    if (b.size() == 1) b.push_back(1);
    product_ = BatchedProduct(c.dtype(0), a, b, kTransposeB, c.threads());
    c.RequestScratch(product_.scratch_bytes());
    ReportProduct(c, a.back());
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    return product_.Run(c.input(0).raw(), c.input(1).raw(), c.output(0).raw(), c.scratch<float>(),
                        c.pool());
  }

 private:
  BatchedProduct product_;
};

template <bool kTransposeB>
void MatrixProduct(OpDeclaration& op) {
  op.INPUT(A, "T").INPUT(B, "T").OUTPUT(Y, "T").DATATYPE(T, kProductTypes).ViaFloat();
  op.RowInputs([](const Node& node) -> SmallVector<int, 2> {
    if (node.input(0)->shape().rank() < 2 || node.input(1)->shape().rank() < 2) return {};
    return {0};
  });
  op.Infer(InferMatMul<kTransposeB>).template Kernel<MatMulKernel<kTransposeB>>();
}

REG_OP(MatMul)
    .Doc("Matrix product, with broadcasting over the leading axes.")
    .With(MatrixProduct<false>)
    .Continuous();
REG_OP(MatMulTransposed)
    .Doc("MatMul with the last two axes of B swapped.")
    .With(MatrixProduct<true>)
    .Continuous();

Status InferGemm(InferContext& c) {
  const Shape& a = c.shape(0);
  const Shape& b = c.shape(1);
  if (a.rank() < 1 || b.rank() != 2) {
    return Invalid("cannot multiply {} by {}: A needs an axis, and B must be a matrix", a, b);
  }
  const bool transposes_a = c.attrs().Bool("transA") && a.rank() > 1;
  const int b_depth = c.attrs().Bool("transB") ? 1 : 0;
  RETURN_IF_ERROR(ExpectSameDepth(c, transposes_a ? -2 : -1, b_depth - 2));
  Shape y = transposes_a ? a.DropBack(2).Append({a[-1]}) : a.DropBack(1);
  y.push_back(b[1 - b_depth]);
  if (c.has_input(2)) RETURN_IF_ERROR(ExpectBroadcastsTo(c.shape(2), y, "C"));
  return c.SetShape(0, y);
}

class GemmKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    transposes_a_ = c.attrs().Bool("transA") && c.shape(0).rank() > 1;
    alpha_ = c.attrs().Float("alpha");
    // As in BLAS, a C that beta switches off may hold anything.
    beta_ = c.has_input(2) ? c.attrs().Float("beta") : 0;
    Dims a = c.dims(0);
    c_strides_ = BroadcastStrides(beta_ != 0 ? c.dims(2) : Dims(), a.size());
    if (a.size() == 1) a.insert(a.begin(), 1);
    if (transposes_a_) std::swap(a.end()[-2], a.back());
    product_ = BatchedProduct(c.dtype(0), a, c.dims(1), c.attrs().Bool("transB"), c.threads());
    ReportProduct(c, a.back());
    c.RequestScratch(product_.scratch_bytes() +
                     (transposes_a_ ? Product(a) * SizeOf(c.dtype(0)) : 0));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    const Tensor& a = c.input(0);
    const std::byte* rows = a.raw();
    if (transposes_a_) {
      std::byte* transposed = c.scratch() + product_.scratch_bytes();
      const Dims matrices{Product(a.dims().drop_back(2)), a.dim(-2), a.dim(-1)};
      Transpose(rows, transposed, static_cast<int64_t>(SizeOf(a.dtype())), matrices,
                std::array<int64_t, 3>{0, 2, 1}, &c.pool());
      rows = transposed;
    }
    RETURN_IF_ERROR(
        product_.Run(rows, c.input(1).raw(), c.output(0).raw(), c.scratch<float>(), c.pool()));
    if (alpha_ == 1 && beta_ == 0) return OkStatus();
    if (kIntegerTypes.Has(a.dtype())) {
      ScaleIntegers(c);
      return OkStatus();
    }
    return DispatchFloat(a.dtype(), [&]<typename T>(T) {
      T* y = c.output<T>(0);
      const T* addend = c.input<T>(2);
      ForEachElement(c, [&](int64_t i, int64_t j) {
        y[i] = (alpha_ * y[i]) + (beta_ != 0 ? beta_ * addend[j] : 0);
      });
    });
  }

 private:
  // Calls `visit` with matching positions in Y and C.
  template <typename Visit>
  void ForEachElement(RunContext& c, Visit visit) const {
    const Tensor& y = c.output(0);
    const int64_t columns = y.dim(-1);
    c.ParallelFor(y.size() / columns, columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        int64_t first = 0;
        for (int64_t axis = y.rank() - 1, rest = row; axis-- > 0; rest /= y.dim(axis)) {
          first += rest % y.dim(axis) * c_strides_[axis];
        }
        for (int64_t column = 0; column < columns; ++column) {
          visit((row * columns) + column, first + (column * c_strides_.back()));
        }
      }
    });
  }

  // Whole factors keep every bit. Others go through double, and round toward zero.
  void ScaleIntegers(RunContext& c) const {
    const auto is_whole = [](float x) { return std::fabs(x) < 0x1p62F && x == std::trunc(x); };
    const auto times = [](float factor, int64_t x) {
      return static_cast<uint64_t>(static_cast<int64_t>(factor)) * static_cast<uint64_t>(x);
    };
    Tensor& y = c.output(0);
    const Tensor& addend = beta_ != 0 ? c.input(2) : y;
    ForEachElement(c, [&](int64_t i, int64_t j) {
      if (is_whole(alpha_) && is_whole(beta_)) {
        const uint64_t sum =
            times(alpha_, y.IntAt(i)) + (beta_ != 0 ? times(beta_, addend.IntAt(j)) : 0);
        WriteInt(y.dtype(), y.raw(), i, static_cast<int64_t>(sum));
      } else {
        const double sum = (alpha_ * y.DoubleAt(i)) + (beta_ != 0 ? beta_ * addend.DoubleAt(j) : 0);
        WriteDouble(y.dtype(), y.raw(), i, sum);
      }
    });
  }

  BatchedProduct product_;
  bool transposes_a_ = false;
  float alpha_ = 1;
  float beta_ = 0;
  Dims c_strides_;
};

REG_OP(Gemm)
    .Doc("alpha * A @ B + beta * C, where A and B may be transposed first.")
    .INPUT(A, "T")
    .INPUT(B, "T")
    .OPTIONAL_INPUT(C, "T")
    .OUTPUT(Y, "T")
    .ATTR(alpha, Float, 1.0)
    .ATTR(beta, Float, 1.0)
    .ATTR(transA, Int, 0)
    .ATTR(transB, Int, 0)
    .DATATYPE(T, kProductTypes)
    .ViaFloat()
    .Infer(InferGemm)
    .Continuous()
    .Kernel<GemmKernel>();

}  // namespace
}  // namespace openatc
