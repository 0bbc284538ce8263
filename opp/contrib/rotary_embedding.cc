// RotaryEmbedding: turns pairs of each head's elements by angles that depend on the position. One
// pass here replaces the ten of ONNX's function.
#include <algorithm>

#include "kernels/vector/convert.h"
#include "kernels/vector/rotate.h"
#include "opp/recurrent/expect_shape.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kCos, kSin, kPositions };

// Beyond ONNX, a rank-3 input without num_heads has heads as wide as the caches turn.
Result<Dim> HeadSizeOf(const OperandContext& c) {
  const Shape& x = c.shape(kX);
  if (x.rank() == 4) return x[3];
  if (x.rank() != 3) {
    return Invalid("the input has shape {}", x)
        .Fix("give it as [batch,length,hidden] or [batch,heads,length,size]");
  }
  if (const int64_t heads = c.attrs().Int("num_heads"); heads != 0) {
    return HeadSize(c, kX, heads, "the input");
  }
  const Dim size = c.shape(kCos)[-1] * 2;
  if (size == 0 || (size.is_constant() && x[2].is_constant() && x[2].value() % size.value() != 0)) {
    return Invalid("the input {} does not split into heads of {}", x, size).Fix("set num_heads");
  }
  return size;
}

// Positions, or the caches that stand for them, may serve the whole batch.
Status ExpectTokens(const InferContext& c, Input input, const Shape& tail, std::string_view what) {
  const Shape& x = c.shape(kX);
  const Dim given = c.shape(input)[0];
  const Dim batch = ProvablyDiffer(given, 1) ? x[0] : given;
  return ExpectShape(c, input, Shape{batch, x[-2]}.Append(tail), what);
}

Status InferRotaryEmbedding(InferContext& c) {
  ASSIGN_OR_RETURN(const Dim size, HeadSizeOf(c));
  const int64_t stated = c.attrs().Int("rotary_embedding_dim");
  const Dim pairs = c.shape(kCos)[-1];
  const Dim turned = pairs * 2;
  if (ProvablyAtLeast(turned, size + 1) ||
      (stated != -1 && ProvablyDiffer(turned, stated == 0 ? size : Dim(stated)))) {
    return Invalid(
               "cos_cache {} turns {} elements, but heads have {} and rotary_embedding_dim is {}",
               c.shape(kCos), turned, size, stated)
        .Fix("give the caches one column for each pair that turns");
  }
  if (c.has_input(kPositions)) {
    RETURN_IF_ERROR(ExpectShape(c, kCos, Shape::OfRank(2), "cos_cache"));
    RETURN_IF_ERROR(ExpectTokens(c, kPositions, {}, "position_ids"));
  } else {
    RETURN_IF_ERROR(ExpectTokens(c, kCos, {pairs}, "cos_cache"));
  }
  RETURN_IF_ERROR(ExpectShape(c, kSin, c.shape(kCos), "sin_cache"));
  return SameShape(c);
}

Status CheckPositions(const RunContext& c) {
  if (!c.has_input(kPositions)) return OkStatus();
  const int64_t rows = c.input(kCos).dim(0);
  for (const int64_t position : c.input(kPositions).values<int64_t>()) {
    if (position >= 0 && position < rows) continue;
    return Invalid("position {} is outside the model's rotary tables, whose longest position is {}",
                   position, rows - 1)
        .Fix(fmt::format("keep a sequence within {} tokens, or export the model for more", rows));
  }
  return OkStatus();
}

// `count` angles from `first` on. Half floats are widened into `room`.
const float* AnglesOf(const Tensor& table, int64_t first, int64_t count, float* room) {
  if (table.dtype() == DType::kF32) return table.data<float>() + first;
  const auto widen = table.dtype() == DType::kF16 ? F16ToF32 : Bf16ToF32;
  widen(reinterpret_cast<const uint16_t*>(table.raw()) + first, room, count);
  return room;
}

class RotaryEmbeddingKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const Dim head_size, HeadSizeOf(c));
    const Dims x = c.dims(kX);
    size_ = head_size.value();
    length_ = x[x.size() - 2];
    heads_ = Product(x) / x[0] / length_ / size_;
    const int64_t turned = c.attrs().Int("turned_heads");
    rotation_ = {.rows = turned < 0 ? heads_ : std::min(turned, heads_),
                 .row_stride = x.size() == 4 ? length_ * size_ : size_,
                 .pairs = c.dims(kCos).back(),
                 .is_interleaved = c.attrs().Bool("interleaved")};
    token_stride_ = x.back();
    angles_serve_batch_ = c.dims(c.has_input(kPositions) ? kPositions : kCos)[0] == 1;
    tokens_ = x[0] * length_;
    parts_ = std::min<int64_t>(tokens_, c.threads());
    c.RequestScratch(parts_ * 2 * rotation_.pairs * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    RETURN_IF_ERROR(CheckPositions(c));
    const auto* x = c.input<float>(kX);
    auto* y = c.output<float>(0);
    if (y != x && (rotation_.rows < heads_ || 2 * rotation_.pairs < size_)) {
      std::copy_n(x, c.input(kX).size(), y);
    }
    c.ParallelFor(parts_, c.input(kX).size() / parts_, [&](int64_t begin, int64_t end) {
      float* room = c.scratch<float>() + (begin * 2 * rotation_.pairs);
      for (int64_t token = tokens_ * begin / parts_; token < tokens_ * end / parts_; ++token) {
        TurnToken(c, token, room, x, y);
      }
    });
    return OkStatus();
  }

  bool Unprepare() override { return true; }

 private:
  void TurnToken(const RunContext& c, int64_t token, float* room, const float* x, float* y) const {
    const int64_t step = token % length_;
    int64_t row = angles_serve_batch_ ? step : token;
    if (c.has_input(kPositions)) row = c.input<int64_t>(kPositions)[row];
    const int64_t pairs = rotation_.pairs;
    const int64_t start = ((token - step) * heads_ * size_) + (step * token_stride_);
    RotatePairs(rotation_, AnglesOf(c.input(kCos), row * pairs, pairs, room),
                AnglesOf(c.input(kSin), row * pairs, pairs, room + pairs), x + start, y + start);
  }

  Rotation rotation_;  // of one token's heads
  int64_t size_ = 0;
  int64_t length_ = 0;
  int64_t heads_ = 0;
  int64_t token_stride_ = 0;
  int64_t tokens_ = 0;
  int64_t parts_ = 0;  // of the tokens, each with its own scratch
  bool angles_serve_batch_ = false;
};

// Beyond ONNX, a rotary_embedding_dim of -1 leaves it to the caches, and turned_heads can spare the
// last heads, which are the values where they are packed with queries and keys.
void RotationClauses(OpDeclaration& op) {
  op.INPUT(cos_cache, "T")
      .INPUT(sin_cache, "T")
      .OPTIONAL_INPUT(position_ids, "i64")
      .ATTR(interleaved, Int, 0)
      .ATTR(num_heads, Int, 0)
      .ATTR(rotary_embedding_dim, Int, 0)
      .ATTR(turned_heads, Int, -1)
      .Infer(InferRotaryEmbedding)
      .Continuous()
      .InPlace({kX})
      .Kernel<RotaryEmbeddingKernel>();
}

REG_OP(RotaryEmbedding)
    .Doc("Rotates pairs of features by angles that depend on the position.")
    .INPUT(X, "T")
    .OUTPUT(Y, "T")
    .DATATYPE(T, TypeSet{kHalfTypes, DType::kF32})
    .ViaFloat()
    .With(RotationClauses);

REG_OP(HalfRotaryEmbedding)
    .Doc(
        "RotaryEmbedding with caches of half floats, of which it widens only the rows that it "
        "reads.")
    .INPUT(X, "f32")
    .OUTPUT(Y, "f32")
    .DATATYPE(T, kHalfTypes)
    .With(RotationClauses);

}  // namespace
}  // namespace openatc
