// Normalisation with parameters for each channel, of inputs that are [N, C, ...].

#include "kernels/vector/normalize.h"
#include "opp/norm/lines.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kScale, kBias, kMean, kVariance };

// An input of rank 1 has one channel.
Status InferPerChannel(InferContext& c) {
  const Shape& x = c.shape(kX);
  if (x.rank() < 1) return Invalid("the input is a scalar, and needs the axes [N, C, ...]");
  const Shape channels{x.rank() > 1 ? x[1] : Dim(1)};
  for (int input = kScale; input < c.num_inputs(); ++input) {
    if (ProvablyDiffer(c.shape(input), channels)) {
      return Invalid("input {} is {}, but {} needs one value for each channel: {}", input,
                     c.shape(input), x, channels);
    }
  }
  for (int output = 1; output < c.num_outputs(); ++output)
    RETURN_IF_ERROR(c.SetShape(output, channels));
  return c.SetShape(0, x);
}

Status InferBatchNorm(InferContext& c) {
  if (c.num_outputs() > 1 && !c.attrs().Bool("training_mode")) {
    return Invalid("there are {} outputs, but only training has more than one", c.num_outputs());
  }
  return InferPerChannel(c);
}

class BatchNormKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    split_ = SplitAtAxis(c.dims(kX), 1);
    epsilon_ = c.attrs().Float("epsilon");
    momentum_ = c.attrs().Float("momentum");
    trains_ = c.attrs().Bool("training_mode");
    c.RequestScratch(2 * split_.count * SizeOf(c.dtype(kX)));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    return DispatchFloat(c.input(kX).dtype(), [&]<typename T>(T) {
      T* center = c.scratch<T>();
      T* factor = center + split_.count;
      const int64_t cost = trains_ ? 4 * split_.outer * split_.inner : 16;
      c.ParallelFor(split_.count, cost, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          Statistics statistics{c.input<T>(kMean)[i], c.input<T>(kVariance)[i]};
          if (trains_) statistics = Train<T>(c, i, statistics);
          center[i] = statistics.mean;
          factor[i] = c.input<T>(kScale)[i] * statistics.InverseDeviation(epsilon_);
        }
      });
      Apply(c.input<T>(kX), center, factor, c.input<T>(kBias), c.output<T>(0), c.pool());
    });
  }

 private:
  // Returns the statistics of one channel in this batch, and writes its outputs.
  template <typename T>
  Statistics Train(RunContext& c, int64_t channel, const Statistics& running) const {
    const T* x = c.input<T>(kX) + (channel * split_.inner);
    const Statistics batch = StatisticsOf(split_.outer * split_.inner, [&](int64_t i) {
      return x[(i / split_.inner * split_.count * split_.inner) + (i % split_.inner)];
    });
    const double results[] = {(running.mean * momentum_) + (batch.mean * (1 - momentum_)),
                              (running.variance * momentum_) + (batch.variance * (1 - momentum_)),
                              batch.mean, batch.variance};
    for (int i = 1; i < c.num_outputs(); ++i) c.output<T>(i)[channel] = results[i - 1];
    return batch;
  }

  void Apply(const float* x, const float* center, const float* factor, const float* bias, float* y,
             ThreadPool& pool) const {
    ChannelAffine({split_.outer, split_.count, split_.inner, x, center, factor, bias, y}, &pool);
  }

  void Apply(const double* x, const double* center, const double* factor, const double* bias,
             double* y, ThreadPool& pool) const {
    pool.ParallelFor(split_.outer * split_.count, split_.inner, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin * split_.inner; i < end * split_.inner; ++i) {
        const int64_t channel = i / split_.inner % split_.count;
        y[i] = ((x[i] - center[channel]) * factor[channel]) + bias[channel];
      }
    });
  }

  AxisSplit split_;
  double epsilon_ = 0;
  double momentum_ = 0;
  bool trains_ = false;
};

void PerChannel(OpDeclaration& op) {
  op.INPUT(X, "T").INPUT(scale, "T").INPUT(B, "T").OUTPUT(Y, "T").ATTR(epsilon, Float, 1e-5);
  op.DATATYPE(T, kFloatTypes).ViaFloat().InPlace({kX});
}

// The last two outputs are those of opsets before 14.
REG_OP(BatchNormalization)
    .Doc("Normalises each channel by a mean and a variance, then scales and shifts it.")
    .With(PerChannel)
    .INPUT(input_mean, "T")
    .INPUT(input_var, "T")
    .OPTIONAL_OUTPUT(running_mean, "T")
    .OPTIONAL_OUTPUT(running_var, "T")
    .OPTIONAL_OUTPUT(saved_mean, "T")
    .OPTIONAL_OUTPUT(saved_var, "T")
    .ATTR(momentum, Float, 0.9)
    .ATTR(training_mode, Int, 0)
    .Infer(InferBatchNorm)
    .Continuous()
    .Kernel<BatchNormKernel>();

Status InferGroupNorm(InferContext& c) {
  const Shape& x = c.shape(kX);
  if (x.rank() < 2) return Invalid("the input is {}, and needs the axes [N, C, ...]", x);
  if (c.attrs().Has("num_groups")) {
    const int64_t groups = c.attrs().Int("num_groups");
    if (groups < 1 || (x[1].is_constant() && x[1].value() % groups != 0)) {
      return Invalid("{} channels do not make {} equal groups", x[1], groups);
    }
  }
  return InferPerChannel(c);
}

// Without "num_groups", each channel is a group.
class GroupNormKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const AxisSplit split = SplitAtAxis(c.dims(kX), 1);
    const int64_t groups = c.attrs().Has("num_groups") ? c.attrs().Int("num_groups") : split.count;
    args_ = {.batch = split.outer,
             .groups = groups,
             .channels_per_group = split.count / groups,
             .area = split.inner,
             .epsilon = c.attrs().Float("epsilon")};
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (c.input(kX).dtype() == DType::kF64) {
      RunOnDoubles(c);
      return OkStatus();
    }
    args_.x = c.input<float>(kX);
    args_.scale = c.input<float>(kScale);
    args_.bias = c.input<float>(kBias);
    args_.y = c.output<float>(0);
    GroupNorm(args_, &c.pool());
    return OkStatus();
  }

 private:
  void RunOnDoubles(RunContext& c) const {
    const int64_t count = args_.channels_per_group * args_.area;
    const auto* x = c.input<double>(kX);
    const auto* scale = c.input<double>(kScale);
    const auto* bias = c.input<double>(kBias);
    auto* y = c.output<double>(0);
    ForEachLine(c.pool(), {args_.batch * args_.groups, count, 1}, [&](int64_t first) {
      const Statistics statistics = StatisticsOf(count, [&](int64_t i) { return x[first + i]; });
      const double factor = statistics.InverseDeviation(args_.epsilon);
      for (int64_t i = first; i < first + count; ++i) {
        const int64_t channel = i / args_.area % (args_.groups * args_.channels_per_group);
        y[i] = ((x[i] - statistics.mean) * factor * scale[channel]) + bias[channel];
      }
    });
  }

  GroupNormArgs args_;
};

REG_OP(InstanceNormalization)
    .Doc("Normalises each channel of each sample, then scales and shifts it.")
    .With(PerChannel)
    .Infer(InferGroupNorm)
    .Continuous()
    .Kernel<GroupNormKernel>();

REG_OP(GroupNormalization)
    .Doc("Normalises each group of a sample's channels, then scales and shifts.")
    .With(PerChannel)
    .REQUIRED_ATTR(num_groups, Int)
    .ATTR(stash_type, Int, 1)
    .Infer(InferGroupNorm)
    .Continuous()
    .Kernel<GroupNormKernel>();

}  // namespace
}  // namespace openatc
