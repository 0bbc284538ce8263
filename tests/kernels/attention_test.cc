#include "kernels/attention/attention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <memory>
#include <vector>

#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

template <typename T>
T& At(const HeadArray<T>& array, int64_t batch, int64_t head, int64_t row, int64_t column) {
  return array.Row(batch, head, row)[column * array.column_stride];
}

// Scores round to float, as between separate operators: that is how the lowest float masks them.
std::vector<double> Weights(const AttentionArgs& a, int64_t batch, int64_t head, int64_t query) {
  std::vector<double> weights(a.keys);
  for (int64_t key = 0; key < a.keys; ++key) {
    double product = 0;
    for (int64_t i = 0; i < a.depth; ++i) {
      product +=
          At(a.q, batch, head, query, i) * At(a.k, batch, head * a.key_heads / a.heads, key, i);
    }
    auto score = static_cast<float>(product * a.scale);
    if (a.keep.data != nullptr && !At(a.keep, batch, head, query, key)) score = a.fill;
    weights[key] = a.mask.data != nullptr ? score + At(a.mask, batch, head, query, key) : score;
  }
  const double largest = a.keys > 0 ? std::ranges::max(weights) : 0;
  double sum = 0;
  for (double& weight : weights) sum += weight = std::exp(weight - largest);
  for (double& weight : weights) weight = a.zeroes_nan && std::isnan(sum) ? 0 : weight / sum;
  return weights;
}

// Fills in the operands of `a`, with heads side by side as a projection leaves them.
void CheckAttention(AttentionArgs a, bool transposed, ThreadPool* pool) {
  SCOPED_TRACE(testing::Message() << a.queries << " x " << a.keys << ", transposed " << transposed);
  const auto array = [&](auto* data, int64_t heads, int64_t rows, int64_t columns, bool flip) {
    using Array = HeadArray<std::remove_pointer_t<decltype(data)>>;
    return flip ? Array{data, heads * rows * columns, rows * columns, 1, rows}
                : Array{data, heads * rows * columns, columns, heads * columns, 1};
  };
  const std::vector<float> q = Samples(a.batch * a.heads * a.queries * a.depth, 0, 2);
  const std::vector<float> k = Samples((a.batch * a.key_heads * a.keys * a.depth) + 1);
  const std::vector<float> v = Samples((a.batch * a.key_heads * a.keys * a.value_depth) + 2);
  std::vector<float> y(a.batch * a.heads * a.queries * a.value_depth);
  a.q = array(q.data(), a.heads, a.queries, a.depth, false);
  a.k = array(k.data(), a.key_heads, a.keys, a.depth, transposed);
  a.v = array(v.data(), a.key_heads, a.keys, a.value_depth, transposed);
  a.y = array(y.data(), a.heads, a.queries, a.value_depth, false);
  a.scale = 0.3F;

  std::vector<double> expected(y.size());
  for (int64_t row = 0; row < a.batch * a.queries * a.heads; ++row) {
    const int64_t head = row % a.heads;
    const int64_t batch = row / a.heads / a.queries;
    const std::vector<double> weights = Weights(a, batch, head, row / a.heads % a.queries);
    for (int64_t i = 0; i < a.keys * a.value_depth; ++i) {
      const int64_t key = i / a.value_depth;
      expected[(row * a.value_depth) + (i % a.value_depth)] +=
          weights[key] * At(a.v, batch, head * a.key_heads / a.heads, key, i % a.value_depth);
    }
  }
  std::vector<float> scratch(AttentionScratchSize(a, pool != nullptr ? pool->size() : 1));
  ForEachTarget([&] {
    std::ranges::fill(y, 7);
    Attention(a, scratch.data(), pool);
    EXPECT_TRUE(AllClose(y, expected, 2e-6));
  });
}

TEST(Attention, MatchesDoublesOnAwkwardSizes) {
  ThreadPool pool(3);
  const AttentionArgs cases[] = {{1, 1, 1, 1, 1, 1, 1},    {2, 3, 3, 1, 37, 19, 9},
                                 {1, 4, 2, 1, 21, 8, 16},  {2, 6, 2, 7, 13, 5, 18},
                                 {1, 2, 1, 101, 35, 8, 3}, {1, 2, 2, 27, 401, 4, 4},
                                 {1, 2, 2, 5, 0, 4, 4},    {1, 2, 2, 5, 3, 0, 4}};
  for (const AttentionArgs& sizes : cases) {
    for (const bool transposed : {false, true}) CheckAttention(sizes, transposed, &pool);
  }
}

// A causal mask over left padding, so that the first rows of batch 1 are masked in full.
TEST(Attention, MaskedRowsMatchSeparateOperators) {
  constexpr int64_t kLength = 19;
  constexpr int64_t kArea = kLength * kLength;
  for (const float fill : {-kInf, -FLT_MAX}) {
    std::vector<float> mask(2 * kArea);
    const auto keep = std::make_unique<bool[]>(mask.size());
    for (int64_t i = 0; i < 2 * kArea; ++i) {
      keep[i] = i % kLength <= i % kArea / kLength && i % kLength >= i / kArea * 5;
      mask[i] = keep[i] ? 0.1F * static_cast<float>(i % 7) : fill;
    }
    for (int options = 0; options < 16; ++options) {
      AttentionArgs a{2, 2, 2, kLength, kLength, 6, 5};
      const int64_t column_stride = options & 1;
      if (options & 2) a.mask = {mask.data(), kArea, 0, kLength, column_stride};
      if (options & 4) a.keep = {keep.get(), kArea, 0, kLength, column_stride};
      a.fill = fill;
      a.zeroes_nan = options & 8;
      CheckAttention(a, false, nullptr);
    }
  }
}

}  // namespace
}  // namespace openatc
