// RotaryEmbedding: turns pairs of each head's elements by angles that depend on the position. One
// pass here replaces the ten of ONNX's function.
#include <algorithm>
#include <array>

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

// Pair i is elements i * step and i * step + distance. A fixed count lets the compiler use vectors.
template <int64_t kCount, int64_t kStep>
void TurnPairs(const float* x, const float* cos, const float* sin, int64_t distance, float* y) {
  std::array<float, kCount> first{};
  std::array<float, kCount> second{};
  for (int64_t i = 0; i < kCount; ++i) {
    first[i] = (cos[i] * x[i * kStep]) - (sin[i] * x[(i * kStep) + distance]);
    second[i] = (sin[i] * x[i * kStep]) + (cos[i] * x[(i * kStep) + distance]);
  }
  for (int64_t i = 0; i < kCount; ++i) y[i * kStep] = first[i];
  for (int64_t i = 0; i < kCount; ++i) y[(i * kStep) + distance] = second[i];
}

template <int64_t kStep>
void TurnHead(const float* x, const float* cos, const float* sin, int64_t pairs, float* y) {
  constexpr int64_t kBlock = 4;
  const int64_t distance = kStep == 1 ? pairs : 1;
  int64_t i = 0;
  for (; i + kBlock <= pairs; i += kBlock) {
    TurnPairs<kBlock, kStep>(x + (i * kStep), cos + i, sin + i, distance, y + (i * kStep));
  }
  for (; i < pairs; ++i) {
    TurnPairs<1, kStep>(x + (i * kStep), cos + i, sin + i, distance, y + (i * kStep));
  }
}

Status CheckPositions(const RunContext& c) {
  if (!c.has_input(kPositions)) return OkStatus();
  const int64_t rows = c.input(kCos).dim(0);
  for (const int64_t position : c.input(kPositions).values<int64_t>()) {
    if (position >= 0 && position < rows) continue;
    return Invalid("position {} is outside the caches, which have {} rows", position, rows)
        .Fix("shorten the sequence, or export the model with longer caches");
  }
  return OkStatus();
}

class RotaryEmbeddingKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const Dim size, HeadSizeOf(c));
    const Dims x = c.dims(kX);
    size_ = size.value();
    pairs_ = c.dims(kCos).back();
    length_ = x[x.size() - 2];
    heads_per_token_ = x.back() / size_;
    heads_per_sequence_ = Product(x) / x[0] / size_;
    sequence_stride_ = c.dims(c.has_input(kPositions) ? kPositions : kCos)[0] == 1 ? 0 : length_;
    turn_ = c.attrs().Bool("interleaved") ? TurnHead<2> : TurnHead<1>;
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    RETURN_IF_ERROR(CheckPositions(c));
    const auto* positions = c.input<int64_t>(kPositions);
    const auto* cos = c.input<float>(kCos);
    const auto* sin = c.input<float>(kSin);
    const auto* x = c.input<float>(kX);
    auto* y = c.output<float>(0);
    c.ParallelFor(c.input(kX).size() / size_, size_, [&](int64_t begin, int64_t end) {
      for (int64_t head = begin; head < end; ++head) {
        const int64_t token =
            (head / heads_per_sequence_ * sequence_stride_) + (head / heads_per_token_ % length_);
        const int64_t angles = (positions != nullptr ? positions[token] : token) * pairs_;
        const int64_t start = head * size_;
        const int64_t rest = start + (2 * pairs_);
        turn_(x + start, cos + angles, sin + angles, pairs_, y + start);
        std::copy(x + rest, x + start + size_, y + rest);
      }
    });
    return OkStatus();
  }

 private:
  int64_t size_ = 0;
  int64_t pairs_ = 0;
  int64_t length_ = 0;
  int64_t heads_per_token_ = 0;  // that lie side by side
  int64_t heads_per_sequence_ = 0;
  int64_t sequence_stride_ = 0;
  decltype(&TurnHead<1>) turn_ = nullptr;
};

// Beyond ONNX, a rotary_embedding_dim of -1 leaves it to the caches.
REG_OP(RotaryEmbedding)
    .Doc("Rotates pairs of features by angles that depend on the position.")
    .INPUT(X, "T")
    .INPUT(cos_cache, "T")
    .INPUT(sin_cache, "T")
    .OPTIONAL_INPUT(position_ids, "i64")
    .OUTPUT(Y, "T")
    .ATTR(interleaved, Int, 0)
    .ATTR(num_heads, Int, 0)
    .ATTR(rotary_embedding_dim, Int, 0)
    .DATATYPE(T, TypeSet{kHalfTypes, DType::kF32})
    .ViaFloat()
    .Infer(InferRotaryEmbedding)
    .Continuous()
    .Kernel<RotaryEmbeddingKernel>();

}  // namespace
}  // namespace openatc
