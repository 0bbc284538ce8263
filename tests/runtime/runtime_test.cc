// The runtime's own promises, seen through operators that record how they are driven.
#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <thread>

#include "graph/text/text.h"
#include "register/definition/reg_op.h"
#include "runtime/arena_layout.h"
#include "runtime/loaded_model.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

std::atomic<int> prepares = 0;
std::atomic<int> runs = 0;
std::atomic<int> runs_in_place = 0;

// y = a + 2 * reverse(b). It may overwrite `a`, but would be wrong if it overwrote `b`.
class MixKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ++prepares;
    size_ = Product(c.dims(0));
    return OkStatus();
  }
  Status Run(RunContext& c) override {
    ++runs;
    runs_in_place += c.output<float>(0) == c.input<float>(0);
    for (int64_t i = 0; i < size_; ++i) {
      if (c.input<float>(0)[i] < 0) return Invalid("a negative input");
      c.output<float>(0)[i] = c.input<float>(0)[i] + 2 * c.input<float>(1)[size_ - 1 - i];
    }
    return OkStatus();
  }

 private:
  int64_t size_ = 0;
};

REG_OP(TestMix)
    .INPUT(a, "f32")
    .INPUT(b, "f32")
    .OUTPUT(y, "f32")
    .InPlace({0})
    .Infer(SameShape)
    .Kernel<MixKernel>();

Status InferOpenVector(InferContext& c) { return c.SetShape(0, Shape::OfRank(1)); }

Status KeepPositive(RunContext& c) {
  std::vector<float> kept = c.input(0).values<float>();
  std::erase_if(kept, [](float value) { return value <= 0; });
  return c.SetOutput(0,
                     Tensor::View(DType::kF32, {static_cast<int64_t>(kept.size())}, kept.data()));
}

REG_OP(TestKeepPositive)
    .INPUT(x, "f32")
    .OUTPUT(y, "f32")
    .SizesOutputs()
    .Infer(InferOpenVector)
    .Kernel(KeepPositive);

Status DoNothing(RunContext& /*c*/) { return OkStatus(); }

REG_OP(TestForgetOutput).INPUT(x, "f32").OUTPUT(y, "f32").SizesOutputs().Kernel(DoNothing);

std::unique_ptr<LoadedModel> Load(std::string_view text, std::vector<DimBound> bounds = {}) {
  std::unique_ptr<Graph> graph = OrThrow(ParseGraph(text));
  OrThrow(InferGraph(*graph));
  prepares = runs = runs_in_place = 0;
  return OrThrow(
      LoadedModel::Create({.graph = std::move(graph), .dim_bounds = std::move(bounds)}, 2));
}

using Floats = std::vector<float>;

Datum Vector(const Floats& values) {
  return Tensor::Of<float>({static_cast<int64_t>(values.size())}, values);
}

Floats RunOn(const LoadedModel& model, const Floats& x) {
  return OrThrow(model.Run({Vector(x)}))[0].tensor().values<float>();
}

constexpr std::string_view kOneMix = "graph @g(%x: f32[n]) { %y = TestMix(%x, %x) return %y }";

TEST(Runtime, PreparesOncePerShapeAndKeepsABoundedNumberOfPlans) {
  const auto model = Load(kOneMix);
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(RunOn(*model, {1, 2}), Floats({5, 4}));
    EXPECT_EQ(RunOn(*model, {1}), Floats({3}));
  }
  EXPECT_EQ(prepares, 2);
  for (int size = 3; size < 103; ++size) RunOn(*model, Floats(size));
  EXPECT_EQ(RunOn(*model, {1}), Floats({3}));
  EXPECT_EQ(prepares, 103);
}

TEST(Runtime, OverwritesOnlyAnInputThatNothingElseReads) {
  const auto model = Load(R"(graph @g(%x: f32[2]) {
    %flat = const i64[1] {-1}
    %a = TestMix(%x, %x)   // the caller's memory
    %v = Reshape(%a, %flat)
    %b = TestMix(%a, %x)   // %a lives on through its view
    %c = TestMix(%v, %a)   // the same memory at both ports
    %d = TestMix(%b, %c)   // in place
    %y = TestMix(%d, %x)   // leaves the graph
    return %y })");
  EXPECT_EQ(RunOn(*model, {1, 2}), Floats({41, 34}));
  EXPECT_EQ(runs_in_place, 1);
}

TEST(Runtime, FollowsDataDependentSizes) {
  const auto model =
      Load("graph @g(%x: f32[3]) { %p = TestKeepPositive(%x) %y = TestMix(%p, %p) return %y }");
  EXPECT_EQ(RunOn(*model, {1, -1, 2}), Floats({5, 4}));
  EXPECT_EQ(RunOn(*model, {-1, 2, 1}), Floats({4, 5}));
  EXPECT_EQ(prepares, 1);
  EXPECT_EQ(RunOn(*model, {-1, -1, -1}), Floats());
  EXPECT_EQ(RunOn(*model, {1, 1, 1}), Floats({3, 3, 3}));
}

TEST(Runtime, ComputesWhatFollowsFromShapesOncePerPlan) {
  const auto model = Load(R"(graph @g(%x: f32[n]) {
    %s = Shape(%x)
    %f = Cast(%s) {to=1}
    %y = TestMix(%f, %f)
    return %y })");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(RunOn(*model, {0, 0}), Floats({6}));
  EXPECT_EQ(runs, 1);
}

TEST(Runtime, ResultsShareMemoryWithNothing) {
  const auto model = Load(R"(graph @g(%x: f32[1]) {
    %k = const f32[1] {7}
    %y = TestMix(%x, %x)
    return %x, %k, %y, %y })");
  const Datum x = Vector({1});
  std::vector<Datum> first = OrThrow(model->Run({x}));
  for (int i = 0; i < 3; ++i) first[i].tensor().data<float>()[0] = -1;
  EXPECT_EQ(x.tensor().DoubleAt(0), 1);
  EXPECT_EQ(OrThrow(model->Run({Vector({2})}))[1].tensor().DoubleAt(0), 7);
  EXPECT_EQ(first[2].tensor().DoubleAt(0), -1);
  EXPECT_EQ(first[3].tensor().DoubleAt(0), 3);
}

TEST(Runtime, AFailedRunNamesTheNodeAndLeavesTheModelUsable) {
  const auto model = Load(R"(graph @g(%x: f32[1]) { %y = TestMix(%x, %x) at "mixer" return %y })");
  EXPECT_EQ(model->Run({Vector({-1})}).status().place(), "node \"mixer\" (TestMix)");
  EXPECT_EQ(RunOn(*model, {1}), Floats({3}));
  const auto forgetful = Load("graph @g(%x: f32[1]) { %y = TestForgetOutput(%x) return %y }");
  EXPECT_EQ(forgetful->Run({Vector({1})}).status().cause(),
            "output 0 should be f32[*], and the kernel made nothing");
}

TEST(Runtime, ChecksInputsAgainstWhatWasCompiled) {
  const auto model =
      Load("graph @g(%a: f32[n], %b: f32[n]) { %y = TestMix(%a, %b) return %y }", {{"n", 1, 2}});
  const auto cause = [&](ArrayRef<Datum> inputs) {
    return std::string(model->Run(inputs).status().cause());
  };
  const Datum one = Vector({1});
  EXPECT_EQ(cause({one, Vector({1, 2})}), "dim n is 2 here, but 1 in input \"a\"");
  EXPECT_EQ(cause({Vector({}), one}),
            "dim n is 0, outside the range 1~2 that the model was compiled for");
  EXPECT_EQ(cause({one, Tensor::OfInts({1})}), "expected f32[n], got i64[1]");
  EXPECT_EQ(cause({one, Tensor::Scalar(DType::kF32, 1)}), "expected f32[n], got f32[]");
  EXPECT_EQ(cause({one, Datum()}), "no value was given");
  EXPECT_EQ(cause({one}), "the model takes 2 inputs, and got 1");
}

TEST(Runtime, ServesSeveralThreadsAtMixedShapes) {
  const auto model =
      Load("graph @g(%x: f32[n]) { %a = TestMix(%x, %x) %y = TestMix(%a, %x) return %y }");
  std::vector<std::jthread> callers;
  for (const float id : {1.0F, 2.0F, 3.0F, 4.0F}) {
    callers.emplace_back([&model, id] {
      for (int i = 0; i < 200; ++i)
        ASSERT_EQ(RunOn(*model, Floats(i % 23, id)), Floats(i % 23, 5 * id));
    });
  }
}

TEST(ArenaLayout, LiveBlocksNeverOverlapAndFreedOnesMerge) {
  ArenaLayout layout;
  std::map<size_t, size_t> live;
  std::mt19937 random(3);
  for (int step = 0; step < 2000; ++step) {
    if (!live.empty() && random() % 2 == 0) {
      const auto block = std::next(live.begin(), static_cast<int>(random() % live.size()));
      layout.Release(block->first, block->second);
      live.erase(block);
      continue;
    }
    const size_t bytes = random() % 1000;
    ASSERT_TRUE(live.emplace(layout.Take(bytes), bytes).second);
    size_t end = 0;
    for (const auto& [offset, length] : live) {
      ASSERT_GE(offset, end);
      end = offset + length;
    }
    ASSERT_LE(end, layout.size());
  }
  for (const auto& [offset, length] : live) layout.Release(offset, length);
  EXPECT_EQ(layout.Take(layout.size()), 0);
}

}  // namespace
}  // namespace openatc
