// The kernels that pool and resample images, against plain loops in double.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/conv/separable_pool.h"
#include "kernels/vector/region_means.h"
#include "kernels/vector/resampler.h"
#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

using Doubles = std::vector<double>;

class Images : public testing::Test {
 protected:
  int64_t Between(int64_t least, int64_t most) {
    return std::uniform_int_distribution<int64_t>(least, most)(random_);
  }

  int64_t OneOf(const std::vector<int64_t>& values) {
    return values[Between(0, std::ssize(values) - 1)];
  }

  // Small integers, whose sums are exact, and a few values that are not finite.
  std::vector<float> Pixels(int64_t count) {
    std::vector<float> x(count);
    for (float& value : x) value = static_cast<float>(random_() % 256) - 200;
    for (const float odd : {kNaN, kInf, -kInf}) x[Between(0, count - 1)] = odd;
    return x;
  }

  WindowAxis AnyAxis(int64_t input, int64_t kernel, int64_t stride) {
    WindowAxis axis{.kernel = kernel, .stride = stride, .dilation = OneOf({1, 1, 1, 2})};
    const int64_t reach = ((kernel - 1) * axis.dilation) + 1;
    axis.input = std::max(input, reach);
    axis.pad_begin = Between(0, kernel - 1);
    axis.pad_end = Between(0, kernel - 1);
    axis.output = ((axis.input + axis.pad_begin + axis.pad_end - reach) / stride) + 1;
    return axis;
  }

  void CheckPool(PoolKind kind, const SlidingWindow& window, int64_t channels) {
    const WindowAxis& axis = window.last();
    const std::vector<float> x = Pixels(window.batch * window.input_pixels() * channels);
    Doubles expected;
    for (int64_t pixel = 0; pixel < window.output_lines() * axis.output; ++pixel) {
      std::vector<const float*> taps;
      for (int64_t tap = 0; tap < window.taps(); ++tap) {
        const int64_t line = window.InputLine(pixel / axis.output, tap / axis.kernel);
        const int64_t at = axis.InputAt(pixel % axis.output, tap % axis.kernel);
        if (line < 0 || at < 0 || at >= axis.input) continue;
        taps.push_back(&x[((line * axis.input) + at) * channels]);
      }
      const int64_t count = kind == PoolKind::kAverage ? std::ssize(taps) : window.taps();
      for (int64_t c = 0; c < channels; ++c) {
        float sum = 0;
        float largest = -kInf;
        for (const float* tap : taps) {
          sum += tap[c];
          if (tap[c] > largest || std::isnan(tap[c])) largest = tap[c];
        }
        expected.push_back(kind == PoolKind::kMax ? largest : sum / static_cast<float>(count));
      }
    }
    const auto plan = SeparablePool::Plan(kind, window, channels);
    if (!plan) return ADD_FAILURE() << "no plan";
    ForEachTarget([&] {
      std::vector<float> y(expected.size());
      std::vector<float> scratch(plan->ScratchFloats(pool_.size()), kNaN);
      plan->Run(x.data(), y.data(), scratch.data(), pool_);
      EXPECT_TRUE(AllClose(y, expected, 0))
          << axis.kernel << " by " << axis.stride << ", " << axis.input << " x " << channels;
    });
  }

  // Windows that move along the axis, forwards or backwards.
  ResampleTable<float> AnyTable(int64_t input, int64_t output, int64_t taps) {
    ResampleTable<float> table{input, output, taps};
    const bool reverses = Between(0, 4) == 0;
    for (int64_t i = 0; i < output * taps; ++i) {
      const int64_t place = reverses ? output - 1 - (i / taps) : i / taps;
      const int64_t position = (place * input / output) + (i % taps) - ((taps - 1) / 2);
      table.positions.push_back(std::clamp<int64_t>(position, 0, input - 1));
      if (taps > 1) table.weights.push_back(static_cast<float>(Between(1, 4)) / 4);
    }
    return table;
  }

  static Doubles Apply(const ResamplePass& pass, const Doubles& x) {
    const ResampleTable<float>& table = pass.table;
    Doubles y(pass.outer * pass.output_line());
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      const double* line = &x[(i / pass.output_line() * pass.input_line()) + (i % pass.inner)];
      const int64_t first = i / pass.inner % table.output_size * table.taps;
      for (int64_t k = first; k < first + table.taps; ++k) {
        y[i] += line[table.positions[k] * pass.inner] * (table.taps > 1 ? table.weights[k] : 1);
      }
    }
    return y;
  }

  // `dims` are planes, the axes that change, and channels.
  void CheckResampler(std::vector<int64_t> dims, int64_t taps, bool outermost_is_first) {
    const auto product = [&](size_t begin, size_t end) {
      return std::reduce(dims.begin() + begin, dims.begin() + end, int64_t{1}, std::multiplies());
    };
    SCOPED_TRACE(testing::PrintToString(dims));
    const std::vector<float> x = Pixels(product(0, dims.size()));
    Doubles expected(x.begin(), x.end());
    std::vector<ResamplePass> passes;
    for (size_t i = 1; i + 1 < dims.size(); ++i) {
      const size_t axis = outermost_is_first ? i : dims.size() - 1 - i;
      const int64_t size = 1 + (dims[axis] * OneOf({2, 4, 6, 11, 16}) / 8);
      passes.push_back(
          {product(0, axis), product(axis + 1, dims.size()), AnyTable(dims[axis], size, taps)});
      expected = Apply(passes.back(), expected);
      dims[axis] = size;
    }
    ForEachTarget([&] {
      const Resampler resampler(passes, outermost_is_first || passes.size() == 1);
      std::vector<float> y(expected.size());
      std::vector<float> scratch(resampler.ScratchFloats(pool_.size()), kNaN);
      resampler.Run(x.data(), y.data(), scratch.data(), pool_);
      EXPECT_TRUE(AllClose(y, expected, 0)) << taps << " taps";
    });
  }

  std::minstd_rand random_{1};
  ThreadPool pool_{3};
};

TEST_F(Images, PoolsAreExactOnIntegers) {
  for (int i = 0; i < 240; ++i) {
    SlidingWindow window{.batch = Between(1, 3)};
    for (int axis = 0; axis < i % 3; ++axis) {
      window.axes.push_back(AnyAxis(Between(1, 5), Between(1, 3), Between(1, 2)));
    }
    window.axes.push_back(
        AnyAxis(Between(1, 70), OneOf({1, 2, 2, 3, 3, 5, 19}), OneOf({1, 1, 2, 2, 3, 9})));
    CheckPool(static_cast<PoolKind>(i / 3 % 3), window, OneOf({1, 1, 1, 1, 3, 8, 21}));
  }
}

TEST_F(Images, PoolsCutLongLines) {
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kAverage}) {
    for (const int64_t stride : {1, 2, 3}) {
      CheckPool(kind, {.batch = 2, .axes = {AnyAxis(9001, 3, stride)}}, 1);
      CheckPool(kind, {.axes = {AnyAxis(4, 2, 1), AnyAxis(130, 3, stride)}}, 70);
    }
  }
}

TEST_F(Images, PoolsLeaveEmptyWindowsToTheGeneralKernel) {
  const WindowAxis padded{.input = 2, .output = 4, .pad_begin = 2};
  EXPECT_FALSE(SeparablePool::Plan(PoolKind::kMax, {.axes = {padded}}, 1));
  EXPECT_FALSE(SeparablePool::Plan(PoolKind::kMax, {.axes = {padded, WindowAxis()}}, 1));
}

TEST_F(Images, ResamplerMatchesOnePassAfterAnother) {
  for (int i = 0; i < 150; ++i) {
    std::vector<int64_t> dims = {Between(1, 2)};
    for (int axis = 0; axis < i % 3; ++axis) dims.push_back(Between(1, 5));
    dims.insert(dims.end(), {Between(1, 50), OneOf({1, 1, 1, 3, 8, 21})});
    CheckResampler(dims, OneOf({1, 2, 4, 6}), i % 2 == 0);
  }
  // Rows so long that only a few are held at once.
  for (const int64_t taps : {1, 2, 4}) {
    for (const bool first : {false, true}) CheckResampler({2, 19, 30, 40}, taps, first);
  }
}

TEST_F(Images, RegionMeansWeighEachPixel) {
  constexpr int64_t kHeight = 6;
  constexpr int64_t kWidth = 7;
  constexpr int64_t kSide = 9;
  constexpr int64_t kBins = kSide * kSide;
  for (const int64_t channels : {1, 3, 16, 53}) {
    const std::vector<float> x = Pixels(channels * kHeight * kWidth);
    std::vector<float> y(2 * channels * kBins);
    Doubles expected;
    RegionMeans means(kSide, kSide);
    for (int64_t region = 0; region < 2; ++region) {
      means.AddRegion(4, &y[region * channels * kBins]);
      std::vector<std::vector<RegionMeans::Tap>> bins(2 * kSide);
      for (int64_t bin = 0; bin < 2 * kSide; ++bin) {
        for (int64_t left = Between(0, 4); left > 0; --left) {
          bins[bin].push_back({Between(0, (bin < kSide ? kHeight : kWidth) - 1),
                               static_cast<float>(Between(1, 4)) / 4});
          means.AddTap(bins[bin].back().index, bins[bin].back().weight);
        }
        means.EndBin();
      }
      for (int64_t i = 0; i < channels * kBins; ++i) {
        double& mean = expected.emplace_back();
        for (const auto [row, down] : bins[i % kBins / kSide]) {
          for (const auto [column, across] : bins[kSide + (i % kSide)]) {
            mean += x[(((i / kBins * kHeight) + row) * kWidth) + column] * down * across / 4;
          }
        }
      }
    }
    ForEachTarget([&] {
      std::ranges::fill(y, 1);
      std::vector<float> scratch(RegionMeans::ScratchFloats(channels, kHeight * kWidth));
      means.Run(x.data(), channels, kHeight, kWidth, scratch.data(), pool_);
      EXPECT_TRUE(AllClose(y, expected, 0)) << channels;
    });
  }
}

}  // namespace
}  // namespace openatc
