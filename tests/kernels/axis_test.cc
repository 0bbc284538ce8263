// The kernels that work along axes: transposes, reductions, softmax and normalisation.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/vector/normalize.h"
#include "kernels/vector/pixel_group_norm.h"
#include "kernels/vector/reduce.h"
#include "kernels/vector/softmax.h"
#include "kernels/vector/transpose.h"
#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

using Sizes = std::vector<int64_t>;
using Doubles = std::vector<double>;

void CheckTranspose(const Sizes& dims, const Sizes& perm, int64_t size, ThreadPool& pool) {
  const int64_t count = std::reduce(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
  std::vector<char> x(count * size);
  std::minstd_rand random;
  for (char& byte : x) byte = static_cast<char>(random() >> 8);
  std::vector<char> expected(x.size() + 1);
  Sizes index(dims.size());
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    for (const int64_t axis : perm) to = (to * dims[axis]) + index[axis];
    std::copy_n(&x[from * size], size, &expected[to * size]);
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
  ForEachTarget([&] {
    std::vector<char> y(x.size() + 1);
    Transpose(x.data(), y.data(), size, dims, perm, &pool);
    ASSERT_TRUE(y == expected) << testing::PrintToString(dims) << testing::PrintToString(perm)
                               << size;
  });
}

TEST(Transpose, MatchesIndexingForEveryPermutation) {
  ThreadPool pool(2);
  const Sizes shapes[] = {{},          {40000},      {2, 0, 3},     {259, 133},  {2, 3, 701},
                          {2, 701, 3}, {5, 1, 9, 4}, {3, 9, 2, 17}, {2, 2, 2100}};
  for (const Sizes& dims : shapes) {
    Sizes perm(dims.size());
    std::iota(perm.begin(), perm.end(), 0);
    do {
      for (const int64_t size : {1, 2, 4, 8, 16}) CheckTranspose(dims, perm, size, pool);
    } while (std::next_permutation(perm.begin(), perm.end()));
  }
}

void CheckTransposeFloats(int64_t rows, int64_t columns, int64_t gap) {
  const int64_t from_stride = columns + gap;
  const int64_t to_stride = rows + gap;
  const std::vector<float> x = Samples((rows * from_stride) - gap);
  std::vector<float> expected((columns * to_stride) + 1, kInf);
  for (int64_t i = 0; i < rows * columns; ++i) {
    expected[(i % columns * to_stride) + (i / columns)] =
        x[(i / columns * from_stride) + (i % columns)];
  }
  ForEachTarget([&] {
    std::vector<float> y(expected.size(), kInf);
    TransposeFloats(x.data(), rows, columns, from_stride, y.data(), to_stride);
    ASSERT_TRUE(y == expected) << rows << " x " << columns << " with gaps of " << gap;
  });
}

TEST(TransposeFloats, TakesAnySizeAndLeavesTheGaps) {
  for (const int64_t gap : {0, 3}) {
    for (int64_t channels = 1; channels <= 42; ++channels) {
      for (const int64_t pixels : {3, 7, 16, 53}) {
        CheckTransposeFloats(channels, pixels, gap);
        CheckTransposeFloats(pixels, channels, gap);
      }
    }
    CheckTransposeFloats(40, 805 + (20 * gap), gap);
    CheckTransposeFloats(805 + (20 * gap), 44, gap);
  }
}

TEST(CopyStrided, TakesStepsAndShortRuns) {
  for (int64_t count = 1; count < 300; count += 1 + (count / 20)) {
    // The last element read is the last there is.
    const std::vector<float> x = Samples((4 * count) - 1);
    for (const int64_t step : {1, 2, -1}) {
      const int64_t start = step == 2 ? 0 : count - 1;
      ForEachTarget([&] {
        std::vector<float> y(2 * count);
        CopyStrided(&x[start], y.data(), 4, Sizes{2, count}, Sizes{2 * count, step});
        for (int64_t i = 0; i < 2 * count; ++i) {
          ASSERT_EQ(y[i], x[start + (i / count * 2 * count) + (i % count * step)]) << count;
        }
      });
    }
  }
}

TEST(CopyStrided, ReversesAndBroadcasts) {
  const std::vector<float> x = Samples(400);
  for (const Sizes& strides :
       {Sizes{0, -1, -20}, Sizes{20, 0, -2}, Sizes{0, 1, -20}, Sizes{1, 3, 0}}) {
    std::vector<float> y(3 * 9 * 10);
    CopyStrided(&x[300], y.data(), 4, Sizes{3, 9, 10}, strides);
    for (int64_t i = 0; i < 270; ++i) {
      ASSERT_EQ(y[i],
                x[300 + (i / 90 * strides[0]) + (i / 10 % 9 * strides[1]) + (i % 10 * strides[2])]);
    }
  }
}

const AxisSplit kSplits[] = {{1, 1, 1},   {3, 7, 1},    {5, 37, 1},  {9, 2100, 1},
                             {531, 4, 1}, {150, 21, 1}, {35, 96, 1}, {2, 5, 3},
                             {2, 70, 9},  {3, 35, 261}, {1, 6, 1100}};

// Applies `function` to each line along the axis. It may shorten the line to one element.
template <typename Function>
Doubles MapLines(const std::vector<float>& x, const AxisSplit& s, int64_t length,
                 Function function) {
  Doubles y(s.outer * length * s.inner);
  for (int64_t line = 0; line < s.outer * s.inner; ++line) {
    const auto at = [&](int64_t i, int64_t count) {
      return (((line / s.inner * count) + i) * s.inner) + (line % s.inner);
    };
    Doubles values(s.count);
    for (int64_t i = 0; i < s.count; ++i) values[i] = x[at(i, s.count)];
    values = function(values);
    for (int64_t i = 0; i < length; ++i) y[at(i, length)] = values[i];
  }
  return y;
}

double Sum(const Doubles& values) { return std::reduce(values.begin(), values.end()); }

double Reduced(ReduceOp op, const Doubles& values) {
  if (op == ReduceOp::kSumOfSquares) {
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  }
  const double sum = Sum(values);
  if (op == ReduceOp::kSum || std::isnan(sum)) return sum;
  if (op == ReduceOp::kMean) return sum / static_cast<double>(values.size());
  if (values.empty()) return op == ReduceOp::kMax ? -kInf : kInf;
  return op == ReduceOp::kMax ? std::ranges::max(values) : std::ranges::min(values);
}

void CheckReduce(const AxisSplit& s, const std::vector<float>& x, ThreadPool* pool) {
  for (const ReduceOp op :
       {ReduceOp::kSum, ReduceOp::kMean, ReduceOp::kMax, ReduceOp::kMin, ReduceOp::kSumOfSquares}) {
    const Doubles expected =
        MapLines(x, s, 1, [&](const Doubles& v) { return Doubles{Reduced(op, v)}; });
    ForEachTarget([&] {
      std::vector<float> y(expected.size());
      Reduce(op, x.data(), y.data(), s, pool);
      EXPECT_TRUE(AllClose(y, expected, 1e-6)) << s.count << " x " << s.inner;
    });
  }
}

TEST(Reduce, MatchesDoublesAndKeepsNaN) {
  ThreadPool pool(2);
  for (const AxisSplit& s : kSplits) {
    std::vector<float> x = Samples(s.outer * s.count * s.inner, -3);
    x.front() = -kInf;
    x[x.size() / 2] = kNaN;
    CheckReduce(s, x, &pool);
  }
  for (const AxisSplit& s : {AxisSplit{2, 2803, 24}, {1, 171, 400}, {1, 601, 37}}) {
    CheckReduce(s, Samples(s.outer * s.count * s.inner, -3), &pool);
  }
  CheckReduce({2, 0, 1}, {}, nullptr);
  CheckReduce({2, 0, 3}, {}, nullptr);
}

TEST(Reduce, LongSumsDoNotDrift) {
  const std::vector<float> x(400000, 0.1F);
  CheckReduce({1, 400000, 1}, x, nullptr);
  CheckReduce({1, 200000, 2}, x, nullptr);
}

TEST(Softmax, MatchesDoublesFarFromZeroAndWithInfinities) {
  ThreadPool pool(2);
  for (const AxisSplit& s : kSplits) {
    std::vector<float> x = Samples(s.outer * s.count * s.inner, -1000, 6);
    x.front() = -kInf;
    if (s.outer > 1) x.back() = s.count % 2 == 0 ? kNaN : kInf;
    for (const bool logarithm : {false, true}) {
      const Doubles expected = MapLines(x, s, s.count, [&](Doubles values) {
        const double largest = std::ranges::max(values);
        double sum = 0;
        for (double& value : values) sum += std::exp(value -= largest);
        for (double& value : values)
          value = logarithm ? value - std::log(sum) : std::exp(value) / sum;
        return values;
      });
      ForEachTarget([&] {
        std::vector<float> y = x;
        Softmax(y.data(), y.data(), s, logarithm, &pool);
        EXPECT_TRUE(AllClose(y, expected, 3e-7)) << s.count << " x " << s.inner;
      });
    }
  }
}

Doubles Normalized(const std::vector<float>& x, int64_t rows, int64_t columns, bool centers) {
  return MapLines(x, {rows, columns, 1}, columns, [&](Doubles values) {
    const double mean = centers ? Sum(values) / static_cast<double>(columns) : 0;
    double variance = 0;
    for (double& value : values)
      variance += std::pow(value -= mean, 2) / static_cast<double>(columns);
    for (double& value : values) value /= std::sqrt(variance + 1e-5F);
    return values;
  });
}

void CheckLayerNorm(int64_t rows, int64_t columns, bool centers, bool adds, ThreadPool& pool) {
  const std::vector<float> x = Samples(rows * columns, 10000);
  const std::vector<float> residual = Samples((rows * columns) + 1);
  const std::vector<float> scale = Samples(columns, 1);
  const std::vector<float> bias = Samples(columns + 1);
  std::vector<float> sum = x;
  for (size_t i = 0; i < sum.size() && adds; ++i) sum[i] += residual[i];
  Doubles expected = Normalized(sum, rows, columns, centers);
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = (expected[i] * scale[i % columns]) + (centers ? bias[i % columns] : 0);
  }
  ForEachTarget([&] {
    std::vector<float> y = x;
    LayerNorm({.rows = rows,
               .columns = columns,
               .x = y.data(),
               .residual = adds ? residual.data() : nullptr,
               .scale = scale.data(),
               .bias = centers ? bias.data() : nullptr,
               .epsilon = 1e-5F,
               .centers = centers,
               .y = y.data()},
              &pool);
    EXPECT_TRUE(AllClose(y, expected, 1e-6)) << columns;
  });
}

TEST(LayerNorm, StaysAccurateWhenTheMeanIsFarFromZero) {
  ThreadPool pool(2);
  for (const int64_t columns : {1, 7, 16, 31, 45, 384, 2051}) {
    for (const int options : {0, 1, 2, 3})
      CheckLayerNorm(columns < 100 ? 83 : 9, columns, options & 1, options & 2, pool);
  }
}

TEST(GroupNorm, StaysAccurateWhenTheMeanIsFarFromZero) {
  constexpr int64_t kArea = 1237;
  const std::vector<float> x = Samples(2 * 3 * 4 * kArea, 10000);
  const std::vector<float> scale = Samples(12, 1);
  const std::vector<float> bias = Samples(13);
  Doubles expected = Normalized(x, 6, 4 * kArea, true);
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = (expected[i] * scale[i / kArea % 12]) + bias[i / kArea % 12];
  }
  ForEachTarget([&] {
    std::vector<float> y(x.size());
    GroupNorm({2, 3, 4, kArea, x.data(), scale.data(), bias.data(), 1e-5F, y.data()});
    EXPECT_TRUE(AllClose(y, expected, 1e-6));
  });
}

TEST(PixelGroupNorm, StaysAccurateWithFarMeansAndHugeValues) {
  constexpr int64_t kArea = 531;
  constexpr int64_t kChannels = 21;
  const std::vector<float> scale = Samples(kChannels, 1);
  const std::vector<float> bias = Samples(kChannels + 1);
  ThreadPool pool(3);
  for (const auto& [center, spread] : {std::pair(1e4F, 1.0F), std::pair(0.0F, 1e30F)}) {
    const std::vector<float> planes = Samples(2 * kChannels * kArea, center, spread);
    const Doubles normalized = Normalized(planes, 6, 7 * kArea, true);
    std::vector<float> x(planes.size());
    Doubles expected(planes.size());
    for (size_t i = 0; i < x.size(); ++i) {
      const size_t channel = i / kArea % kChannels;
      const size_t place = (((i / kArea / kChannels * kArea) + (i % kArea)) * kChannels) + channel;
      x[place] = planes[i];
      expected[place] = (normalized[i] * scale[channel]) + bias[channel];
    }
    ForEachTarget([&] {
      std::vector<float> y = x;
      const GroupNormArgs args{2,           3,     7,       kArea, y.data(), scale.data(),
                               bias.data(), 1e-5F, y.data()};
      Doubles scratch(PixelGroupNormScratchSize(args));
      PixelGroupNorm(args, {}, scratch.data(), &pool);
      EXPECT_TRUE(AllClose(y, expected, 1e-6));
    });
  }
}

TEST(ChannelAffine, MatchesItsFormula) {
  for (const AxisSplit& s : kSplits) {
    const std::vector<float> x = Samples(s.outer * s.count * s.inner, 10000);
    const std::vector<float> center = Samples(s.count, 10000);
    const std::vector<float> factor = Samples(s.count + 1);
    const std::vector<float> bias = Samples(s.count + 2);
    const Doubles expected = MapLines(x, s, s.count, [&](Doubles v) {
      for (int64_t i = 0; i < s.count; ++i) v[i] = ((v[i] - center[i]) * factor[i]) + bias[i];
      return v;
    });
    ForEachTarget([&] {
      std::vector<float> y(x.size());
      ChannelAffine({s.outer, s.count, s.inner, x.data(), center.data(), factor.data(), bias.data(),
                     y.data()});
      EXPECT_TRUE(AllClose(y, expected, 3e-7));
    });
  }
}

}  // namespace
}  // namespace openatc
