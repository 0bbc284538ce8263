#include "kernels/gemm/gemm.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

// Small integers, so that every order of summation gives the same result.
std::vector<float> SmallIntegers(int64_t count, std::mt19937& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 9) - 4;
  return values;
}

// Options, sizes and strides all come from `random`.
void CheckProduct(int64_t m, int64_t n, int64_t k, std::mt19937& random, ThreadPool* pool) {
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k);
  const auto coin = [&] { return random() % 2 == 0; };
  const int64_t a_stride = k + 3;
  const int64_t c_stride = n + 5;
  const std::vector<float> a = SmallIntegers(m * a_stride, random);
  const std::vector<float> b = SmallIntegers(k * n, random);
  const std::vector<float> bias = SmallIntegers(n, random);
  const std::vector<float> before = SmallIntegers(m * c_stride, random);
  const StridedMatrix matrix =
      coin() ? StridedMatrix{b.data(), k, n, n, 1} : StridedMatrix{b.data(), k, n, 1, k};
  std::vector<float> packed(PackedSize(k, n), std::numeric_limits<float>::quiet_NaN());
  PackB(matrix, packed.data(), 2, pool);

  const Activation activations[] = {
      {}, {Activation::Kind::kClip, -20, 30}, {Activation::Kind::kLeakyRelu, 0.5}};
  GemmArgs args{.m = m,
                .n = n,
                .k = k,
                .a = a.data(),
                .a_stride = a_stride,
                .packed_b = packed.data(),
                .c_stride = c_stride,
                .bias = coin() ? bias.data() : nullptr,
                .residual_stride = c_stride,
                .activation = activations[random() % 3]};
  const bool has_residual = coin();
  const bool accumulates = coin();

  std::vector<float> expected = before;
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      float& sum = expected[(i * c_stride) + j];
      sum = (has_residual ? sum : 0) + (args.bias != nullptr ? bias[j] : 0);
      for (int64_t p = 0; p < k; ++p) {
        sum += 2 * a[(i * a_stride) + p] * b[(p * matrix.k_stride) + (j * matrix.n_stride)];
      }
    }
  }
  ActivateRows(args.activation, expected.data(), m, n, c_stride);

  std::vector<float> words(PackedBf16Size(k, n));
  NarrowPanels(packed.data(), k, n, words.data());
  ForEachTarget([&] {
    for (const bool is_bf16 : {false, true}) {
      std::vector<float> c = before;
      args.c = c.data();
      args.is_bf16 = is_bf16;
      args.packed_b = is_bf16 ? words.data() : packed.data();
      if (has_residual) args.residual = accumulates ? c.data() : before.data();
      Gemm(args, pool);
      EXPECT_TRUE(c == expected) << (is_bf16 ? "in bf16" : "in f32");
    }
  });
}

TEST(Gemm, MatchesPlainLoopsOnEveryTileShape) {
  std::mt19937 random(1);
  for (int64_t m = 0; m <= 13; ++m) {
    for (const int64_t n : {0, 1, 3, 8, 15, 16, 24, 32, 47, 48, 64, 65, 112, 150}) {
      for (const int64_t k : {0, 1, 7, 12}) CheckProduct(m, n, k, random, nullptr);
    }
  }
}

TEST(Gemm, MatchesPlainLoopsAcrossBlocksAndThreads) {
  std::mt19937 random(2);
  ThreadPool pool(3);
  for (ThreadPool* threads : {static_cast<ThreadPool*>(nullptr), &pool}) {
    CheckProduct(1, 333, 801, random, threads);
    CheckProduct(20, 200, 777, random, threads);
    CheckProduct(451, 24, 390, random, threads);
    CheckProduct(230, 260, 33, random, threads);
    CheckProduct(60, 70, 100, random, threads);
  }
}

float Bf16Product(float a, float b) {
  std::vector<float> packed(PackedSize(1, 1));
  std::vector<float> words(PackedBf16Size(1, 1));
  PackB({&b, 1, 1, 1}, packed.data());
  NarrowPanels(packed.data(), 1, 1, words.data());
  float c = 0;
  Gemm({.m = 1, .n = 1, .k = 1, .a = &a, .packed_b = words.data(), .c = &c, .is_bf16 = true});
  return c;
}

TEST(Gemm, Bf16RoundsBothOperandsToEven) {
  const float infinity = std::numeric_limits<float>::infinity();
  const std::pair<float, float> cases[] = {{0x1.01p0F, 0x1p0F},      {0x1.03p0F, 0x1.04p0F},
                                           {0x1.0101p0F, 0x1.02p0F}, {-0x1.ffp3F, -0x1p4F},
                                           {0x1.ffp127F, infinity},  {0x1.fffffcp-127F, 0}};
  ForEachTarget([&] {
    for (const auto& [value, rounded] : cases) {
      EXPECT_EQ(Bf16Product(value, 1), rounded);
      EXPECT_EQ(Bf16Product(1, value), rounded);
    }
    // Rounding by addition would turn these into infinity and zero.
    for (const uint32_t bits : {0x7f800001U, 0xffffffffU}) {
      EXPECT_TRUE(std::isnan(Bf16Product(std::bit_cast<float>(bits), 1)));
      EXPECT_TRUE(std::isnan(Bf16Product(1, std::bit_cast<float>(bits))));
    }
  });
}

// These sums round, so the order of their terms shows.
TEST(Gemm, Bf16GivesTheSameBitsOnEveryTarget) {
  constexpr int64_t kM = 7;
  constexpr int64_t kN = 83;
  constexpr int64_t kK = 391;
  const std::vector<float> a = Samples(kM * kK);
  const std::vector<float> b = Samples(kK * kN);
  std::vector<float> packed(PackedSize(kK, kN));
  std::vector<float> words(PackedBf16Size(kK, kN));
  PackB({b.data(), kK, kN, kN}, packed.data());
  NarrowPanels(packed.data(), kK, kN, words.data());
  std::vector<float> portable;
  ForEachTarget([&] {
    std::vector<float> c(kM * kN);
    Gemm({.m = kM,
          .n = kN,
          .k = kK,
          .a = a.data(),
          .a_stride = kK,
          .packed_b = words.data(),
          .c = c.data(),
          .c_stride = kN,
          .is_bf16 = true});
    if (portable.empty()) portable = c;
    EXPECT_TRUE(c == portable);
  });
}

TEST(Gemm, ReluKeepsNaN) {
  ForEachTarget([] {
    const float a = std::numeric_limits<float>::quiet_NaN();
    const std::vector<float> packed(PackedSize(1, 67), 1);
    std::vector<float> c(67);
    Gemm({.m = 1,
          .n = 67,
          .k = 1,
          .a = &a,
          .packed_b = packed.data(),
          .c = c.data(),
          .activation = {Activation::Kind::kRelu}});
    for (const float value : c) EXPECT_TRUE(std::isnan(value));
  });
}

}  // namespace
}  // namespace openatc
