#include "kernels/conv/conv.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "kernels/conv/conv_block.h"
#include "kernels/conv/conv_cost.h"
#include "kernels/conv/pool.h"
#include "tests/kernels/each_target.h"

namespace openatc {
namespace {

using enum ConvAlgorithm;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr std::array kFloatWinograds = {kWinograd2x2, kWinograd4x4, kWinograd1x4, kWinograd4x1};

// To 8 significant bits, with ties to even.
std::vector<float> RoundedToBf16(std::vector<float> values) {
  for (float& value : values) {
    int exponent = 0;
    const float levels = std::nearbyint(std::frexp(value, &exponent) * 256);
    value = std::ldexp(levels, exponent - 8);
  }
  return values;
}

std::vector<float> AsPlanes(const std::vector<float>& images, int64_t pixels, int64_t channels) {
  std::vector<float> planes(images.size());
  for (int64_t i = 0; i < std::ssize(images); ++i) {
    const int64_t image = i / channels / pixels;
    planes[(((image * channels) + (i % channels)) * pixels) + (i / channels % pixels)] = images[i];
  }
  return planes;
}

class Windows : public testing::Test {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  std::vector<float> Values(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values)
      value = static_cast<float>(Between(-levels_, levels_)) / static_cast<float>(levels_);
    return values;
  }

  // The sizes need not fit each other: whatever lies outside the input is padding.
  WindowAxis Axis(int64_t max_size, int64_t kernel, int64_t stride, int64_t dilation) {
    const int64_t output = Between(1, max_size);
    return {.input = Between(1, (output * stride) + 2),
            .output = output,
            .kernel = kernel,
            .stride = stride,
            .dilation = dilation,
            .pad_begin = Between(-1, kernel)};
  }

  SlidingWindow AnyWindow(int64_t rank, int64_t max_size) {
    SlidingWindow window;
    window.batch = Between(1, 2);
    for (int64_t i = 0; i < rank; ++i) {
      window.axes.push_back(Axis(max_size, Between(1, 4), Between(1, 3), Between(1, 2)));
    }
    return window;
  }

  // `tiled` makes each axis that the algorithm transforms.
  SlidingWindow TiledWindow(ConvAlgorithm algorithm, bool is_volume,
                            FunctionRef<WindowAxis()> tiled) {
    SlidingWindow window = AnyWindow(is_volume ? 1 : 0, 3);
    if (algorithm != kWinograd1x4) {
      window.axes.push_back(tiled());
    } else if (is_volume || Between(0, 1) != 0) {
      window.axes.push_back(Axis(4, 1, 1, 2));
    }
    window.axes.push_back(algorithm != kWinograd4x1 ? tiled() : Axis(4, 1, 1, 2));
    return window;
  }

  // Calls `visit(input pixel, output pixel, tap)` for every tap that joins two pixels.
  template <typename Visit>
  static void ForEachTap(const SlidingWindow& window, bool transposed, const Visit& visit) {
    const int64_t near_pixels = transposed ? window.input_pixels() : window.output_pixels();
    for (int64_t index = 0; index < window.batch * near_pixels * window.taps(); ++index) {
      const int64_t near = index / window.taps();
      int64_t far = 0;
      int64_t size = 1;
      int64_t pixel = near;
      int64_t tap = index % window.taps();
      bool inside = true;
      for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); ++axis) {
        const int64_t near_size = transposed ? axis->input : axis->output;
        const int64_t far_size = transposed ? axis->output : axis->input;
        const int64_t at = (pixel % near_size * axis->stride) +
                           (tap % axis->kernel * axis->dilation) - axis->pad_begin;
        inside = inside && at >= 0 && at < far_size;
        far += at * size;
        size *= far_size;
        pixel /= near_size;
        tap /= axis->kernel;
      }
      far += pixel * size;
      if (inside) visit(transposed ? near : far, transposed ? far : near, index % window.taps());
    }
  }

  static void AddConvolution(const ConvShape& shape, bool transposed, const float* x,
                             const float* weights, float* y) {
    const int64_t inputs = shape.group_inputs();
    const int64_t outputs = shape.group_outputs();
    const int64_t taps = shape.window.taps();
    ForEachTap(shape.window, transposed, [&](int64_t from, int64_t to, int64_t tap) {
      for (int64_t n = 0; n < shape.output_channels; ++n) {
        for (int64_t i = 0, c = n / outputs * inputs; i < inputs; ++i, ++c) {
          const int64_t filter = transposed ? (c * outputs) + (n % outputs) : (n * inputs) + i;
          y[(to * shape.output_channels) + n] +=
              x[(from * shape.input_channels) + c] * weights[(filter * taps) + tap];
        }
      }
    });
  }

  static void ExpectClose(const std::vector<float>& actual, const std::vector<float>& expected,
                          float largest) {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
      ASSERT_NEAR(actual[i], expected[i], 1e-5F * largest) << "element " << i;
    }
  }

  // Scratch of NaNs, with a guard behind it.
  template <typename Body>
  static void WithScratch(size_t bytes, const Body& body) {
    std::vector<std::byte> memory(bytes + 256, std::byte{0xff});
    void* start = memory.data();
    size_t space = memory.size();
    auto* scratch = static_cast<std::byte*>(std::align(64, bytes, start, space));
    body(scratch);
    for (size_t i = bytes; i < space; ++i) ASSERT_EQ(scratch[i], std::byte{0xff});
  }

  Activation AnyActivation() {
    const Activation all[] = {{}, {Activation::Kind::kClip, -1, 2}, {Activation::Kind::kHardSwish}};
    return all[Between(0, 2)];
  }

  void Check(ConvAlgorithm algorithm, const ConvShape& shape) {
    SCOPED_TRACE(testing::Message() << ConvAlgorithmName(algorithm) << ", case " << cases_++);
    ASSERT_TRUE(ConvSupports(algorithm, shape));
    const SlidingWindow& window = shape.window;
    const int64_t channels = shape.output_channels;
    auto x = Values(window.batch * window.input_pixels() * shape.input_channels);
    for (float& value : x) value = value < least_input_ ? 0 : value;
    const auto weights = Values(channels * shape.group_inputs() * window.taps());
    const auto bias = Values(channels);
    const auto residual = Values(window.batch * window.output_pixels() * channels);
    const bool has_residual =
        ConvTakesResidual(algorithm) && !shape.has_pixel_lanes && Between(0, 1) != 0;
    ConvData data{.x = x.data(),
                  .bias = Between(0, 3) != 0 ? bias.data() : nullptr,
                  .activation = AnyActivation()};

    std::vector<float> expected = has_residual ? residual : std::vector<float>(residual.size());
    for (size_t i = 0; data.bias != nullptr && i < expected.size(); ++i)
      expected[i] += bias[i % channels];
    const auto operand = [&](const std::vector<float>& values) {
      return algorithm == kDirectBf16 ? RoundedToBf16(values) : values;
    };
    AddConvolution(shape, IsTransposed(algorithm), operand(x).data(), operand(weights).data(),
                   expected.data());
    // Rounding errors follow the sums, which the activation may clip.
    float largest = 1;
    for (const float value : expected) largest = std::max(largest, std::abs(value));
    Activate(data.activation, expected.data(), expected.data(), std::ssize(expected));

    std::vector<float> packed(PackedConvSize(algorithm, shape), kNaN);
    PackConvWeights(algorithm, shape, weights.data(), packed.data());
    data.packed_weights = packed.data();
    const std::vector<float> planes = AsPlanes(x, window.input_pixels(), shape.input_channels);
    if (shape.is_x_planar) data.x = planes.data();
    if (shape.is_y_planar) expected = AsPlanes(expected, window.output_pixels(), channels);
    ForEachTarget([&] {
      WithScratch(ConvScratchBytes(algorithm, shape, pool_.size()), [&](std::byte* scratch) {
        std::vector<float> y = residual;
        data.y = y.data();
        data.residual = has_residual ? y.data() : nullptr;
        data.scratch = scratch;
        Convolve(algorithm, shape, data, &pool_);
        ExpectClose(y, expected, largest);
      });
    });
  }

  // Halves and their products are exact in any order, so a rounding to bfloat16 never tips.
  void CheckBlock(const ConvBlockShape& shape) {
    SCOPED_TRACE(testing::Message() << "case " << cases_++);
    levels_ = 2;
    std::vector<std::pair<ConvAlgorithm, ConvShape>> layers = {
        {shape.expand_algorithm, shape.expand}, {kDepthwise, shape.depthwise}};
    if (shape.project) layers.emplace_back(shape.project_algorithm, *shape.project);
    const SlidingWindow& window = shape.expand.window;
    const auto x = Values(window.batch * window.input_pixels() * shape.expand.input_channels);
    const Activation activations[] = {
        {}, {Activation::Kind::kClip, -1, 2}, {Activation::Kind::kLeakyRelu, 0.5}};
    std::vector<float> expected = x;
    std::vector<float> residual;
    std::vector<float> packed[3];
    std::vector<float> biases[3];
    ConvStage stages[3];
    for (size_t i = 0; i < layers.size(); ++i) {
      const auto& [algorithm, layer] = layers[i];
      const auto weights =
          Values(layer.output_channels * layer.group_inputs() * layer.window.taps());
      packed[i].resize(PackedConvSize(algorithm, layer));
      PackConvWeights(algorithm, layer, weights.data(), packed[i].data());
      biases[i] = Values(Between(0, 3) != 0 ? layer.output_channels : 0);
      stages[i] = {packed[i].data(), biases[i].empty() ? nullptr : biases[i].data(),
                   activations[Between(0, 2)]};
      std::vector<float> y(window.batch * layer.window.output_pixels() * layer.output_channels);
      if (i == 2 && Between(0, 1) != 0) y = residual = Values(std::ssize(y));
      for (size_t j = 0; !biases[i].empty() && j < y.size(); ++j)
        y[j] += biases[i][j % biases[i].size()];
      if (IsBf16(algorithm)) expected = RoundedToBf16(expected);
      AddConvolution(layer, false, expected.data(), weights.data(), y.data());
      Activate(stages[i].activation, y.data(), y.data(), std::ssize(y));
      expected = y;
    }
    ThreadPool* pool = Between(0, 1) != 0 ? &pool_ : nullptr;
    ForEachTarget([&] {
      WithScratch(ConvBlockScratchBytes(shape, pool != nullptr ? pool->size() : 1),
                  [&](std::byte* scratch) {
                    std::vector<float> y = residual;
                    y.resize(expected.size(), kNaN);
                    ConvolveBlock(shape,
                                  {x.data(), stages[0], stages[1], stages[2],
                                   residual.empty() ? nullptr : y.data(), y.data(), scratch},
                                  pool);
                    EXPECT_TRUE(y == expected);
                  });
    });
  }

  // Puts `odd` into about one pixel in twenty of `x`, and judges each output by its own terms.
  void CheckIsolation(ConvAlgorithm algorithm, const ConvShape& shape, float odd, float scale) {
    SCOPED_TRACE(testing::Message() << ConvAlgorithmName(algorithm) << " with " << odd);
    const SlidingWindow& window = shape.window;
    auto x = Values(window.batch * window.input_pixels() * shape.input_channels);
    for (float& value : x) value *= scale;
    for (int64_t i = 0; i <= window.batch * window.input_pixels() / 20; ++i) {
      x[Between(0, std::ssize(x) - 1)] = odd;
    }
    const auto weights = Values(shape.output_channels * shape.group_inputs() * window.taps());
    const auto residual = Values(window.batch * window.output_pixels() * shape.output_channels);
    std::vector<float> expected = residual;
    AddConvolution(shape, false, x.data(), weights.data(), expected.data());
    std::vector<float> bounds(residual.size());
    const std::vector<float> ones(weights.size(), 1);
    std::vector<float> magnitudes = x;
    for (float& value : magnitudes) value = std::abs(value);
    AddConvolution(shape, false, magnitudes.data(), ones.data(), bounds.data());

    std::vector<float> packed(PackedConvSize(algorithm, shape), kNaN);
    PackConvWeights(algorithm, shape, weights.data(), packed.data());
    ForEachTarget([&] {
      WithScratch(ConvScratchBytes(algorithm, shape, pool_.size()), [&](std::byte* scratch) {
        std::vector<float> y = residual;
        Convolve(algorithm, shape,
                 {.x = x.data(),
                  .packed_weights = packed.data(),
                  .residual = y.data(),
                  .y = y.data(),
                  .scratch = scratch},
                 &pool_);
        for (size_t i = 0; i < y.size(); ++i) {
          if (y[i] == expected[i] || (std::isnan(y[i]) && std::isnan(expected[i]))) continue;
          ASSERT_TRUE(std::isfinite(expected[i])) << i << ": " << y[i] << " for " << expected[i];
          ASSERT_NEAR(y[i], expected[i], 2e-5F * bounds[i]) << "element " << i;
        }
      });
    });
  }

  void CheckPool(PoolKind kind, const SlidingWindow& window, int64_t channels) {
    SCOPED_TRACE(testing::Message() << "case " << cases_++);
    auto x = Values(window.batch * window.input_pixels() * channels);
    x[Between(0, std::ssize(x) - 1)] = kNaN;
    const int64_t pixels = window.batch * window.output_pixels();
    const bool takes_max = kind == PoolKind::kMax;
    std::vector<float> expected(pixels * channels,
                                takes_max ? std::numeric_limits<float>::lowest() : 0);
    std::vector<float> counts(pixels);
    ForEachTap(window, false, [&](int64_t from, int64_t to, int64_t /*tap*/) {
      ++counts[to];
      for (int64_t c = 0; c < channels; ++c) {
        const float value = x[(from * channels) + c];
        float& result = expected[(to * channels) + c];
        if (!takes_max) result += value;
        if (takes_max && (value > result || std::isnan(value))) result = value;
      }
    });
    for (size_t i = 0; !takes_max && i < expected.size(); ++i) expected[i] /= counts[i / channels];
    ForEachTarget([&] {
      std::vector<float> y(expected.size());
      PoolChannelsLast(kind, window, channels, x.data(), y.data(), &pool_);
      // A maximum is exact, and the lowest float would make any tolerance useless.
      for (size_t i = 0; takes_max && i < y.size(); ++i) {
        ASSERT_TRUE(std::isnan(expected[i]) ? std::isnan(y[i]) : y[i] == expected[i]) << i;
      }
      if (!takes_max) ExpectClose(y, expected, 1);
    });
  }

  std::mt19937 random_{1};
  ThreadPool pool_{3};
  int cases_ = 0;
  int64_t levels_ = 1000;   // of random values, on each side of 0
  float least_input_ = -1;  // smaller ones become zero
};

SlidingWindow Square(int64_t size, int64_t kernel, int64_t stride = 1) {
  const WindowAxis axis{size, (size + stride - 1) / stride, kernel, stride, 1, kernel / 2};
  SlidingWindow window;
  window.axes = {axis, axis};
  return window;
}

TEST_F(Windows, DirectAndTransposedMatchPlainLoops) {
  for (int i = 0; i < 120; ++i) {
    const int64_t rank = 1 + (i % 4);
    const int64_t groups = Between(0, 1) != 0 ? 1 : Between(2, 3);
    const int64_t most = rank > 2 ? 3 : 35;
    const ConvShape shape{AnyWindow(rank, 12 / rank), groups * Between(1, most),
                          groups * Between(1, most), groups};
    Check(i % 3 == 0 ? kTransposed : kDirect, shape);
  }
  Check(kDirect, {Square(37, 7, 2), 3, 20, 1});
  Check(kDirect, {Square(4, 3), 100, 130, 1});
  Check(kDirect, {Square(4, 3, 2), 400, 9, 1});
  Check(kDirect, {Square(4, 3), 128, 128, 4});
  Check(kDirect, {Square(9, 1), 19, 70, 1});
  Check(kDirect, {Square(3, 3), 0, 5, 1});
  Check(kTransposed, {AnyWindow(2, 9), 19, 19, 19});
}

TEST_F(Windows, MergedPhasesMatchPlainLoops) {
  for (int i = 0; i < 60; ++i) {
    SlidingWindow window = AnyWindow(0, 0);
    for (int axis = 0; axis <= i % 3; ++axis) {
      window.axes.push_back(
          Axis(12 / (1 + (i % 3)), Between(1, 6), Between(1, 2 + (i % 5 / 2)), 1));
    }
    const bool has_pixel_lanes = i % 2 == 0;
    Check(kTransposedMerged,
          {window, Between(1, 9), Between(1, 5), 1, has_pixel_lanes, i % 4 == 0});
  }
}

TEST_F(Windows, ScatteredPlanesMatchPlainLoops) {
  for (int i = 0; i < 40; ++i) {
    SlidingWindow window = AnyWindow(0, 0);
    for (int axis = 0; axis <= i % 2; ++axis) {
      window.axes.push_back(Axis(20, Between(1, 5), Between(1, 3), 1));
    }
    Check(kTransposedScattered, {window, Between(1, 20), Between(1, 4), 1, true, i % 4 < 2});
  }
  SlidingWindow line;
  line.axes = {{.input = 300, .output = 601, .kernel = 3, .stride = 2}};
  Check(kTransposedScattered, {line, 3, 2, 1, true, true});
  line.axes[0].input = 0;
  Check(kTransposedScattered, {line, 3, 2, 1, true, true});
}

TEST_F(Windows, PixelLanesMatchPlainLoopsInEachLayout) {
  for (int i = 0; i < 144; ++i) {
    SlidingWindow window = AnyWindow(i % 3, 4);
    window.axes.push_back(Axis(50, Between(1, 5), Between(1, 5), Between(1, 3)));
    const int64_t groups = Between(0, 1) != 0 ? 1 : Between(2, 5);
    const ConvShape shape{window,
                          groups * Between(1, 4),
                          groups * Between(1, 20 / groups),
                          groups,
                          /*has_pixel_lanes=*/true,
                          i % 4 < 2,
                          i % 2 == 0};
    Check(ChooseConvAlgorithm(shape, /*allow_winograd=*/false), shape);
  }
  for (const bool is_planar : {false, true}) {
    Check(kDirect, {Square(40, 1), 70, 19, 1, true, is_planar, is_planar});
    for (const int64_t side : {3, 5, 41})
      for (const int64_t groups : {1, 3})
        Check(kDirect, {Square(side, 1), 9, 33, groups, true, true, is_planar});
    Check(kDirect, {Square(60, 3), 20, 2, 1, true, is_planar, !is_planar});
    // Patches, whose rows join.
    for (const int64_t side : {45, 160, 223})
      for (const int64_t kernel : {2, 4})
        Check(kDirect, {Square(side, kernel, 4), 3, 17, 1, true, is_planar, true});
    Check(kDepthwise, {Square(14, 3), 70, 70, 70, true, is_planar, is_planar});
    SlidingWindow wide = Square(2, 3);
    wide.axes[1].input = wide.axes[1].output = 400;
    Check(kDirect, {wide, 90, 1, 1, true, is_planar, is_planar});
  }
}

TEST_F(Windows, NarrowGroupsMatchPlainLoops) {
  for (int i = 0; i < 48; ++i) {
    SlidingWindow window = AnyWindow(i % 3, 4);
    window.axes.push_back(
        Axis(17, i % 4 == 0 ? Between(1, 4) : 3, Between(1, 2), i % 8 == 0 ? 2 : 1));
    const int64_t outputs = 2 << Between(0, 2);
    const int64_t groups = Between(2, 9);
    Check(kGrouped, {window, groups * (i % 2 == 0 ? outputs : Between(1, outputs)),
                     groups * outputs, groups});
  }
}

TEST_F(Windows, PairedWeightsMatchPlainLoops) {
  Check(kDirectPaired, {Square(6, 1), 100, 70, 1});
  Check(kDirectPaired, {Square(9, 3, 2), 52, 35, 1});
  Check(kDirectPaired, {Square(5, 2), 404, 17, 1});
}

// Runs of odd length make a pair of terms span two taps.
TEST_F(Windows, Bf16MatchesPlainLoopsOnRoundedOperands) {
  for (int i = 0; i < 18; ++i) {
    const int64_t rank = 1 + (i % 2);
    const int64_t groups = i % 3 == 0 ? 2 : 1;
    Check(kDirectBf16,
          {AnyWindow(rank, 8 / rank), groups * Between(1, 40), groups * Between(1, 20), groups});
  }
  Check(kDirectBf16, {Square(7, 7, 2), 3, 70, 1});
  Check(kDirectBf16, {Square(3, 3), 51, 17, 1});
  Check(kDirectBf16, {Square(3, 1), 65, 64, 1});
}

TEST_F(Windows, DepthwiseMatchesPlainLoops) {
  for (int i = 0; i < 96; ++i) {
    SlidingWindow window = AnyWindow(1 + (i % 2), 4);
    window.axes.back() = Axis(23, Between(2, 10), Between(1, 2), i % 8 == 0 ? 2 : 1);
    const int64_t channels = Between(2, 40);
    Check(kDepthwise, {window, channels, channels, channels});
  }
  Check(kDepthwise, {Square(30, 3), 32, 32, 32});
}

TEST_F(Windows, WinogradMatchesPlainLoops) {
  for (int i = 0; i < 60; ++i) {
    const ConvAlgorithm algorithm = kFloatWinograds[i % 4];
    const SlidingWindow window = TiledWindow(algorithm, /*is_volume=*/i % 3 == 0, [&] {
      return Axis(11, i < 24 ? 3 : Between(2, 7), 1, Between(1, 3));
    });
    const int64_t groups = i % 5 == 0 ? Between(2, 3) : 1;
    Check(algorithm, {window, groups * Between(8, 20), groups * Between(8, 20), groups});
  }
  Check(kWinograd4x4, {Square(45, 3), 8, 16, 1});
  Check(kWinograd4x4, {Square(7, 3), 33, 200, 1});
  Check(kWinograd2x2, {Square(21, 3), 8, 70, 1});
  Check(kWinograd2x2, {Square(21, 3), 18, 140, 2});
}

// Every point of these weights and inputs is exact in bfloat16, so nothing rounds.
TEST_F(Windows, WinogradInBf16MatchesPlainLoopsOnSmallIntegers) {
  levels_ = 4;
  for (int i = 0; i < 8; ++i) {
    const SlidingWindow window = TiledWindow(kWinogradBf16, /*is_volume=*/i % 3 == 0, [&] {
      return Axis(9, i < 4 ? 3 : Between(2, 5), 1, Between(1, 2));
    });
    Check(kWinogradBf16, {window, Between(8, 40), Between(8, 20), 1});
  }
  Check(kWinogradBf16, {Square(21, 3), 18, 140, 2});
  Check(kWinogradBf16, {Square(3, 3), 801, 17, 1});
}

TEST_F(Windows, WinogradKeepsAValueFromOutputsThatDoNotReadIt) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array<std::pair<float, float>, 5> kOddAndScale = {
      {{kNaN, 1}, {-kInfinity, 1}, {-1e7F, 1}, {3e37F, 1}, {100, 0}}};
  for (int i = 0; i < 120; ++i) {
    const ConvAlgorithm algorithm = kFloatWinograds[i % 4];
    const SlidingWindow window = TiledWindow(algorithm, /*is_volume=*/i % 3 == 0, [&] {
      return Axis(14, i < 60 ? 3 : Between(2, 5), 1, Between(1, 2));
    });
    const auto [odd, scale] = kOddAndScale[i % 5];
    CheckIsolation(algorithm, {window, Between(8, 20), Between(8, 20), 1}, odd, scale);
  }
  CheckIsolation(kWinograd4x4, {Square(41, 3), 8, 70, 1}, kNaN, 1);
  for (const float odd : {kNaN, 1e7F})
    CheckIsolation(kWinograd4x4, {Square(13, 3), 27, 33, 3}, odd, 1);
}

TEST_F(Windows, PoolsMatchPlainLoops) {
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kAverage}) {
    for (int i = 0; i < 30; ++i) CheckPool(kind, AnyWindow(1 + (i % 3), 5), Between(1, 70));
    SlidingWindow global;
    global.axes = {{.input = 70, .kernel = 70}, {.input = 3, .kernel = 3}};
    CheckPool(kind, global, 300);
    CheckPool(kind, Square(20, 3, 2), 270);
  }
}

TEST_F(Windows, BlocksMatchPlainLoops) {
  for (int i = 0; i < 100; ++i) {
    // The first few are so large that they take several bands.
    const bool is_large = i < 6;
    const int64_t channels = is_large ? 300 + i : Between(2, 110);
    SlidingWindow filter = AnyWindow(0, 0);
    filter.axes = {Axis(9, Between(1, 5), Between(1, 2), 1),
                   Axis(70, i % 9 == 8 ? 4 : 3 + (2 * Between(0, 1)), Between(1, 2), 1)};
    if (is_large) filter = Square(41, 3 + (2 * (i % 2)), 1 + (i / 3));
    SlidingWindow wide = filter;
    SlidingWindow narrow = filter;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t size = filter.axes[axis].input;
      const int64_t stride = Between(1, 2);
      wide.axes[axis] = {.input = size, .output = size};
      if (i % 3 == 2)
        wide.axes[axis] = {
            Between(1, (size * stride) + 2), size, Between(2, 3), stride, 1, Between(-1, 3)};
      narrow.axes[axis] = {.input = filter.axes[axis].output, .output = filter.axes[axis].output};
    }
    ConvBlockShape shape{.expand = {wide, Between(1, i % 3 == 2 ? 4 : 20), channels},
                         .depthwise = {filter, channels, channels, channels},
                         .expand_algorithm = Between(0, 1) != 0 ? kDirect : kDirectBf16,
                         .project_algorithm = Between(0, 1) != 0 ? kDirect : kDirectBf16};
    if (i % 4 != 3) shape.project = {narrow, channels, Between(1, 30)};
    CheckBlock(shape);
  }
}

TEST_F(Windows, RectifiedInputs) {
  for (const float least : {-0.2F, 0.2F, 0.95F}) {
    least_input_ = least;
    Check(kDirect, {Square(11, 3), 24, 70, 1});
    Check(kDirect, {Square(21, 3, 2), 80, 128, 2});
    Check(kDirect, {Square(10, 5), 9, 64, 1});
    Check(kDirectPaired, {Square(7, 3), 100, 130, 1});
    Check(kDirectPaired, {Square(3, 3), 400, 96, 1});
    Check(kWinograd2x2, {Square(9, 3), 200, 72, 1});
  }
}

TEST(ConvCostModel, WeighsArithmeticAgainstWeightTraffic) {
  EXPECT_EQ(ChooseConvAlgorithm({Square(48, 3), 96, 96, 1}, true), kWinograd4x4);
  EXPECT_EQ(ChooseConvAlgorithm({Square(8, 3), 640, 640, 1}, true), kWinograd2x2);
  EXPECT_EQ(ChooseConvAlgorithm({Square(8, 3), 640, 640, 1}, true, true), kWinogradBf16);
  EXPECT_EQ(ChooseConvAlgorithm({Square(7, 3), 512, 512, 1}, true, false, true), kDirect);
  EXPECT_EQ(ChooseConvAlgorithm({Square(2, 3), 640, 640, 1}, true), kDirect);
  EXPECT_EQ(ChooseConvAlgorithm({Square(48, 3), 96, 96, 1}, false), kDirect);
  EXPECT_EQ(ChooseConvAlgorithm({Square(48, 3, 2), 96, 96, 1}, true), kDirect);
  EXPECT_EQ(ChooseConvAlgorithm({Square(48, 3), 96, 96, 96}, true), kDepthwise);
}

}  // namespace
}  // namespace openatc
