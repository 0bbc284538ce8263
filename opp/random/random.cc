// Operators that draw random numbers. Each node has its own stream in each session, which goes on
// from run to run. With a seed, every session gets the same stream; without one, no two processes
// do.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <random>

#include "graph/data/scalar.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The standard fixes this engine's output but not that of its distributions, so those are ours.
// Uniform numbers are those of NumPy's RandomState, which ONNX's reference uses.
class Stream {
 public:
  Stream() : seeded_in_(0) {}
  explicit Stream(uint32_t seed) : engine_(seed) {}

  // A forked child inherits the state, and would repeat the numbers of its parent and siblings.
  static Stream& ForRun(RunContext& c) {
    Stream& stream = c.state<Stream>();
    if (stream.seeded_in_ && stream.seeded_in_ != getpid()) stream.SeedAtRandom();
    return stream;
  }

  // In [0, 1).
  double Uniform() {
    const auto high = static_cast<double>(engine_() >> 5);
    return (high * 0x1p26 + static_cast<double>(engine_() >> 6)) * 0x1p-53;
  }

  // By the Box-Muller transform.
  double Normal() {
    const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  void SeedAtRandom() {
    std::random_device device;
    std::seed_seq seeds = {device(), device(), device(), device()};
    engine_.seed(seeds);
    seeded_in_ = getpid();
  }

  std::mt19937 engine_;
  std::optional<pid_t> seeded_in_;  // only where the model gives no seed
};

uint32_t SeedOf(const Attribute& seed) {
  if (seed.kind() == AttrKind::kInt) return static_cast<uint32_t>(seed.Int() ^ (seed.Int() >> 32));
  const float value = seed.Float();
  const bool is_whole = value >= 0 && value < 0x1p32F && value == std::floor(value);
  return is_whole ? static_cast<uint32_t>(value) : std::bit_cast<uint32_t>(value);
}

Result<std::shared_ptr<void>> MakeStream(const Node& node) {
  const Attribute* seed = node.attrs.Find("seed");
  return seed != nullptr ? std::make_shared<Stream>(SeedOf(*seed)) : std::make_shared<Stream>();
}

Status SetTypeFromAttribute(InferContext& c, TypeSet allowed) {
  DType dtype = c.num_inputs() > 0 ? c.dtype(0) : DType::kF32;
  if (c.attrs().Has("dtype")) {
    ASSIGN_OR_RETURN(dtype, DTypeNumbered(c.attrs().Int("dtype")));
  }
  c.output(0).dtype = dtype;
  if (allowed.Has(dtype)) return OkStatus();
  return Invalid("cannot draw {} values", dtype)
      .Fix(fmt::format("set dtype to one of {}", allowed));
}

Status InferDrawnType(InferContext& c) { return SetTypeFromAttribute(c, kFloatTypes); }

Status InferShapeFromAttribute(InferContext& c) {
  const DimsRef dims = c.attrs().Ints("shape");
  RETURN_IF_ERROR(ByteSize(c.output(0).dtype, dims).status());
  return c.SetShape(0, Shape(dims));
}

Status RunNormal(RunContext& c) {
  const double mean = c.attrs().Float("mean");
  const double scale = c.attrs().Float("scale");
  Stream& stream = Stream::ForRun(c);
  Tensor& y = c.output(0);
  for (int64_t i = 0; i < y.size(); ++i) {
    WriteDouble(y.dtype(), y.raw(), i, mean + scale * stream.Normal());
  }
  return OkStatus();
}

Status RunUniform(RunContext& c) {
  // Rounding can reach `high`, which is outside the range. Some ranges hold no other value.
  constexpr int kMaxDraws = 16;
  const double low = c.attrs().Float("low");
  const double high = c.attrs().Float("high");
  Stream& stream = Stream::ForRun(c);
  Tensor& y = c.output(0);
  for (int64_t i = 0; i < y.size(); ++i) {
    for (int draw = 0; draw < kMaxDraws; ++draw) {
      WriteDouble(y.dtype(), y.raw(), i, low + (high - low) * stream.Uniform());
      if (y.DoubleAt(i) != high) break;
    }
  }
  return OkStatus();
}

void Drawn(OpDeclaration& op) {
  op.OUTPUT(output, "T").OPTIONAL_ATTR(dtype, Int).OPTIONAL_ATTR(seed, Float);
  op.DATATYPE(T, kFloatTypes).InferType(InferDrawnType).Impure().State(MakeStream);
}
void Normal(OpDeclaration& op) {
  op.With(Drawn).ATTR(mean, Float, 0.0).ATTR(scale, Float, 1.0).Kernel(RunNormal);
}
void Uniform(OpDeclaration& op) {
  op.With(Drawn).ATTR(low, Float, 0.0).ATTR(high, Float, 1.0).Kernel(RunUniform);
}
void OfGivenShape(OpDeclaration& op) {
  op.REQUIRED_ATTR(shape, ListInt).Infer(InferShapeFromAttribute);
}
void LikeInput(OpDeclaration& op) { op.INPUT(input, "L").DATATYPE(L, kAllTypes).Infer(SameShape); }

REG_OP(RandomNormal)
    .Doc("Normally distributed numbers of a given shape.")
    .With(Normal)
    .With(OfGivenShape);
REG_OP(RandomNormalLike)
    .Doc("Normally distributed numbers of the input's shape.")
    .With(Normal)
    .With(LikeInput);
REG_OP(RandomUniform)
    .Doc("Uniformly distributed numbers of a given shape.")
    .With(Uniform)
    .With(OfGivenShape);
REG_OP(RandomUniformLike)
    .Doc("Uniformly distributed numbers of the input's shape.")
    .With(Uniform)
    .With(LikeInput);

Status InferClassType(InferContext& c) { return SetTypeFromAttribute(c, kIndexTypes); }

Status InferMultinomial(InferContext& c) {
  const int64_t samples = c.attrs().Int("sample_size");
  if (c.shape(0).rank() != 2) {
    return Invalid("the input has shape {}", c.shape(0)).Fix("give it the shape [batch, classes]");
  }
  if (samples < 0) return Invalid("sample_size is {}", samples).Fix("make it 0 or more");
  return c.SetShape(0, {c.shape(0)[0], samples});
}

class MultinomialKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    if (c.shape(0).NumElements() != 0) c.RequestScratch(c.dims(0)[1] * sizeof(double));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    Tensor& y = c.output(0);
    if (y.size() == 0) return OkStatus();
    const int64_t classes = c.input(0).dim(1);
    auto* totals = c.scratch<double>();
    Stream& stream = Stream::ForRun(c);
    for (int64_t row = 0; row < y.dim(0); ++row) {
      RETURN_IF_ERROR(SumOdds(c.input(0), row, totals));
      for (int64_t sample = 0; sample < y.dim(1); ++sample) {
        const double point = stream.Uniform() * totals[classes - 1];
        const int64_t drawn = std::upper_bound(totals, totals + classes - 1, point) - totals;
        WriteInt(y.dtype(), y.raw(), row * y.dim(1) + sample, drawn);
      }
    }
    return OkStatus();
  }

 private:
  // The running sums of a row's unnormalised probabilities.
  static Status SumOdds(const Tensor& logits, int64_t row, double* totals) {
    const int64_t classes = logits.dim(1);
    double largest = -HUGE_VAL;
    for (int64_t i = 0; i < classes; ++i) {
      totals[i] = logits.DoubleAt(row * classes + i);
      largest = std::max(largest, totals[i]);
    }
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) {
      total += std::exp(totals[i] - largest);
      totals[i] = total;
    }
    if (total > 0) return OkStatus();
    return Invalid("row {} of the input is no distribution", row)
        .Fix("give at least one finite log-probability, and no NaN or +inf");
  }
};

REG_OP(Multinomial)
    .Doc("Draws classes for each row of unnormalised log-probabilities.")
    .INPUT(input, "T1")
    .OUTPUT(output, "T2")
    .ATTR(dtype, Int, DType::kI32)
    .ATTR(sample_size, Int, 1)
    .OPTIONAL_ATTR(seed, Float)
    .DATATYPE(T1, kFloatTypes)
    .DATATYPE(T2, kIndexTypes)
    .InferType(InferClassType)
    .Infer(InferMultinomial)
    .Impure()
    .State(MakeStream)
    .Kernel<MultinomialKernel>();

Status InferDropout(InferContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (!c.has_input(i) || !ProvablyDiffer(c.shape(i).NumElements(), 1)) continue;
    return Invalid("{} has shape {}", i == 1 ? "ratio" : "training_mode", c.shape(i))
        .Fix("make it a scalar");
  }
  RETURN_IF_ERROR(c.SetShape(1, c.shape(0)));
  return SameShape(c);
}

Status RunDropout(RunContext& c) {
  const bool trains = c.has_input(2) && *c.input<bool>(2);
  const double given_ratio = c.has_input(1) ? c.input(1).DoubleAt(0) : 0.5;
  const double ratio = trains ? given_ratio : 0;
  if (!(ratio >= 0 && ratio < 1)) {
    return Invalid("ratio is {}", ratio).Fix("keep it at least 0 and below 1");
  }
  const Tensor& x = c.input(0);
  bool* mask = c.output<bool>(1);
  Stream& stream = Stream::ForRun(c);
  for (int64_t i = 0; i < x.size(); ++i) {
    const bool keeps = ratio == 0 || stream.Uniform() >= ratio;
    WriteDouble(x.dtype(), c.output(0).raw(), i, x.DoubleAt(i) * (keeps ? 1 / (1 - ratio) : 0),
                /*saturate=*/false);
    if (mask != nullptr) mask[i] = keeps;
  }
  return OkStatus();
}

// The importer leaves this out wherever it knows that nothing is dropped.
REG_OP(Dropout)
    .Doc("In training mode, zeroes random elements and rescales the rest; else the input.")
    .INPUT(data, "T")
    .OPTIONAL_INPUT(ratio, "R")
    .OPTIONAL_INPUT(training_mode, "bool")
    .OUTPUT(output, "T")
    .OPTIONAL_OUTPUT(mask, "bool")
    .OPTIONAL_ATTR(seed, Int)
    .DATATYPE(T, TypeSet{kFloatTypes, kFloat8Types})
    .DATATYPE(R, TypeSet{kFloatTypes, kFloat8Types})
    .Infer(InferDropout)
    .Impure()
    .State(MakeStream)
    .InPlace({0})
    .Kernel(RunDropout);

}  // namespace
}  // namespace openatc
