#include "kernels/attention/attention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

template <typename T>
T& At(const HeadArray<T>& array, int64_t batch, int64_t head, int64_t row, int64_t column) {
  return array.Row(batch, head, row)[column * array.column_stride];
}

bool IsInWindow(const AttentionArgs& a, int64_t batch, int64_t length, int64_t query, int64_t key) {
  const int64_t start = a.starts.data != nullptr ? *a.starts.Row(batch, 0) : length - a.queries;
  const int64_t behind = start + query - key;
  return (a.window_before == kNoWindow || behind <= a.window_before) &&
         (a.window_after == kNoWindow || -behind <= a.window_after);
}

// For each key that the query sees. Scores round to float, as between separate operators: that is
// how the lowest float masks them.
std::map<int64_t, double> Weights(const AttentionArgs& a, int64_t batch, int64_t head,
                                  int64_t query) {
  const int64_t length = a.lengths.data != nullptr ? *a.lengths.Row(batch, 0) : a.keys;
  const double sink = a.sinks.data != nullptr ? *a.sinks.Row(batch, head) : -kInf;
  double largest = sink;
  std::map<int64_t, double> weights;
  for (int64_t key = 0; key < length; ++key) {
    const bool is_inside = IsInWindow(a, batch, length, query, key);
    if (!is_inside && !a.fills_outside_window) continue;
    double product = 0;
    for (int64_t i = 0; i < a.depth; ++i) {
      product +=
          At(a.q, batch, head, query, i) * At(a.k, batch, head * a.key_heads / a.heads, key, i);
    }
    auto score = static_cast<float>(product * a.scale);
    if (a.softcap != 0) score = a.softcap * std::tanh(score / a.softcap);
    if (!is_inside || (a.keep.data != nullptr && !At(a.keep, batch, head, query, key))) {
      score = a.fill;
    }
    if (a.mask.data != nullptr) score += At(a.mask, batch, head, query, key);
    if (a.cyclic_mask.data != nullptr) {
      score += At(a.cyclic_mask, batch % a.cycle, head, query, key);
    }
    weights[key] = score;
    largest = std::max(largest, weights[key]);
  }
  double sum = a.sinks.data != nullptr ? std::exp(sink - largest) : 0;
  for (auto& [key, weight] : weights) sum += weight = std::exp(weight - largest);
  const bool is_zero =
      (a.zeroes_nan && std::isnan(sum)) || (a.zeroes_masked_rows && largest == -kInf);
  for (auto& [key, weight] : weights) weight = is_zero ? 0 : weight / sum;
  return weights;
}

using Edit = std::function<void(std::vector<float>& keys, std::vector<float>& values)>;

// Fills in the operands of `a`, with heads side by side as a projection leaves them.
void CheckAttention(AttentionArgs a, bool transposed, ThreadPool* pool,
                    const Edit& edit = nullptr) {
  SCOPED_TRACE(testing::Message() << a.queries << " x " << a.keys << ", transposed " << transposed);
  const auto array = [&](auto* data, int64_t heads, int64_t rows, int64_t columns, bool flip) {
    using Array = HeadArray<std::remove_pointer_t<decltype(data)>>;
    return flip ? Array{data, heads * rows * columns, rows * columns, 1, rows}
                : Array{data, heads * rows * columns, columns, heads * columns, 1};
  };
  const std::vector<float> q = Samples(a.batch * a.heads * a.queries * a.depth, 0, 2);
  std::vector<float> k = Samples((a.batch * a.key_heads * a.keys * a.depth) + 1);
  std::vector<float> v = Samples((a.batch * a.key_heads * a.keys * a.value_depth) + 2);
  if (edit) edit(k, v);
  std::vector<float> y(a.batch * a.heads * a.queries * a.value_depth);
  a.q = array(q.data(), a.heads, a.queries, a.depth, false);
  a.k = array(std::as_const(k).data(), a.key_heads, a.keys, a.depth, transposed);
  a.v = array(std::as_const(v).data(), a.key_heads, a.keys, a.value_depth, transposed);
  a.y = array(y.data(), a.heads, a.queries, a.value_depth, false);
  a.scale = 0.3F;

  std::vector<double> expected(y.size());
  for (int64_t row = 0; row < a.batch * a.queries * a.heads; ++row) {
    const int64_t head = row % a.heads;
    const int64_t batch = row / a.heads / a.queries;
    for (const auto& [key, weight] : Weights(a, batch, head, row / a.heads % a.queries)) {
      for (int64_t i = 0; i < a.value_depth; ++i) {
        expected[(row * a.value_depth) + i] +=
            weight * At(a.v, batch, head * a.key_heads / a.heads, key, i);
      }
    }
  }
  std::vector<float> scratch(AttentionScratchSize(a, pool != nullptr ? pool->size() : 1));
  ForEachTarget([&] {
    std::ranges::fill(y, 7);
    Attention(a, scratch.data(), pool);
    EXPECT_TRUE(AllClose(y, expected, a.multiplies_bf16 ? 8e-3 : 2e-6));
    const std::vector<float> shared_out = y;
    Attention(a, scratch.data(), nullptr);
    EXPECT_EQ(std::memcmp(y.data(), shared_out.data(), y.size() * sizeof(float)), 0);
  });
}

TEST(Attention, MatchesDoublesOnAwkwardSizes) {
  ThreadPool pool(3);
  const AttentionArgs cases[] = {
      {1, 1, 1, 1, 1, 1, 1},     {2, 3, 3, 1, 37, 19, 9},    {1, 4, 2, 1, 21, 8, 16},
      {2, 6, 2, 7, 13, 5, 18},   {1, 2, 1, 101, 35, 8, 3},   {1, 2, 2, 27, 401, 4, 4},
      {1, 2, 2, 5, 0, 4, 4},     {1, 2, 2, 5, 3, 0, 4},      {1, 6, 2, 1, 1601, 64, 70},
      {1, 7, 1, 1, 400, 33, 64}, {1, 3, 1, 45, 200, 64, 64}, {1, 1, 1, 20, 0, 4, 4}};
  for (const AttentionArgs& sizes : cases) {
    for (const bool transposed : {false, true}) CheckAttention(sizes, transposed, &pool);
  }
}

// Values that lie 1 KiB apart are copied, and the last size is large enough to fetch ahead.
TEST(Attention, RowsPastTheLastVectorInEitherPrecision) {
  const AttentionArgs cases[] = {{1, 2, 2, 49, 49, 32, 32}, {1, 4, 2, 17, 13, 15, 15},
                                 {1, 1, 1, 66, 101, 1, 7},  {1, 16, 16, 16, 9, 3, 16},
                                 {1, 3, 1, 11, 1, 33, 35},  {9, 4, 4, 18, 40, 24, 24}};
  for (AttentionArgs a : cases) {
    for (int options = 0; options < 4; ++options) {
      a.multiplies_bf16 = options & 1;
      CheckAttention(a, options & 2, nullptr);
    }
  }
}

TEST(Attention, AMaskThatRepeatsAlongTheBatch) {
  constexpr int64_t kLength = 17;
  constexpr int64_t kArea = kLength * kLength;
  const std::vector<float> bias = Samples(2 * kArea);
  const std::vector<float> windows = Samples(3 * kArea);
  for (int options = 0; options < 8; ++options) {
    AttentionArgs a{6, 2, 2, kLength, kLength, 4, 4};
    a.cyclic_mask = {windows.data(), kArea, 0, (options & 1) * kLength, (options & 2) / 2};
    a.cycle = 3;
    if (options & 4) a.mask = {bias.data(), 0, kArea, kLength};
    CheckAttention(a, false, nullptr);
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
    for (int options = 0; options < 24; ++options) {
      AttentionArgs a{2, 2, 2, kLength, kLength, 6, 5};
      const int64_t column_stride = options & 1;
      if (options & 2) a.mask = {mask.data(), kArea, 0, kLength, column_stride};
      if (options & 4) a.keep = {keep.get(), kArea, 0, kLength, column_stride};
      a.fill = fill;
      a.zeroes_nan = options & 8;
      a.zeroes_masked_rows = options & 16;
      CheckAttention(a, false, nullptr);
      a.window_after = 0;
      a.fills_outside_window = true;
      CheckAttention(a, false, nullptr);
    }
  }
}

TEST(Attention, WindowsLengthsCapsAndSinks) {
  ThreadPool pool(3);
  const int64_t lengths[] = {450, 3, 0};
  const int64_t starts[] = {200, -4, 0};
  const float sinks[] = {0.5F, -kInf, 9, -3};
  for (const int64_t queries : {1, 5, 40}) {
    for (int options = 0; options < 32; ++options) {
      SCOPED_TRACE(options);
      AttentionArgs a{3, 4, 2, queries, 460, 3, 2};
      a.lengths = {lengths, 1};
      a.window_after = (options & 1) != 0 ? 0 : 7;
      if (options & 2) a.window_before = queries == 5 ? 0 : 110;
      if (options & 4) a.starts = {starts, 1};
      if (options & 8) a.sinks = {sinks, 0, 1};
      if (options & 16) a.softcap = 1.5F;
      CheckAttention(a, false, &pool);
    }
  }
}

TEST(Attention, AHiddenKeyHasNoEffect) {
  const int64_t length = 30;
  for (const int64_t queries : {4, 30}) {
    AttentionArgs a{1, 1, 1, queries, 33, 4, 4};
    a.lengths = {&length};
    a.window_before = 5;
    a.window_after = 0;
    CheckAttention(a, false, nullptr, [](std::vector<float>& k, std::vector<float>& v) {
      for (const int64_t key : {3, 21, 29, 31}) k[key * 4] = std::nanf("");
      for (const int64_t key : {11, 28, 30}) v[(key * 4) + 1] = kInf;
    });
  }
}

TEST(Attention, TheMeanOfHugeValuesIsFinite) {
  for (const int64_t queries : {1, 20}) {
    CheckAttention({1, 1, 1, queries, 50, 2, 3}, false, nullptr,
                   [](auto& /*k*/, std::vector<float>& v) { std::ranges::fill(v, 3e38F); });
  }
}

}  // namespace
}  // namespace openatc
