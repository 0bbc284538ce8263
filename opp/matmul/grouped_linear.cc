#include "opp/matmul/grouped_linear.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/gemm/block_gemm.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/half_gemm.h"
#include "kernels/vector/elementwise.h"
#include "opp/matmul/linear.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

using enum GroupedLinearInput::Index;

Status CheckWeights(const InferContext& c) {
  const Shape& weights = c.shape(kWeights);
  const Dim depth = c.shape(kX)[2];
  if (c.has_input(kScales) != (c.dtype(kWeights) == DType::kU8)) {
    return Invalid("weights of bytes need scales, and those of floats take none");
  }
  if (!c.has_input(kScales)) {
    return ExpectShape(c, kWeights, {weights[0], weights[1], depth, kPanelColumns}, "the weights");
  }
  const int64_t bits = c.attrs().Int("bits");
  const int64_t block_size = c.attrs().Int("block_size");
  if ((bits != 4 && bits != 8) || block_size <= 0 || block_size > INT32_MAX ||
      block_size % BlockMatrix::kBlockStep != 0 || depth == 0) {
    return Invalid("{} rows cannot be of {} bits in blocks of {}", depth, bits, block_size);
  }
  const Shape blocks{weights[0], weights[1], CeilDiv(depth, block_size), kPanelColumns};
  RETURN_IF_ERROR(ExpectShape(c, kScales, blocks, "the scales"));
  RETURN_IF_ERROR(ExpectShape(c, kZeroPoints, blocks, "the zero points"));
  const Shape words{weights[0], weights[1], CeilDiv(depth, 32 / bits), kPanelColumns, 4};
  return ExpectShape(c, kWeights, words, "the weights");
}

Status InferGroupedLinear(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, kX, 3, "the input"));
  RETURN_IF_ERROR(CheckWeights(c));
  const Shape& x = c.shape(kX);
  const Dim choices = c.shape(kChoices)[1];
  const Dim columns = c.shape(kWeights)[1] * kPanelColumns;
  const Shape by_choice{x[0], ProvablyDiffer(x[1], 1) ? x[1] : choices};
  RETURN_IF_ERROR(ExpectShape(c, kChoices, by_choice, "the choice of groups"));
  RETURN_IF_ERROR(ExpectShape(c, kShares, by_choice, "the shares"));
  RETURN_IF_ERROR(ExpectShape(c, kBias, {c.shape(kWeights)[0], columns}, "the bias"));
  return c.SetShape(0, c.has_input(kShares) ? Shape{x[0], columns} : Shape{x[0], choices, columns});
}

// A pick is one choice of one token, numbered as they lie.
class GroupedLinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims weights = c.dims(kWeights);
    choices_ = c.dims(kChoices)[1];
    picks_per_row_ = c.dims(kX)[1] == 1 ? choices_ : 1;
    picks_.resize(Product(c.dims(kChoices)));
    ends_.resize(weights[0] + 1);
    matrix_ = {.k = c.dims(kX)[2],
               .n = weights[1] * kPanelColumns,
               .bits = c.attrs().Int("bits"),
               .block_size = c.attrs().Int("block_size"),
               .rounds_rows = c.attrs().Bool("rounds_rows")};
    const int64_t rows = std::min(std::ssize(picks_), kMaxRows);
    results_at_ = RoundUpTo(rows * matrix_.k, kPanelColumns);
    product_at_ = results_at_ + (rows * matrix_.n);
    int64_t product_bytes = 0;
    for (int64_t m = 1; c.dtype(kWeights) != DType::kF32 && m <= rows; ++m) {
      product_bytes =
          std::max(product_bytes, c.has_input(kScales) ? BlockGemmScratch(m, matrix_, c.threads())
                                                       : HalfGemmScratch(m, c.threads()));
    }
    c.RequestScratch((product_at_ * sizeof(float)) + product_bytes);
    c.ReportWork(static_cast<double>(picks_.size()) * static_cast<double>(matrix_.k * matrix_.n),
                 matrix_.rounds_rows ? Multiplier::kInt8 : Multiplier::kFloat32);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    RETURN_IF_ERROR(SortPicks(c.input(kChoices).values<int64_t>()));
    if (c.has_input(kShares)) std::fill_n(c.output<float>(0), c.output(0).size(), 0.0F);
    int64_t first = 0;
    for (int64_t group = 0; first < std::ssize(picks_); ++group) {
      while (first < ends_[group]) {
        const DimsRef picks =
            DimsRef(picks_).slice(first, std::min(kMaxRows, ends_[group] - first));
        GatherRows(c, picks);
        Multiply(c, group, std::ssize(picks));
        ScatterResults(c, picks);
        first += std::ssize(picks);
      }
    }
    return OkStatus();
  }

 private:
  // Enough to repay reading a matrix, and a whole number of the kernels' tiles.
  static constexpr int64_t kMaxRows = 192;

  // By group, in linear time.
  Status SortPicks(DimsRef groups) {
    const int64_t count = std::ssize(ends_) - 1;
    std::ranges::fill(ends_, 0);
    for (const int64_t group : groups) {
      if (group < 0 || group >= count) {
        return Invalid("a token chooses group {}, but there are {}", group, count)
            .Fix("number the groups from 0");
      }
      ++ends_[group + 1];
    }
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    for (int64_t pick = 0; pick < std::ssize(groups); ++pick) picks_[ends_[groups[pick]]++] = pick;
    return OkStatus();
  }

  void GatherRows(RunContext& c, DimsRef picks) const {
    const int64_t k = matrix_.k;
    c.ParallelFor(std::ssize(picks), k, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        std::copy_n(c.input<float>(kX) + (picks[row] / picks_per_row_ * k), k,
                    c.scratch<float>() + (row * k));
      }
    });
  }

  void Multiply(RunContext& c, int64_t group, int64_t rows) const {
    const auto part = [&](int input) -> const void* {
      if (!c.has_input(input)) return nullptr;
      const Tensor& all = c.input(input);
      return all.raw() + (all.bytes() / all.dim(0) * group);
    };
    const auto floats = [&](int input) {
      return StoredFloats(part(input), StoredFloatsOf(c.input(input)).format);
    };
    GemmArgs args{.m = rows,
                  .n = matrix_.n,
                  .k = matrix_.k,
                  .a = c.scratch<float>(),
                  .a_stride = matrix_.k,
                  .c = c.scratch<float>() + results_at_,
                  .c_stride = matrix_.n,
                  .bias = static_cast<const float*>(part(kBias))};
    void* scratch = c.scratch<float>() + product_at_;
    if (c.has_input(kScales)) {
      BlockMatrix matrix = matrix_;
      matrix.words = static_cast<const int32_t*>(part(kWeights));
      matrix.scales = floats(kScales);
      matrix.zero_points = static_cast<const uint8_t*>(part(kZeroPoints));
      BlockGemm(args, matrix, scratch, c.pool());
    } else if (c.input(kWeights).dtype() != DType::kF32) {
      HalfGemm(args, floats(kWeights), scratch, c.pool());
    } else {
      args.packed_b = static_cast<const float*>(part(kWeights));
      Gemm(args, &c.pool());
    }
  }

  // Threads share out columns, since a token may choose one group twice.
  void ScatterResults(RunContext& c, DimsRef picks) const {
    const int64_t n = matrix_.n;
    const float* shares = c.input<float>(kShares);
    const BinaryRow scale = SelectBinary(BinaryOp::kMul, Operands::kRowScalar);
    const BinaryRow add = SelectBinary(BinaryOp::kAdd, Operands::kRowRow);
    c.ParallelFor(n, std::ssize(picks), [&](int64_t begin, int64_t end) {
      for (int64_t row = 0; row < std::ssize(picks); ++row) {
        float* result = c.scratch<float>() + results_at_ + (row * n) + begin;
        const int64_t pick = picks[row];
        if (shares == nullptr) {
          std::copy_n(result, end - begin, c.output<float>(0) + (pick * n) + begin);
          continue;
        }
        float* sum = c.output<float>(0) + (pick / choices_ * n) + begin;
        scale(result, shares + pick, result, end - begin);
        add(sum, result, sum, end - begin);
      }
    });
  }

  BlockMatrix matrix_;
  int64_t choices_ = 0;
  int64_t picks_per_row_ = 1;  // of the input
  std::vector<int64_t> picks_;
  std::vector<int64_t> ends_;  // of each group's picks
  int64_t results_at_ = 0;     // in the scratch, in floats, after the gathered rows
  int64_t product_at_ = 0;
};

REG_OP(GroupedLinear)
    .Doc("Multiplies each token by the packed matrices of the groups that it chooses.")
    .INPUT(x, "f32")
    .INPUT(weights, "T")
    .INPUT(choices, "i64")
    .OPTIONAL_INPUT(bias, "f32")
    .OPTIONAL_INPUT(shares, "f32")
    .OPTIONAL_INPUT(scales, "S")
    .OPTIONAL_INPUT(zero_points, "u8")
    .OUTPUT(y, "f32")
    .ATTR(bits, Int, 0)
    .ATTR(block_size, Int, 0)
    .ATTR(rounds_rows, Int, 0)
    .DATATYPE(T, TypeSet{kHalfTypes, DType::kF32, DType::kU8})
    .DATATYPE(S, TypeSet{kHalfTypes, DType::kF32})
    .Infer(InferGroupedLinear)
    .UnboundedWork()
    .Continuous()
    .Kernel<GroupedLinearKernel>();

}  // namespace
}  // namespace openatc
