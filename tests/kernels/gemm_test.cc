#include "kernels/gemm/gemm.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "kernels/gemm/float_tiles.h"
#include "kernels/gemm/paired_weights.h"
#include "kernels/simd/amx.h"
#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

std::byte* SharedScratch() {
  constexpr size_t kMostThreads = 3;
  static Scratch scratch(kMostThreads * GemmScratchBytes());
  return scratch.data();
}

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
                .activation = activations[random() % 3],
                .scratch = SharedScratch()};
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
  for (int64_t m = 0; m <= 17; ++m) {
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
  Gemm({.m = 1,
        .n = 1,
        .k = 1,
        .a = &a,
        .packed_b = words.data(),
        .c = &c,
        .is_bf16 = true,
        .scratch = SharedScratch()});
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

// These sums round, so the order of their terms shows. The matrix unit has its own, and stays as
// near to them as another order of the same float32 terms does.
TEST(Gemm, Bf16GivesTheSameBitsOnEveryVectorUnit) {
  constexpr int64_t kM = 7;
  constexpr int64_t kN = 83;
  constexpr int64_t kK = 791;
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
          .is_bf16 = true,
          .scratch = SharedScratch()});
    if (portable.empty()) portable = c;
    if (ActiveIsa() != Isa::kAmx) {
      EXPECT_TRUE(c == portable);
      return;
    }
    for (int64_t i = 0; i < kM * kN; ++i) {
      double sizes = 0;
      for (int64_t k = 0; k < kK; ++k)
        sizes += std::abs(a[(i / kN * kK) + k] * b[(k * kN) + (i % kN)]);
      ASSERT_NEAR(c[i], portable[i], 2e-6 * sizes) << "element " << i;
    }
  });
}

// Trained-looking weights, whose columns differ in size by up to a million.
class PairedProduct {
 public:
  PairedProduct(int64_t m, int64_t n, int64_t k) : m_(m), shape_{k, n, k}, a(m * k), b(k * n) {
    std::mt19937 random(m + n + k);
    std::normal_distribution<float> normal;
    for (float& value : a) value = std::max(0.0F, normal(random));
    for (int64_t i = 0; i < k * n; ++i)
      b[i] = normal(random) * std::pow(0.1F, static_cast<float>(i % n % 7));
  }

  bool Suits() const { return SuitsPairing(shape_, Panels().data()); }

  std::vector<float> Run(bool pairs, ThreadPool* pool = nullptr) const {
    std::vector<float> paired(shape_.size());
    PairPanels(shape_, Panels().data(), paired.data());
    std::vector<float> c(m_ * shape_.n);
    GemmArgs args{.m = m_,
                  .n = shape_.n,
                  .k = shape_.k,
                  .a = a.data(),
                  .a_stride = shape_.k,
                  .packed_b = paired.data(),
                  .c = c.data(),
                  .c_stride = shape_.n,
                  .residual = c.data(),
                  .residual_stride = shape_.n,
                  .activation = {Activation::Kind::kLeakyRelu, 1},
                  .pairing = PairingOf(shape_, paired.data(), m_),
                  .has_finite_b = true,
                  .scratch = SharedScratch()};
    args.pairing.is_used = pairs && ActivePairedTiles().multiply != nullptr;
    args.sparse_share = skips_zeros ? SparseShareOf(args) : 0;
    Gemm(args, pool);
    return c;
  }

  // Each output is judged by the sizes of its own terms.
  void ExpectRight(const std::vector<float>& c) const {
    for (int64_t i = 0; i < std::ssize(c); ++i) {
      double sum = 0;
      double sizes = 0;
      for (int64_t k = 0; k < shape_.k; ++k) {
        const double term =
            double{a[(i / shape_.n * shape_.k) + k]} * b[(k * shape_.n) + (i % shape_.n)];
        sum += term;
        sizes += std::abs(term);
      }
      if (c[i] == sum || (std::isnan(c[i]) && std::isnan(sum))) continue;
      ASSERT_NEAR(c[i], sum, 2e-6 * sizes) << "element " << i;
    }
  }

  // The root of the summed squares of the errors, each relative to its column's weights.
  double Error(const std::vector<float>& c) const {
    double squares = 0;
    for (int64_t i = 0; i < std::ssize(c); ++i) {
      double error = -c[i];
      double norm = 0;
      for (int64_t k = 0; k < shape_.k; ++k) {
        const double weight = b[(k * shape_.n) + (i % shape_.n)];
        error += a[(i / shape_.n * shape_.k) + k] * weight;
        norm += weight * weight;
      }
      squares += error * error / norm;
    }
    return std::sqrt(squares);
  }

 private:
  std::vector<float> Panels() const {
    std::vector<float> panels(PackedSize(shape_.k, shape_.n));
    PackB({b.data(), shape_.k, shape_.n, shape_.n}, panels.data());
    return panels;
  }

  int64_t m_;
  PairedShape shape_;

 public:
  std::vector<float> a;
  std::vector<float> b;
  bool skips_zeros = false;
};

TEST(PairedGemm, IsAsRightAsThePlainProductOnEveryTileShape) {
  for (int64_t m = 1; m <= 6; ++m) {
    for (const int64_t n : {3, 16, 31, 48, 70}) {
      const PairedProduct product(m, n, m % 2 == 0 ? 96 + (2 * m) : 404);
      ForEachTarget([&] {
        for (const bool pairs : {false, true}) product.ExpectRight(product.Run(pairs));
      });
    }
  }
}

TEST(PairedGemm, IsRightAcrossBlocksAndThreads) {
  ThreadPool pool(3);
  const int64_t shapes[][3] = {{16, 33, 32},  {17, 48, 36},   {33, 17, 96},
                               {49, 96, 132}, {250, 35, 392}, {65, 150, 772}};
  for (const auto& [m, n, k] : shapes) {
    const PairedProduct product(m, n, k);
    ForEachTarget([&] {
      const std::vector<float> c = product.Run(true);
      product.ExpectRight(c);
      EXPECT_EQ(c, product.Run(true, &pool));
    });
  }
}

// As after a GELU whose inputs are mostly negative.
TEST(PairedGemm, RoundsLittleMoreOnRowsOfOneSign) {
  for (const float level : {-0.13F, -0.17F, -0.24F}) {
    PairedProduct product(20, 96, 384);
    for (float& value : product.a) value = level + (value / 50);
    ForEachTarget([&] {
      EXPECT_LT(product.Error(product.Run(true)), 1.6 * product.Error(product.Run(false)));
    });
  }
}

TEST(PairedGemm, TakesEachRowByItsOwnValues) {
  constexpr int64_t kN = 83;
  constexpr int64_t kK = 400;
  PairedProduct product(64, kN, kK);
  // An input that next to nothing reads.
  for (int64_t i = 0; i < 8 * kN; ++i) product.b[(20 * kN) + i] *= 1e-9F;
  const PairedProduct ordinary = product;
  const auto row = [&](int64_t i) { return std::span(product.a).subspan(i * kK, kK); };
  row(1)[7] = std::numeric_limits<float>::quiet_NaN();
  row(3)[399] = std::numeric_limits<float>::infinity();
  row(5)[0] = 1e7F;
  std::ranges::fill(row(7), 0);
  std::ranges::fill(row(9), 0);
  row(9)[12] = 1;
  for (float& value : row(11)) value *= 1e35F;
  for (float& value : row(13)) value *= 1e-24F;
  std::ranges::fill(row(15).subspan(20, 8), 1e6F);
  ThreadPool pool(3);
  ForEachTarget([&] {
    const std::vector<float> c = product.Run(true);
    const std::vector<float> undisturbed = ordinary.Run(true, &pool);
    product.ExpectRight(c);
    for (int64_t j = 0; j < kN; ++j) {
      EXPECT_EQ(c[(9 * kN) + j], product.b[(12 * kN) + j]);
      for (int64_t i = 0; i < 64; i += 2) ASSERT_EQ(c[(i * kN) + j], undisturbed[(i * kN) + j]);
    }
    if (ActivePairedTiles().multiply != nullptr) {
      EXPECT_NE(undisturbed, ordinary.Run(false));
    }
  });
}

TEST(PairedGemm, KeepsLargeValuesFromAColumnThatIgnoresThem) {
  constexpr int64_t kN = 20;
  constexpr int64_t kK = 384;
  for (const int64_t first : {int64_t{0}, kK - 6}) {
    PairedProduct product(72, kN, kK);
    for (int64_t k = first; k < first + kMaxPairedZeros; ++k) {
      product.b[k * kN] = 0;
      for (int64_t i = 0; i < 72; ++i)
        product.a[(i * kK) + k] = std::exp2(static_cast<float>(i) / 2);
    }
    ASSERT_TRUE(product.Suits());
    ForEachTarget([&] { product.ExpectRight(product.Run(true)); });
  }
}

TEST(PairedGemm, LeavesDesignedWeightsAlone) {
  constexpr int64_t kN = 20;
  constexpr int64_t kK = 128;
  const auto suits_with = [](auto change) {
    PairedProduct product(1, kN, kK);
    for (int64_t k = 0; k < kK; ++k) change(k, product.b[k * kN]);
    return product.Suits();
  };
  EXPECT_TRUE(suits_with([](int64_t, float&) {}));
  EXPECT_TRUE(suits_with([](int64_t, float& w) { w = 0; }));
  EXPECT_FALSE(suits_with([](int64_t, float& w) { w = std::abs(w); }));
  EXPECT_FALSE(suits_with([](int64_t k, float& w) { w = k < 4 ? 0 : w; }));
  EXPECT_FALSE(suits_with([](int64_t k, float& w) { w *= k < 4 ? 1e-7F : 1; }));
  EXPECT_FALSE(suits_with([](int64_t k, float& w) { w *= k < 4 ? 0 : 1e-9F; }));
  EXPECT_FALSE(suits_with([](int64_t, float& w) { w = std::abs(w) * 1e-9F; }));
  EXPECT_FALSE(suits_with([](int64_t k, float& w) { w = k == 3 ? std::nanf("") : w; }));
}

// Each row has its own share of zeros, and some columns hold nothing else.
void ThinOut(std::span<float> a, int64_t k, int percent_dead, std::mt19937& random) {
  std::vector<bool> is_dead(k);
  for (int64_t i = 0; i < k; ++i) is_dead[i] = random() % 100 < percent_dead;
  for (int64_t row = 0; row < std::ssize(a); row += k) {
    const uint32_t percent_kept = random() % 140;
    for (int64_t i = 0; i < k; ++i) {
      if (is_dead[i] || random() % 100 >= percent_kept) a[row + i] = 0;
    }
  }
}

// With plain weights. Every other term is that of the dense product, in its order.
void CheckSkipping(int64_t m, int64_t n, int64_t k, float odd_weight, std::mt19937& random) {
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k);
  std::vector<float> a = Samples(m * k);
  ThinOut(a, k, random() % 2 == 0 ? 0 : 80, random);
  a[random() % a.size()] = std::numeric_limits<float>::quiet_NaN();
  std::vector<float> b = Samples(k * n);
  b[random() % b.size()] = odd_weight;
  std::vector<float> packed(PackedSize(k, n));
  PackB({b.data(), k, n, n}, packed.data());
  const bool is_bf16 = random() % 3 == 0;
  if (is_bf16) NarrowPanels(std::vector(packed).data(), k, n, packed.data());
  const std::vector<float> residual = Samples(m * n);
  ThreadPool pool(3);
  ForEachTarget([&] {
    if (ActiveSparseTiles(is_bf16).multiply == nullptr) return;
    const auto run = [&](float share, ThreadPool* threads) {
      std::vector<float> c(m * n);
      Gemm({.m = m,
            .n = n,
            .k = k,
            .a = a.data(),
            .a_stride = k,
            .packed_b = packed.data(),
            .c = c.data(),
            .c_stride = n,
            .bias = residual.data(),
            .residual = residual.data(),
            .residual_stride = n,
            .activation = {Activation::Kind::kLeakyRelu, 0.5},
            .is_bf16 = is_bf16,
            .sparse_share = share,
            .scratch = SharedScratch()},
           threads);
      for (float& value : c) value = std::isnan(value) ? 12345 : value;
      return c;
    };
    const std::vector<float> dense = run(0, nullptr);
    EXPECT_TRUE(run(0.6F, nullptr) == dense);
    EXPECT_TRUE(run(1, &pool) == dense);
  });
}

TEST(SparseGemm, GivesTheDenseProductsBitsOnEveryTileShape) {
  std::mt19937 random(3);
  for (int64_t m = 1; m <= 11; ++m) {
    for (const int64_t n : {5, 16, 40, 64, 83, 150}) {
      CheckSkipping(m, n, 1 + static_cast<int64_t>(random() % 200), 1, random);
    }
  }
  CheckSkipping(251, 200, 801, 1, random);
  CheckSkipping(49, 333, 384, 1, random);
}

TEST(SparseGemm, MultipliesZerosByWeightsThatAreNotFinite) {
  std::mt19937 random(4);
  for (int i = 0; i < 8; ++i) {
    CheckSkipping(30, 131, 500, std::numeric_limits<float>::infinity(), random);
    CheckSkipping(30, 70, 77, std::numeric_limits<float>::quiet_NaN(), random);
  }
}

TEST(SparseGemm, LeavesNoTraceInTheSignOfAnUnderflow) {
  constexpr int64_t kSide = 64;
  std::vector<float> a(kSide * kSide);
  for (int64_t i = 0; i < kSide; ++i) a[(i * kSide) + kSide - 1] = -1e-30F;
  std::vector<float> packed(PackedSize(kSide, kSide), 1e-30F);
  std::vector<float> words(PackedBf16Size(kSide, kSide));
  NarrowPanels(packed.data(), kSide, kSide, words.data());
  ForEachTarget([&] {
    for (const bool is_bf16 : {false, true}) {
      for (const bool skips : {false, ActiveSparseTiles(is_bf16).multiply != nullptr}) {
        if (is_bf16 && HasAmx()) continue;
        std::vector<float> c(kSide * kSide, 1);
        Gemm({.m = kSide,
              .n = kSide,
              .k = kSide,
              .a = a.data(),
              .a_stride = kSide,
              .packed_b = is_bf16 ? words.data() : packed.data(),
              .c = c.data(),
              .c_stride = kSide,
              .is_bf16 = is_bf16,
              .sparse_share = skips ? 0.5F : 0,
              .scratch = SharedScratch()});
        for (const float value : c) ASSERT_EQ(std::bit_cast<uint32_t>(value), 0);
      }
    }
  });
}

TEST(SparseGemm, TakesEachRowByItsOwnValuesBesidePairedOnes) {
  constexpr int64_t kN = 150;
  constexpr int64_t kK = 772;
  std::mt19937 random(5);
  PairedProduct product(65, kN, kK);
  for (float& value : product.a) value += 0.1F;
  ThinOut(product.a, kK, 0, random);
  product.a[5] = 1e9F;
  const PairedProduct dense = product;
  product.skips_zeros = true;
  PairedProduct disturbed = product;
  for (int64_t i = 1; i < 65; i += 2) std::fill_n(&disturbed.a[i * kK], kK / 2, i % 4 == 1 ? 0 : 1);
  ThreadPool pool(3);
  ForEachTarget([&] {
    const std::vector<float> c = product.Run(true);
    product.ExpectRight(c);
    const std::vector<float> other = disturbed.Run(true, &pool);
    disturbed.ExpectRight(other);
    for (int64_t i = 0; i < 65 * kN; ++i) ASSERT_TRUE(i / kN % 2 == 1 || c[i] == other[i]) << i;
    if (ActiveIsa() >= Isa::kAvx512) {
      EXPECT_NE(c, dense.Run(true));
    }
  });
}

#ifdef __x86_64__
TEST(Gemm, LeavesTheCallersTilesSetUp) {
  ForEachTarget([] {
    if (!HasAmx()) return;
    const AmxScope callers(3);
    EXPECT_EQ(Bf16Product(2, 3), 6);
    std::vector<char> rows(kAmxTileBytes, 1);
    ZeroTile<0>();
    StoreTile<0>(rows.data());
    EXPECT_EQ(std::ranges::count(rows, 0), 3 * kAmxRowBytes);
  });
}
#endif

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
