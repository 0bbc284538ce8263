#include "graph/shapes/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "graph/shapes/dim_hints.h"
#include "graph/shapes/shape.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

Dim Parsed(std::string_view text) {
  const Dim dim = OrThrow(Dim::Parse(text));
  EXPECT_EQ(text, "");
  return dim;
}

TEST(Dim, EqualExpressionsCompareEqual) {
  const Dim n = Dim::Named("n");
  const Dim m = Dim::Named("m");
  EXPECT_EQ(n + n, 2 * n);
  EXPECT_EQ((n + 1) * (m + 2), n * m + 2 * n + m + 2);
  EXPECT_EQ(n - n, 0);
  EXPECT_EQ(FloorDiv(768 * n * (m + 1), 12 * n * (m + 1)), 64);
  EXPECT_EQ(FloorDiv(FloorDiv(n, 2), 2), FloorDiv(n, 4));
  EXPECT_EQ(FloorDiv(4 * n + 3, 2), 2 * n + 1);
  EXPECT_EQ(Min(n, INT64_MAX), n);
  EXPECT_EQ(Max(n - INT64_MAX, -1), -1);
  EXPECT_EQ(BroadcastDims(n, Min(n, 512)), n);
  EXPECT_NE(n, m);
}

TEST(Dim, WhatCannotBeKnownIsUnknown) {
  EXPECT_NE(Dim::Unknown(), Dim::Unknown());
  EXPECT_FALSE(ProvablyDiffer(Dim::Unknown(), 3));
  EXPECT_FALSE(ProvablyDiffer(Dim::Named("n"), 3));
  EXPECT_TRUE(ProvablyDiffer(Dim::Named("n"), -1));
  EXPECT_TRUE((Dim(INT64_MAX) + 1).is_unknown());
  EXPECT_TRUE(FloorDiv(INT64_MIN, -1).is_unknown());
  EXPECT_TRUE(FloorDiv(1, 0).is_unknown());
  Dim growing = Dim::Named("n");
  for (int i = 0; i < 40; ++i) growing = growing * growing + Dim::Named("m");
  EXPECT_TRUE(growing.is_unknown());
}

TEST(Dim, AnyNameSurvivesTheTextForm) {
  for (const char* name : {"past + 1", "min", "a\"b\\c\n", "3d", "?"}) {
    EXPECT_EQ(Parsed((2 * Dim::Named(name) - 1).ToString()), 2 * Dim::Named(name) - 1);
  }
}

// Builds expressions symbolically and on numbers, then puts the numbers into the symbolic result.
TEST(Dim, SimplificationKeepsTheValue) {
  struct Pair {
    Dim dim;
    int64_t value;
  };
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    const int64_t x = 1 + random() % 20;
    const int64_t y = 1 + random() % 20;
    std::vector<Pair> pool = {{Dim::Named("X"), x}, {Dim::Named("Y"), y}, {2, 2}, {3, 3}, {-4, -4}};
    for (int step = 0; step < 6; ++step) {
      const Pair a = pool[random() % pool.size()];
      const Pair b = pool[random() % pool.size()];
      if (b.value == 0 || std::abs(a.value * b.value) > 1000000) continue;
      const double ratio = static_cast<double>(a.value) / static_cast<double>(b.value);
      const Pair results[] = {{a.dim + b.dim, a.value + b.value},
                              {a.dim - b.dim, a.value - b.value},
                              {a.dim * b.dim, a.value * b.value},
                              {FloorDiv(a.dim, b.dim), static_cast<int64_t>(std::floor(ratio))},
                              {CeilDiv(a.dim, b.dim), static_cast<int64_t>(std::ceil(ratio))},
                              {Min(a.dim, b.dim), std::min(a.value, b.value)},
                              {Max(a.dim, b.dim), std::max(a.value, b.value)}};
      const Pair result = pool.emplace_back(results[random() % std::size(results)]);
      std::string text;
      for (const char c : result.dim.ToString()) {
        text += c == 'X' ? std::to_string(x) : c == 'Y' ? std::to_string(y) : std::string(1, c);
      }
      ASSERT_EQ(Parsed(text), result.value) << result.dim.ToString() << " as " << text;
      ASSERT_EQ(Parsed(result.dim.ToString()), result.dim) << result.dim.ToString();
      ASSERT_TRUE(!ProvablyAtLeast(a.dim, b.dim) || a.value >= b.value);
      ASSERT_TRUE(!ProvablyDiffer(a.dim, b.dim) || a.value != b.value);
    }
  }
}

TEST(Dim, HintsReplaceNames) {
  const DimHints hints{{{"h", 224}}};
  EXPECT_EQ(hints.Apply(Parsed("2*div(h-1,4)+1")), 111);
  EXPECT_EQ(hints.Apply(Parsed("n*min(h,100)")), Parsed("100*n"));
}

TEST(Shape, Broadcasts) {
  const Dim n = Dim::Named("n");
  EXPECT_EQ(OrThrow(Broadcast({n, 1, 4}, {3, 1})).ToString(), "[n,3,4]");
  EXPECT_EQ(OrThrow(Broadcast({n, 0}, {5, 1})).ToString(), "[5,0]");
  EXPECT_EQ(OrThrow(Broadcast({n}, {Dim::Named("m")})).ToString(), "[broadcast(m,n)]");
  EXPECT_EQ(OrThrow(Broadcast({n}, {Dim::Unknown()})).ToString(), "[?]");
  EXPECT_EQ(Broadcast({2, 3}, {4}).status().cause(),
            "shapes [2,3] and [4] do not broadcast: 3 meets 4 on axis 1");
}

}  // namespace
}  // namespace openatc
