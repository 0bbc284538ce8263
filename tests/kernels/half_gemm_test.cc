#include "kernels/gemm/half_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "kernels/gemm/float_tiles.h"
#include "kernels/gemm/paired_weights.h"
#include "kernels/vector/convert.h"
#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

void CheckProduct(int64_t m, int64_t n, int64_t k, FloatFormat format, ThreadPool& pool,
                  bool is_paired = false) {
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k);
  const bool is_f16 = format == FloatFormat::kF16;
  std::vector<float> packed = Samples(PackedSize(k, n), 0, 0.1F);
  // The first column is denormal in float16.
  for (int64_t p = 0; p < k; ++p) packed[p * kPanelColumns] *= 1e-4F;
  std::vector<uint16_t> halves(packed.size());
  (is_f16 ? F32ToF16 : F32ToBf16)(packed.data(), halves.data(), std::ssize(packed));
  (is_f16 ? F16ToF32 : Bf16ToF32)(halves.data(), packed.data(), std::ssize(packed));
  const PairedShape shape{k, n, k};
  std::vector<float> paired(is_paired ? shape.size() : 0);
  if (is_paired) PairPanels(shape, packed.data(), paired.data());
  std::vector<float> a = Samples(m * k);
  // Every third row is sparse.
  for (int64_t i = 0; i < m * k; ++i) a[i] = i / k % 3 == 0 && i % k % 4 != 0 ? 0 : a[i];
  const std::vector<float> bias = Samples(n);
  const std::vector<float> residual = Samples((m * n) + 1);

  std::vector<double> expected(m * n);
  for (int64_t i = 0; i < m * n; ++i) {
    const int64_t j = i % n;
    double sum = double{bias[j]} + residual[i];
    const float* column = &packed[(j / kPanelColumns * k * kPanelColumns) + (j % kPanelColumns)];
    for (int64_t p = 0; p < k; ++p) sum += double{a[(i / n * k) + p]} * column[p * kPanelColumns];
    expected[i] = std::max(sum, 0.0);
  }
  ForEachTarget([&] {
    Scratch scratch(HalfGemmScratch(m, pool.size()));
    GemmArgs::Pairing pairing;
    if (is_paired) {
      pairing = PairingOf(shape, paired.data(), m);
      pairing.is_used = ActivePairedTiles().multiply != nullptr;
    }
    std::vector<float> c(m * n, kNaN);
    HalfGemm({.m = m,
              .n = n,
              .k = k,
              .a = a.data(),
              .a_stride = k,
              .c = c.data(),
              .c_stride = n,
              .bias = bias.data(),
              .residual = residual.data(),
              .residual_stride = n,
              .activation = {Activation::Kind::kRelu},
              .pairing = pairing},
             {halves.data(), format}, scratch.data(), pool);
    EXPECT_TRUE(AllClose(c, expected, 2e-6));
  });
}

TEST(HalfGemm, MatchesWidenedWeights) {
  ThreadPool pool(3);
  for (const FloatFormat format : {FloatFormat::kF16, FloatFormat::kBf16}) {
    for (const int64_t m : {1, 2, 7, 17}) CheckProduct(m, 85, 403, format, pool);
    CheckProduct(450, 3, 9, format, pool);
  }
}

TEST(HalfGemm, ScalesPairedWeightsAsItWidensThem) {
  ThreadPool pool(3);
  for (const FloatFormat format : {FloatFormat::kF16, FloatFormat::kBf16}) {
    for (const int64_t m : {3, 23, 250})
      CheckProduct(m, 213, 404, format, pool, /*is_paired=*/true);
  }
}

}  // namespace
}  // namespace openatc
