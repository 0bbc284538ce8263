#include "kernels/int/int_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "tests/kernels/each_target.h"

namespace openatc {
namespace {

struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  std::vector<uint8_t> a = std::vector<uint8_t>(m * (k + 3), 255);  // with bytes between the rows
  std::vector<int8_t> b = std::vector<int8_t>(k * n);

  uint8_t& A(int64_t i, int64_t p) { return a[(i * (k + 3)) + p]; }
  int8_t& B(int64_t p, int64_t j) { return b[(p * n) + j]; }

  void Check(ThreadPool* pool = nullptr) {
    SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k);
    std::vector<int32_t> expected(m * n);
    std::vector<int32_t> expected_sums(n);
    for (int64_t p = 0; p < k; ++p) {
      for (int64_t j = 0; j < n; ++j) {
        expected_sums[j] += B(p, j);
        for (int64_t i = 0; i < m; ++i) expected[(i * n) + j] += A(i, p) * B(p, j);
      }
    }
    std::vector<int8_t> packed(PackedIntSize(k, n), 77);
    std::vector<int32_t> column_sums(n, 77);
    PackInts({b.data(), k, n, n}, packed.data(), column_sums.data());
    EXPECT_EQ(column_sums, expected_sums);
    ForEachTarget([&] {
      std::vector<int32_t> actual(m * n);
      const auto add = [&](const IntSums& sums) {
        for (int64_t i = 0; i < sums.block.rows; ++i) {
          int32_t* row = &actual[((sums.block.row + i) * n) + sums.block.column];
          for (int64_t j = 0; j < sums.block.columns; ++j) {
            row[j] += sums.data[(i * IntSums::kStride) + j];
          }
        }
      };
      std::vector<std::byte> scratch((pool != nullptr ? pool->size() : 1) *
                                     IntGemmScratchBytes(m, k));
      IntGemm({m, n, k, a.data(), k + 3, packed.data(), scratch.data()}, add, pool);
      EXPECT_EQ(actual, expected);
    });
  }
};

// Magnitudes vary along K, so that runs of every length come up.
Product RandomProduct(int64_t m, int64_t n, int64_t k, std::mt19937& random) {
  Product product{m, n, k};
  int a_limit = 0;
  int b_limit = 0;
  for (int64_t p = 0; p < k; ++p) {
    if (p % 24 == 0) {
      a_limit = 256 >> (random() % 3);
      b_limit = 128 >> (random() % 5);
    }
    for (int64_t i = 0; i < m; ++i) product.A(i, p) = random() % a_limit;
    for (int64_t j = 0; j < n; ++j) {
      product.B(p, j) = static_cast<int8_t>(static_cast<int>(random() % (2UL * b_limit)) - b_limit);
    }
  }
  return product;
}

TEST(IntGemm, IsExactAtAnySize) {
  std::mt19937 random(1);
  ThreadPool pool(3);
  for (int round = 0; round < 120; ++round) {
    const auto below = [&](uint64_t limit) { return static_cast<int64_t>(random() % limit); };
    RandomProduct(below(round % 8 == 0 ? 60 : 14), below(140), below(150), random).Check(&pool);
  }
  RandomProduct(230, 70, 90, random).Check(&pool);
  RandomProduct(26, 18, 8300, random).Check();
}

// As activations with a zero point do. Each column of A has a floor and a range of its own.
TEST(IntGemm, IsExactWhereRowsShareAFloor) {
  std::mt19937 random(2);
  ThreadPool pool(2);
  for (const int64_t m : {12, 25, 97, 230}) {
    for (const int64_t k : {1, 16, 27, 32, 44, 96, 512}) {
      Product product = RandomProduct(m, k < 100 ? 70 : 33, k, random);
      for (int64_t p = 0; p < k; ++p) {
        const uint64_t floor = 64 + (random() % 192);
        const uint64_t range = 1 + (random() % (256 - floor));
        for (int64_t i = 0; i < m; ++i) product.A(i, p) = floor + (random() % range);
      }
      product.Check(k % 3 == 0 ? &pool : nullptr);
    }
  }
}

// Equal signs reach the bounds that the choice of runs relies on.
TEST(IntGemm, NeverSaturates) {
  for (const int a : {15, 16, 17, 63, 64, 127, 128, 129, 255}) {
    for (const int b :
         {-128, -65, -64, -33, -32, -17, -16, -9, -8, 8, 9, 16, 17, 32, 33, 64, 65, 127}) {
      // Many rows have their runs found in another way.
      for (const int64_t m : {2, 96}) {
        Product product{m, 1, 76};
        std::ranges::fill(product.a, a);
        std::ranges::fill(product.b, b);
        SCOPED_TRACE(testing::Message() << a << " times " << b);
        product.Check();
      }
    }
  }
}

TEST(IntGemm, OneLargeElementAnywhereIsNoticed) {
  for (int64_t p = 0; p < 44; ++p) {
    for (const int64_t m : {7, 96}) {
      Product product{m, p % 2 == 0 ? 17 : 32, 44};
      std::ranges::fill(product.a, 16);
      std::ranges::fill(product.b, 127);
      product.A(p * 5 % m, p) = 255;
      product.Check();
    }
  }
}

TEST(IntGemm, PacksUnsignedWeightsLess128) {
  const std::vector<uint8_t> unsigned_b = {0, 255, 128, 7, 200, 127};
  const std::vector<int8_t> transposed = {-128, 0, 72, 127, -121, -1};
  std::vector<int8_t> first(PackedIntSize(3, 2));
  std::vector<int8_t> second(first.size());
  PackInts({reinterpret_cast<const int8_t*>(unsigned_b.data()), 3, 2, 2, 1, true}, first.data(),
           nullptr);
  PackInts({transposed.data(), 3, 2, 1, 3}, second.data(), nullptr);
  EXPECT_EQ(first, second);
}

}  // namespace
}  // namespace openatc
