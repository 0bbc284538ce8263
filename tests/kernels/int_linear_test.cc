#include "kernels/int/int_linear.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

// Two of the widest vectors, one more, and a part of one.
constexpr int64_t kLongRow = 53;

TEST(IntLinear, RangeSeesEveryElement) {
  ForEachTarget([] {
    for (int64_t i = 0; i < kLongRow; ++i) {
      std::vector<float> x(kLongRow + 1, 1);
      x.back() = kNaN;  // beyond the row
      for (const float value : {-7.0F, 7.0F, kInf}) {
        x[i] = value;
        const ValueRange range = FindRange(x.data(), kLongRow);
        EXPECT_EQ(range.low, std::min(value, 0.0F));
        EXPECT_EQ(range.high, std::max(value, 1.0F));
      }
      x[i] = -kNaN;
      const ValueRange range = FindRange(x.data(), kLongRow);
      EXPECT_TRUE(std::isnan(range.low) && std::isnan(range.high));
    }
  });
}

TEST(IntLinear, RowsTakeTheNearestLevels) {
  for (int64_t count = 1; count <= kLongRow; ++count) {
    const std::vector<float> x = Samples(count, 0.75F * static_cast<float>((count % 5) - 2));
    const auto [low, high] = std::ranges::minmax(x);
    std::vector<uint8_t> portable;
    ForEachTarget([&] {
      std::vector<uint8_t> y(count + 1, 77);
      const RowLevels row = QuantizeRow(x.data(), count, y.data());
      EXPECT_FLOAT_EQ(row.scale, (std::max(high, 0.0F) - std::min(low, 0.0F)) / 255);
      for (int64_t i = 0; i < count; ++i) {
        ASSERT_NEAR(y[i] - row.zero_point, x[i] / row.scale, 0.5001) << i << " of " << count;
      }
      EXPECT_EQ(y.back(), 77);
      if (portable.empty()) portable = y;
      EXPECT_EQ(y, portable);
    });
  }
}

void CheckScaling(int64_t columns, bool has_zero_points, bool has_addends) {
  SCOPED_TRACE(testing::Message() << columns << " columns");
  std::mt19937 random(columns);
  const auto any = [&] { return static_cast<int32_t>(random() % 2001) - 1000; };
  const GemmBlock block{.row = 1, .rows = 2, .column = kPanelColumns, .columns = columns};
  const int64_t n = block.column + columns + 1;
  alignas(64) std::array<int32_t, 2 * IntSums::kStride> sums{};
  std::vector<int32_t> column_sums(n);
  std::vector<int32_t> zero_points(n);
  std::ranges::generate(sums, any);
  std::ranges::generate(column_sums, any);
  if (has_zero_points) std::ranges::generate(zero_points, any);
  const RowLevels rows[] = {{}, {0x1p-18F, 255, any()}, {3e-6F, 7, any()}};
  const std::vector<float> scales = Samples(n);
  const std::vector<float> bias = Samples(n + 1);
  const std::vector<float> before = Samples(3 * n);

  std::vector<double> expected(before.begin(), before.end());
  for (int64_t r = 0; r < block.rows; ++r) {
    const RowLevels row = rows[block.row + r];
    for (int64_t j = block.column; j < block.column + columns; ++j) {
      const int32_t sum = sums[(r * IntSums::kStride) + j - block.column] -
                          (row.zero_point * column_sums[j]) - (row.sum * zero_points[j]);
      double& y = expected[((block.row + r) * n) + j];
      const double product = double{row.scale} * scales[j] * sum;
      y = has_addends ? std::max(product + bias[j] + y, 0.0) : product;
    }
  }
  ForEachTarget([&] {
    std::vector<float> c = before;
    SumScaling scaling{.rows = rows,
                       .column_scales = scales.data(),
                       .column_sums = column_sums.data(),
                       .column_zero_points = has_zero_points ? zero_points.data() : nullptr,
                       .c = c.data(),
                       .c_stride = n};
    if (has_addends) {
      scaling.bias = bias.data();
      scaling.residual = before.data();
      scaling.activation.kind = Activation::Kind::kRelu;
    }
    ScaleSums(scaling, {block, sums.data()});
    EXPECT_TRUE(AllClose(c, expected, 1e-6));
  });
}

TEST(IntLinear, SumsBecomeRealUnits) {
  for (const int64_t columns : {1, 7, 16, 29, 64}) {
    for (const bool has_zero_points : {false, true}) {
      for (const bool has_addends : {false, true}) {
        CheckScaling(columns, has_zero_points, has_addends);
      }
    }
  }
}

}  // namespace
}  // namespace openatc
