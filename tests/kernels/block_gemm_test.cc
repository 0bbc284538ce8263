#include "kernels/gemm/block_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

// Random weights in their packed form, and the numbers that they stand for.
struct Weights {
  Weights(const BlockMatrix& shape, bool has_zero_points, std::mt19937& random)
      : matrix(shape),
        words(shape.Panels() * shape.Words() * kPanelColumns),
        scales(Samples(shape.Panels() * shape.Blocks() * kPanelColumns)),
        zero_points(scales.size()) {
    const uint32_t levels = 1U << shape.bits;
    for (uint8_t& level : zero_points) level = has_zero_points ? random() % levels : levels / 2;
    for (int64_t p = 0; p < shape.k; ++p) {
      for (int64_t j = 0; j < shape.n; ++j) {
        const auto place = [&](int64_t row, int64_t rows) {
          return (((j / kPanelColumns * rows) + row) * kPanelColumns) + (j % kPanelColumns);
        };
        const auto level = static_cast<int32_t>(random() % levels);
        words[place(p / shape.RowsPerWord(), shape.Words())] |= level << (p * shape.bits % 32);
        const int64_t block = place(p / shape.block_size, shape.Blocks());
        values.push_back(double{scales[block]} * (level - zero_points[block]));
      }
    }
    matrix.words = words.data();
    matrix.scales = scales.data();
    if (has_zero_points) matrix.zero_points = zero_points.data();
  }

  BlockMatrix matrix;
  std::vector<int32_t> words;
  std::vector<float> scales;
  std::vector<uint8_t> zero_points;
  std::vector<double> values;  // [k][n]
};

void CheckProduct(int64_t m, const BlockMatrix& shape, std::mt19937& random, ThreadPool& pool) {
  const int64_t n = shape.n;
  const int64_t k = shape.k;
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << ", " << shape.bits
                                  << " bits, rounding " << shape.rounds_rows);
  const auto coin = [&] { return random() % 2 == 0; };
  const Weights b(shape, coin(), random);
  std::vector<float> a = Samples(m * (k + 3));
  if (shape.rounds_rows) {
    // Bytes hold these exactly, with a scale that changes from piece to piece.
    const int64_t piece = shape.Blocks() > 1 ? std::min<int64_t>(shape.block_size, 32) : 32;
    for (int64_t i = 0; i < std::ssize(a); ++i) {
      const int64_t p = i % (k + 3);
      const float level = p % piece == 0 ? std::copysign(127.0F, a[i]) : std::round(a[i] * 127);
      a[i] = std::ldexp(level, -7 - static_cast<int>(((p / piece) + (i / (k + 3))) % 3));
    }
  }
  const std::vector<float> bias = Samples(n, 0, 50);
  const std::vector<float> before = Samples(m * (n + 5), 0, 50);
  GemmArgs args{.m = m,
                .n = n,
                .k = k,
                .a = a.data(),
                .a_stride = k + 3,
                .c_stride = n + 5,
                .bias = coin() ? bias.data() : nullptr,
                .residual = coin() ? before.data() : nullptr,
                .residual_stride = n + 5};
  const bool has_relu = coin();
  if (has_relu) args.activation.kind = Activation::Kind::kRelu;

  std::vector<double> expected(before.begin(), before.end());
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      double& sum = expected[(i * args.c_stride) + j];
      sum = (args.residual != nullptr ? sum : 0) + (args.bias != nullptr ? bias[j] : 0);
      for (int64_t p = 0; p < k; ++p) sum += a[(i * args.a_stride) + p] * b.values[(p * n) + j];
      if (has_relu) sum = std::max(sum, 0.0);
    }
  }
  // The errors of the terms add up as a random walk.
  const double term_error = std::ldexp(2e-6, shape.bits);
  ForEachTarget([&] {
    Scratch scratch(BlockGemmScratch(m, b.matrix, pool.size()));
    std::vector<float> c = before;
    args.c = c.data();
    BlockGemm(args, b.matrix, scratch.data(), pool);
    for (size_t i = 0; i < c.size(); ++i) {
      ASSERT_NEAR(c[i], expected[i], term_error * std::sqrt(k)) << "element " << i;
    }
  });
}

TEST(BlockGemm, MatchesDequantizedWeights) {
  std::mt19937 random(1);
  ThreadPool pool(3);
  const BlockMatrix shapes[] = {{.k = 1, .n = 1, .block_size = 8},
                                {.k = 64, .n = 16, .block_size = 32},
                                {.k = 75, .n = 70, .block_size = 16},
                                {.k = 401, .n = 19, .block_size = 256}};
  for (BlockMatrix shape : shapes) {
    for (const int64_t bits : {4, 8}) {
      shape.bits = bits;
      for (const int64_t m : {1, 2, 3, 11, 52}) {
        for (const bool rounds_rows : {false, true}) {
          shape.rounds_rows = rounds_rows;
          CheckProduct(m, shape, random, pool);
        }
      }
    }
  }
}

// One column of the highest level against a row of equal values: the largest sums that there are.
float ProductOfExtremes(int64_t bits, float value) {
  BlockMatrix b{.k = 64, .n = 1, .bits = bits, .block_size = 64, .rounds_rows = true};
  const std::vector<int32_t> words(b.Words() * kPanelColumns, -1);
  const std::vector<float> scales(kPanelColumns, 1);
  const std::vector<uint8_t> zero_points(kPanelColumns, 0);
  b.words = words.data();
  b.scales = scales.data();
  b.zero_points = zero_points.data();
  const std::vector<float> a(b.k, value);
  Scratch scratch(BlockGemmScratch(1, b, 1));
  float c = 0;
  ThreadPool pool(1);
  BlockGemm({.m = 1, .n = 1, .k = b.k, .a = a.data(), .c = &c}, b, scratch.data(), pool);
  return c;
}

TEST(BlockGemm, BytesHoldAnyRow) {
  ForEachTarget([] {
    for (const int64_t bits : {4, 8}) {
      for (const float value : {1.0F, -1.0F, 0.0F, 1e-37F, -1e30F}) {
        const double expected = 64.0 * ((1 << bits) - 1) * value;
        EXPECT_NEAR(ProductOfExtremes(bits, value), expected, 1e-5 * std::fabs(expected));
      }
      EXPECT_FALSE(std::isfinite(ProductOfExtremes(bits, kInf)));
      EXPECT_TRUE(std::isnan(ProductOfExtremes(bits, kNaN)));
    }
  });
}

}  // namespace
}  // namespace openatc
