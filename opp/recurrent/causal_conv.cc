// CausalConvWithState: a filter for each channel over the past, whose tail goes to the next call.
#include <algorithm>
#include <array>

#include "kernels/vector/activation.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kWeight, kBias, kPastState };

Status InferCausalConv(InferContext& c) {
  RETURN_IF_ERROR(ChoiceIndex(c.attrs(), "activation", {"none", "silu", "swish"}).status());
  RETURN_IF_ERROR(ExpectRank(c, kX, 3, "input"));
  const Shape& x = c.shape(kX);
  const Dim taps = c.shape(kWeight)[2];
  if (taps == 0) return Invalid("weight {} is empty", c.shape(kWeight)).Fix("give it a tap");
  const int64_t dilation = c.attrs().Int("dilation");
  if (dilation < 1 || (taps.is_constant() && taps.value() - 1 > (INT64_MAX - 1) / dilation)) {
    return Invalid("cannot space {} taps by a dilation of {}", taps, dilation)
        .Fix("give a positive dilation, with which the filter spans under 2^63 steps");
  }
  const Shape state{x[0], x[1], (taps - 1) * dilation};
  RETURN_IF_ERROR(ExpectShape(c, kWeight, {x[1], 1, taps}, "weight"));
  RETURN_IF_ERROR(ExpectShape(c, kBias, {x[1]}, "bias"));
  RETURN_IF_ERROR(ExpectShape(c, kPastState, state, "past_state"));
  RETURN_IF_ERROR(c.SetShape(0, x));
  return c.SetShape(1, state);
}

// One channel of one sequence, after its past.
struct History {
  float operator[](int64_t index) const {
    if (index >= past_length) return present[index - past_length];
    return past != nullptr ? past[index] : 0;
  }

  const float* past;  // Null for zeros.
  int64_t past_length;
  const float* present;
};

// The fixed width lets the compiler use vectors.
constexpr int64_t kBlock = 16;

struct Filter {
  ArrayRef<float> taps;
  int64_t dilation;
  float bias;
};

void FilterBlock(const float* x, const Filter& filter, float* y) {
  std::array<float, kBlock> sums{};
  sums.fill(filter.bias);
  for (int64_t tap = 0; tap < std::ssize(filter.taps); ++tap) {
    const float* from = x + (tap * filter.dilation);
    for (int64_t i = 0; i < kBlock; ++i) sums[i] += filter.taps[tap] * from[i];
  }
  std::copy(sums.begin(), sums.end(), y);
}

void FilterRow(const History& x, const Filter& filter, float* y, int64_t length) {
  for (int64_t time = 0; time < length;) {
    if (time >= x.past_length && time + kBlock <= length) {
      FilterBlock(x.present + (time - x.past_length), filter, y + time);
      time += kBlock;
      continue;
    }
    float sum = filter.bias;
    for (int64_t tap = 0; tap < std::ssize(filter.taps); ++tap) {
      sum += filter.taps[tap] * x[time + (tap * filter.dilation)];
    }
    y[time++] = sum;
  }
}

Status RunCausalConv(RunContext& c) {
  const int64_t channels = c.input(kX).dim(1);
  const int64_t length = c.input(kX).dim(2);
  const int64_t taps = c.input(kWeight).dim(2);
  const ArrayRef<float> weights = c.input(kWeight).values<float>();
  const auto* x = c.input<float>(kX);
  const auto* bias = c.input<float>(kBias);
  const auto* past = c.input<float>(kPastState);
  auto* y = c.output<float>(0);
  auto* state = c.output<float>(1);
  const bool has_silu = c.attrs().String("activation") != "none";
  const int64_t dilation = c.attrs().Int("dilation");
  const int64_t kept = (taps - 1) * dilation;
  c.ParallelFor(c.input(kX).dim(0) * channels, length * taps, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t channel = row % channels;
      const History history{past != nullptr ? past + (row * kept) : nullptr, kept,
                            x + (row * length)};
      const Filter filter{weights.slice(channel * taps, taps), dilation,
                          bias != nullptr ? bias[channel] : 0};
      FilterRow(history, filter, y + (row * length), length);
      for (int64_t i = 0; i < kept; ++i) state[(row * kept) + i] = history[length + i];
    }
    float* done = y + (begin * length);
    if (has_silu) Activate({Activation::Kind::kSilu}, done, done, (end - begin) * length);
  });
  return OkStatus();
}

REG_OP(CausalConvWithState)
    .Doc("Depthwise 1-D convolution over past steps only, which carries its history.")
    .INPUT(input, "T")
    .INPUT(weight, "T")
    .OPTIONAL_INPUT(bias, "T")
    .OPTIONAL_INPUT(past_state, "T")
    .OUTPUT(output, "T")
    .OUTPUT(present_state, "T")
    .ATTR(activation, String, "none")
    .ATTR(dilation, Int, 1)
    .DATATYPE(T, TypeSet{kHalfTypes, DType::kF32})
    .ViaFloat()
    .Infer(InferCausalConv)
    .UnboundedWork()
    .Continuous()
    .Kernel(RunCausalConv);

}  // namespace
}  // namespace openatc
