// The kernels on bytes against plain loops, bit for bit, on each instruction set.
#include "kernels/int/int_conv.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/int/int_pool.h"
#include "kernels/int/int_winograd.h"
#include "kernels/int/levels.h"
#include "kernels/simd/vnni.h"
#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

using Kind = IntConvEpilogue::Kind;
using Bytes = std::vector<uint8_t>;

uint8_t Level(float quotient, const Quantization& q) {
  if (std::isnan(quotient)) return q.low;
  return static_cast<uint8_t>(
      std::clamp<double>(std::nearbyint(double{quotient}) + q.zero_point, q.low, q.high));
}

float Real(uint8_t level, const Quantization& q) {
  return static_cast<float>(level - q.zero_point) * q.scale;
}

class Dice {
 public:
  explicit Dice(int seed) : random_(seed + 1) {}

  int Between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  template <typename T>
  std::vector<T> Many(int64_t count, int low, int high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(Between(low, high));
    return values;
  }

  // Long along the last axis, where tiles are cut.
  SlidingWindow Window() {
    SlidingWindow window;
    window.batch = Between(1, 2);
    const int rank = Between(0, 5) == 0 ? 3 : Between(1, 2);
    for (int i = 0; i < rank; ++i) {
      const bool is_last = i + 1 == rank;
      WindowAxis axis{.output = Between(1, is_last && rank < 3 ? 19 : 4),
                      .kernel = Between(1, is_last ? 5 : 3),
                      .stride = Between(0, 1) == 0 ? 1 : Between(2, 5),
                      .dilation = Between(0, 2) > 0 ? 1 : Between(2, 9),
                      .pad_begin = Between(0, 2)};
      const int64_t end = axis.InputAt(axis.output - 1, axis.kernel - 1) + 1;
      axis.input = std::max<int64_t>(1, end - Between(0, 2));
      axis.pad_end = std::max<int64_t>(0, end - axis.input);
      window.axes.push_back(axis);
    }
    return window;
  }

 private:
  std::mt19937 random_;
};

// The input pixel under a tap, counted through the batch, or -1.
int64_t PixelUnder(const SlidingWindow& window, int64_t output, int64_t tap) {
  int64_t pixel = 0;
  int64_t inner = 1;
  for (size_t i = window.axes.size(); i-- > 0;) {
    const WindowAxis& axis = window.axes[i];
    const int64_t at =
        (output % axis.output * axis.stride) + (tap % axis.kernel * axis.dilation) - axis.pad_begin;
    if (at < 0 || at >= axis.input) return -1;
    pixel += at * inner;
    inner *= axis.input;
    output /= axis.output;
    tap /= axis.kernel;
  }
  return pixel + (output * inner);
}

struct Layer {
  Layer(const ConvShape& layer_shape, Dice& dice) : shape(layer_shape) {
    const int64_t outputs = shape.output_channels;
    const int64_t depth = shape.window.taps() * shape.group_inputs();
    x = dice.Many<uint8_t>(shape.window.batch * shape.window.input_pixels() * shape.input_channels,
                           0, 255);
    weights = dice.Many<int8_t>(outputs * depth, -128, 127);
    const int spread = dice.Between(0, 1);
    zero_points = dice.Many<int32_t>(outputs, -128 * spread, 127 * spread);
    padding = dice.Between(0, 255);
    offsets = dice.Many<int32_t>(outputs, -9999, 9999);
    scales = Samples(outputs, 0, 0.01F / std::sqrt(static_cast<float>(depth)));
    bias = Samples(outputs, 0, 30);
    residual =
        dice.Many<uint8_t>(shape.window.batch * shape.window.output_pixels() * outputs, 0, 255);
  }

  std::vector<int32_t> ExpectedSums() const {
    const int64_t taps = shape.window.taps();
    const int64_t inputs = shape.group_inputs();
    std::vector<int32_t> sums(residual.size());
    std::vector<int64_t> pixels(taps);
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const int64_t channel = i % shape.output_channels;
      const uint8_t* group = x.data() + (channel / shape.group_outputs() * inputs);
      const int8_t* filter = weights.data() + (channel * inputs * taps);
      const int32_t zero_point = zero_points[channel];
      int32_t sum = offsets[channel];
      for (int64_t tap = 0; tap < taps; ++tap) {
        if (channel == 0) pixels[tap] = PixelUnder(shape.window, i / shape.output_channels, tap);
        const int64_t pixel = pixels[tap];
        for (int64_t j = 0; j < inputs; ++j) {
          const int value = pixel < 0 ? padding : group[(pixel * shape.input_channels) + j];
          sum += value * (filter[(j * taps) + tap] - zero_point);
        }
      }
      sums[i] = sum;
    }
    return sums;
  }

  // `y` is the residual, if there is one.
  template <typename T>
  std::vector<T> Run(IntConvEpilogue e, std::vector<T> y, ThreadPool* pool) const {
    std::vector<int8_t> packed(PackedIntConvSize(shape));
    std::vector<int32_t> rest = zero_points;
    std::vector<int32_t> weight_sums(rest.size());
    PackIntConvWeights(shape, weights.data(), rest.data(), packed.data(), weight_sums.data());
    struct alignas(64) Line {
      std::byte bytes[64];
    };
    std::vector<Line> scratch(IntConvScratchBytes(shape, pool != nullptr ? pool->size() : 1) / 64);
    if (!y.empty()) e.residual = reinterpret_cast<const uint8_t*>(y.data());
    y.resize(residual.size());
    e.offsets = offsets.data();
    if (e.kind != Kind::kSums) e.scales = scales.data();
    if (e.kind != Kind::kSums) e.bias = bias.data();
    e.y = y.data();
    const bool is_symmetric = std::ranges::count(rest, 0) == std::ssize(rest);
    ConvolveInts(shape,
                 {x.data(), padding, packed.data(), is_symmetric ? nullptr : rest.data(), e,
                  reinterpret_cast<std::byte*>(scratch.data())},
                 pool);
    return y;
  }

  ConvShape shape;
  Bytes x;
  std::vector<int8_t> weights;
  std::vector<int32_t> zero_points;
  uint8_t padding;
  std::vector<int32_t> offsets;
  std::vector<float> scales;
  std::vector<float> bias;
  Bytes residual;
};

void CheckSums(const ConvShape& shape, Dice& dice, ThreadPool& pool) {
  const Layer layer(shape, dice);
  const std::vector<int32_t> expected = layer.ExpectedSums();
  ForEachTarget([&] {
    EXPECT_EQ(layer.Run<int32_t>({}, {}, nullptr), expected);
    EXPECT_EQ(layer.Run<int32_t>({}, {}, &pool), expected);
  });
}

SlidingWindow Square(int64_t side, int64_t kernel, int64_t stride = 1) {
  const WindowAxis axis{.input = side,
                        .output = ((side - 1) / stride) + 1,
                        .kernel = kernel,
                        .stride = stride,
                        .pad_begin = kernel / 2};
  SlidingWindow window;
  window.axes = {axis, axis};
  return window;
}

TEST(IntConv, DenseSumsAreExact) {
  ThreadPool pool(3);
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = seed % 3 == 0 ? dice.Between(2, 3) : 1;
    CheckSums({dice.Window(), groups * dice.Between(1, 18), groups * dice.Between(2, 20), groups},
              dice, pool);
  }
  Dice dice(0);
  CheckSums({Square(23, 1), 16, 70}, dice, pool);
  CheckSums({Square(16, 1), 40, 66, 2}, dice, pool);
  CheckSums({Square(9, 1), 35, 130}, dice, pool);
  CheckSums({Square(8, 3), 600, 5}, dice, pool);
  ThreadPool pair(2);
  CheckSums({Square(5, 3), 1200, 26}, dice, pair);
  CheckSums({Square(45, 7, 2), 3, 16}, dice, pool);
}

TEST(IntConv, DepthwiseSumsAreExact) {
  ThreadPool pool(3);
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t channels = dice.Between(2, 90);
    CheckSums({dice.Window(), channels, channels, channels}, dice, pool);
  }
  Dice dice(0);
  CheckSums({Square(35, 3), 72, 72, 72}, dice, pool);
  CheckSums({Square(37, 3, 2), 96, 96, 96}, dice, pool);
  CheckSums({Square(7, 7), 200, 200, 200}, dice, pool);
}

TEST(IntConv, TheLargestProductsDoNotSaturate) {
  for (const int64_t groups : {1, 32}) {
    Dice dice(0);
    Layer layer({Square(5, 3), 32, 32, groups}, dice);
    std::ranges::fill(layer.x, 255);
    std::ranges::fill(layer.weights, -128);
    std::ranges::fill(layer.zero_points, 127);
    ForEachTarget([&] { EXPECT_EQ(layer.Run<int32_t>({}, {}, nullptr), layer.ExpectedSums()); });
  }
}

TEST(IntConv, EpiloguesRoundAsTheySay) {
  const BinaryQuantization sum{{0.037F, 100}, {0.021F, 7}, {0.043F, 31, 31, 250}};
  const IntConvEpilogue floats{.kind = Kind::kFloats, .low = -70.3F, .high = 90.7F, .sum = sum};
  const IntConvEpilogue levels{.kind = Kind::kLevels, .low = -95, .high = 120, .sum = sum};
  IntConvEpilogue leaky = floats;
  leaky.kind = Kind::kActivated;
  leaky.activation = {Activation::Kind::kLeakyRelu, -0.1F};
  for (const ConvShape& shape :
       {ConvShape{Square(7, 1), 8, 83}, ConvShape{Square(5, 3), 24, 24, 24},
        ConvShape{Square(3, 1), 4, 10, 2}, ConvShape{Square(17, 1), 70, 108},
        ConvShape{Square(5, 3), 14, 18, 2}, ConvShape{Square(6, 1), 3, 128},
        ConvShape{Square(4, 3), 9, 64}}) {
    Dice dice(1);
    Layer layer(shape, dice);
    // Without zero points, a tile may finish its own sums.
    if (shape.output_channels != 10) std::ranges::fill(layer.zero_points, 0);
    layer.scales[0] = 1e30F;  // beyond any integer
    layer.scales[1] = 0.5F;   // ties
    layer.bias[1] = 0;
    std::vector<float> clamped;
    Bytes rounded;
    Bytes activated;
    Bytes clamped_plus;
    Bytes rounded_plus;
    for (const int32_t total : layer.ExpectedSums()) {
      const size_t channel = clamped.size() % shape.output_channels;
      const float other = Real(layer.residual[clamped.size()], sum.b);
      const float value =
          std::fma(static_cast<float>(total), layer.scales[channel], layer.bias[channel]);
      clamped.push_back(std::clamp(value, floats.low, floats.high));
      rounded.push_back(Level(value, {1, 100, 5, 220}));
      activated.push_back(Level(clamped.back() * (value < 0 ? -0.1F : 1) / sum.y.scale, sum.y));
      clamped_plus.push_back(Level(((clamped.back() * sum.a.scale) + other) / sum.y.scale, sum.y));
      rounded_plus.push_back(Level((Real(rounded.back(), sum.a) + other) / sum.y.scale, sum.y));
    }
    ForEachTarget([&] {
      EXPECT_EQ(layer.Run<float>(floats, {}, nullptr), clamped);
      EXPECT_EQ(layer.Run<uint8_t>(levels, {}, nullptr), rounded);
      EXPECT_EQ(layer.Run<uint8_t>(leaky, {}, nullptr), activated);
      EXPECT_EQ(layer.Run(floats, layer.residual, nullptr), clamped_plus);
      EXPECT_EQ(layer.Run(levels, layer.residual, nullptr), rounded_plus);
      IntConvEpilogue fitted = levels;
      fitted.affine_sum = FitAffineSum(levels);
      EXPECT_EQ(fitted.affine_sum.has_value(), ActiveIsa() >= Isa::kAvx2);
      EXPECT_EQ(layer.Run(fitted, layer.residual, nullptr), rounded_plus);
    });
  }
}

TEST(IntConv, AnAffineSumIsRightForEveryPairOfLevels) {
  const std::vector<float> scales = Samples(90, 0.06F, 0.05F);
  std::vector<BinaryQuantization> sums = {{{0.3F, 128}, {0.1F, 0}, {0.2F, 0}},  // many near ties
                                          {{0.5F, 128}, {0.25F, 3}, {1, 9}}};
  for (int i = 0; i < 90; i += 3)
    sums.push_back({{scales[i], 100 + i}, {scales[i + 1], i % 2 * i}, {scales[i + 2], i, i}});
  ForEachTarget([&] {
    size_t fitted = 0;
    for (const BinaryQuantization& q : sums) {
      const auto low = static_cast<float>(-q.a.zero_point);
      const auto sum =
          FitAffineSum({.kind = Kind::kLevels, .low = low, .high = low + 255, .sum = q});
      if (!sum) continue;
      ++fitted;
      for (int own = 0; own < 256; ++own) {
        for (int other = 0; other < 256; ++other) {
          const float addend = std::fma(static_cast<float>(other), sum->residual, sum->offset);
          ASSERT_EQ(Level(std::fma(low + static_cast<float>(own), sum->own, addend), q.y),
                    Level((Real(own, q.a) + Real(other, q.b)) / q.y.scale, q.y));
        }
      }
    }
    if (ActiveIsa() < Isa::kAvx2) return;
    EXPECT_GT(fitted, sums.size() / 2);
    EXPECT_LT(fitted, sums.size());
  });
}

TEST(IntConv, WideTapsAreReadInPlace) {
  const IntConvEpilogue levels{.kind = Kind::kLevels, .low = -128, .high = 127, .sum = {{1, 128}}};
  ThreadPool pool(3);
  for (int seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const int64_t groups = dice.Between(1, 2);
    const ConvShape shape{seed % 4 == 0 ? Square(13, 3) : dice.Window(),
                          groups * 4 * dice.Between(8, 11), groups * dice.Between(1, 70), groups};
    Layer layer(shape, dice);
    std::ranges::fill(layer.zero_points, 0);
    std::ranges::fill(layer.scales, 1.0F / 4096);
    std::ranges::fill(layer.bias, 0);
    if (seed % 2 == 0) layer.padding = 0;
    Bytes expected;
    for (const int32_t total : layer.ExpectedSums())
      expected.push_back(Level(static_cast<float>(total) / 4096, {1, 128}));
    ForEachTarget([&] { EXPECT_EQ(layer.Run<uint8_t>(levels, {}, &pool), expected) << seed; });
  }
}

TEST(IntConv, StepsOfZerosAreSkipped) {
  const IntConvEpilogue levels{.kind = Kind::kLevels, .low = -128, .high = 127, .sum = {{1, 128}}};
  ThreadPool pool(3);
  for (int seed = 0; seed < 16; ++seed) {
    Dice dice(seed);
    const ConvShape shape{Square(dice.Between(3, seed % 2 == 0 ? 17 : 7), seed % 2 == 0 ? 1 : 3),
                          seed % 4 < 2 ? 4 * dice.Between(8, 20) : dice.Between(5, 31),
                          dice.Between(256, 300), 1};
    Layer layer(shape, dice);
    const int odds = seed == 0 ? 100000 : dice.Between(10, 60);
    for (uint8_t& level : layer.x) level = dice.Between(0, odds) == 0 ? level : 0;
    std::ranges::fill(layer.zero_points, 0);
    std::ranges::fill(layer.scales, 1.0F / 512);
    std::ranges::fill(layer.bias, 0);
    if (seed % 3 != 0) layer.padding = 0;
    Bytes expected;
    for (const int32_t total : layer.ExpectedSums())
      expected.push_back(Level(static_cast<float>(total) / 512, {1, 128}));
    ForEachTarget([&] {
      EXPECT_EQ(layer.Run<uint8_t>(levels, {}, seed < 8 ? &pool : nullptr), expected) << seed;
    });
  }
}

ConvShape WinogradShape(Dice& dice, int64_t inputs, int64_t outputs) {
  SlidingWindow window = Square(1, 3);
  window.batch = dice.Between(1, 2);
  for (WindowAxis& axis : window.axes) {
    axis.output = dice.Between(30, 32);
    axis.pad_begin = dice.Between(0, 2);
    axis.input = axis.output + dice.Between(-2, 2);
  }
  return {window, inputs, outputs, 1};
}

void ExpectWinogradSums(const Layer& layer, ThreadPool* pool) {
  const std::vector<int32_t> expected = layer.ExpectedSums();
  const IntConvEpilogue added{
      .kind = Kind::kLevels, .low = -128, .high = 127, .sum = {{0.5F, 128}, {0.3F, 7}, {0.4F, 99}}};
  Bytes of_direct;
  ForEachTarget([&] {
    if (ActiveIsa() < Isa::kAvx2) return;
    EXPECT_TRUE(layer.Run<int32_t>({}, {}, pool) == expected);
    if (ActiveIsa() == Isa::kAvx2) of_direct = layer.Run(added, layer.residual, pool);
    if (ActiveIsa() != Isa::kAvx512 || !HasVnni()) return;
    EXPECT_TRUE(layer.Run(added, layer.residual, pool) == of_direct);
    EXPECT_GT(IntWinogradScratchBytes(layer.shape, pool != nullptr ? pool->size() : 1), 0);
  });
}

TEST(IntConv, WinogradSumsAreExact) {
  ThreadPool pool(2);
  const int64_t channels[][2] = {{64, 64}, {60, 93}, {132, 112}, {96, 128}};
  for (int seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Layer layer(WinogradShape(dice, channels[seed][0], channels[seed][1]), dice);
    std::ranges::fill(layer.zero_points, 0);
    ExpectWinogradSums(layer, seed % 2 == 0 ? nullptr : &pool);
  }
}

// With 112 inputs the sums come within 2% of what it can hold, and with 116 they are past that.
TEST(IntConv, WinogradHoldsTheLargestValues) {
  for (const int64_t inputs : {112, 116}) {
    Dice dice(0);
    Layer layer({Square(24, 3), inputs, 64, 1}, dice);
    std::ranges::fill(layer.zero_points, 0);
    for (int64_t i = 0; i < std::ssize(layer.x); ++i) {
      // The lower half has the patterns that the input's transform magnifies most.
      const int64_t row = i / inputs / 24;
      const int64_t column = i / inputs % 24;
      layer.x[i] = row < 12 || ((row + 1) / 2 + (column + 1) / 2) % 2 == 0 ? 255 : 0;
    }
    for (int64_t i = 0; i < std::ssize(layer.weights); ++i)
      layer.weights[i] = i / (9 * inputs) % 2 == 0 ? -128 : 127;
    ExpectWinogradSums(layer, nullptr);
  }
}

TEST(IntPool, MaximaAndAverages) {
  ThreadPool pool(3);
  const Quantization from{0.05F, 77};
  const Quantization to{0.04F, 70, 3, 250};
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const SlidingWindow window = dice.Window();
    const int64_t channels = seed == 0 ? 300 : dice.Between(1, 70);
    const Bytes x = dice.Many<uint8_t>(window.batch * window.input_pixels() * channels, 0, 255);
    Bytes maxima(window.batch * window.output_pixels() * channels);
    Bytes averages(maxima.size());
    for (int64_t i = 0; i < std::ssize(maxima); ++i) {
      float total = 0;
      float count = 0;
      for (int64_t tap = 0; tap < window.taps(); ++tap) {
        const int64_t pixel = PixelUnder(window, i / channels, tap);
        if (pixel < 0) continue;
        const uint8_t level = x[(pixel * channels) + (i % channels)];
        maxima[i] = std::max(maxima[i], level);
        total += static_cast<float>(level - from.zero_point);
        ++count;
      }
      averages[i] = Level(total * (from.scale / to.scale) / count, to);
    }
    ForEachTarget([&] {
      Bytes y(maxima.size(), 1);
      MaxPoolBytes(window, channels, x.data(), y.data(), &pool);
      EXPECT_EQ(y, maxima);
      AveragePoolBytes(PoolKind::kAverage, window, channels, x.data(), from, y.data(), to, &pool);
      EXPECT_EQ(y, averages);
    });
  }
}

TEST(IntPool, AHugeImageDoesNotOverflow) {
  const Bytes x(9'000'000, 255);
  SlidingWindow window;
  window.axes = {{.input = std::ssize(x), .kernel = std::ssize(x)}};
  uint8_t y = 0;
  AveragePoolBytes(PoolKind::kAverage, window, 1, x.data(), {}, &y, {.scale = 5}, nullptr);
  EXPECT_EQ(y, 51);
}

TEST(Levels, QuantizeAndBack) {
  std::vector<float> x = Samples(301, 0, 80);
  x.insert(x.begin(), {0.25F, 0.75F, -0.25F, 0.24999999F, 3e9F, -3e9F, kInf, -kInf, kNaN});
  const Quantization q{0.5F, 101, 2, 253};
  ForEachTarget([&] {
    for (const int flip : {0, kSignBit}) {
      Bytes y(x.size());
      std::vector<float> back(x.size());
      QuantizeBytes(x.data(), q, flip != 0, y.data(), std::ssize(x));
      DequantizeBytes(y.data(), q, flip != 0, back.data(), std::ssize(x));
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_EQ(y[i] ^ flip, Level(x[i] / q.scale, q)) << x[i];
        ASSERT_EQ(back[i], Real(y[i] ^ flip, q));
      }
    }
  });
}

TEST(Levels, PlanesAreInterleaved) {
  constexpr int64_t kPixels = 555;
  constexpr int64_t kStride = 600;
  const Quantization q{0.01F, 128};
  for (const int64_t channels : {1, 3, 5}) {
    const std::vector<float> x = Samples(channels * kStride);
    Bytes expected(channels * kPixels);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      expected[i] = Level(x[(i % channels * kStride) + (i / channels)] / q.scale, q);
    }
    ForEachTarget([&] {
      Bytes y(expected.size());
      QuantizePlanes(x.data(), channels, kStride, q, y.data(), kPixels);
      EXPECT_EQ(y, expected);
    });
  }
}

TEST(Levels, EveryPairOfBytes) {
  constexpr int64_t kCount = (256 * 256) + 7;
  const BinaryQuantization q{{0.03F, 100}, {0.015F, 7}, {0.06F, 31, 5, 250}};
  const Bytes table = Dice(0).Many<uint8_t>(256, 0, 255);
  Bytes a;
  Bytes b;
  Bytes sums;
  Bytes products;
  Bytes entries;
  for (int64_t i = 0; i < kCount; ++i) {
    a.push_back(i % 256);
    b.push_back(i / 256 % 256);
    sums.push_back(Level((Real(a[i], q.a) + Real(b[i], q.b)) / q.y.scale, q.y));
    products.push_back(Level(Real(a[i], q.a) * Real(b[i], q.b) / q.y.scale, q.y));
    entries.push_back(table[a[i]]);
  }
  ForEachTarget([&] {
    Bytes y = a;
    AddLevels(y.data(), b.data(), q, y.data(), kCount);
    EXPECT_EQ(y, sums);
    MultiplyLevels(a.data(), b.data(), q, y.data(), kCount);
    EXPECT_EQ(y, products);
    MapBytes(a.data(), table.data(), y.data(), kCount);
    EXPECT_EQ(y, entries);
  });
}

}  // namespace
}  // namespace openatc
