#include "graph/ir/ir.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/data/scalar.h"
#include "graph/ir/verify.h"
#include "graph/text/text.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

TEST(TextForm, PrintsWhatItParsed) {
  const std::string text =
      R"(graph @main(%x: f32[n,2*m+1,?], %"a b": seq<i64[*]>, %o: optional<seq<map<string,f32[]>>>) {
  %w = const f16[2,2] {1, -0.5, inf, nan}
  %s = const string[2] {"", "a\"\x0a"}
  %y, %z = ge::Custom(%x, none, %w, %s) {a=1, b=1.0, c="x", d=[1, -2], e=[0.5], f=ListFloat[], g=u64[] {18446744073709551615}, h=["p", "q"], i=[c64[1] {1 -2}], j=[]} : f32[min(512,n)], bool[] at "stem/0"
    graph @body(%i: i64[]) {
      return %i as out
    }
  return %y, %y as again, %z
}
)";
  const auto graph = OrThrow(ParseGraph(text));
  EXPECT_OK(Verify(*graph));
  EXPECT_EQ(PrintGraph(*graph), text);
}

TEST(TextForm, MakesNamesUnique) {
  Graph graph;
  Value* x = graph.AddInput("x", Type::OfTensor(DType::kF32, {}));
  Node* node = graph.AddNode(OpSet::kBuiltin, "Split", {x}, 3);
  node->output(0)->name = node->output(2)->name = "x";
  node->output(1)->name = "x_1";
  const std::string text = PrintGraph(graph);
  EXPECT_NE(text.find("%x_1, %x_1_1, %x_2 = Split(%x)"), std::string::npos) << text;
  EXPECT_EQ(PrintGraph(*OrThrow(ParseGraph(text))), text);
}

TEST(TextForm, ErrorsGiveTheLine) {
  const Status status =
      ParseGraph("graph @g() {\n  // note\n  %y = Neg(%x)\n  return %y\n}").status();
  EXPECT_EQ(status.place(), "line 3");
  EXPECT_EQ(status.cause(), "%x is not defined");
  EXPECT_EQ(ParseGraph("graph @g() { %c = const i8[3] {1, 2}").status().cause(),
            "i8[3] holds 3 values");
}

class Chain : public testing::Test {
 protected:
  std::unique_ptr<Graph> graph_ = OrThrow(ParseGraph(
      "graph @g(%x: f32[]) { %a = A(%x, %x) : f32[] %b = B(%a, %x) : f32[] return %b, %a }"));
  Node& a_ = graph_->nodes().front();
  Node& b_ = graph_->nodes().back();
};

TEST_F(Chain, ReplacingKeepsUsesAndOutputsRight) {
  Value* x = graph_->inputs()[0];
  EXPECT_FALSE(a_.output()->HasOneUse());
  graph_->ReplaceAllUses(a_.output(), x);
  graph_->Erase(&a_);
  EXPECT_EQ(x->uses().size(), 2);
  EXPECT_EQ(graph_->outputs()[1], x);
  EXPECT_EQ(graph_->output_name(1), "a");
  EXPECT_OK(Verify(*graph_));
}

TEST_F(Chain, SortingMendsTheOrderThatTheVerifierRefuses) {
  Node* late = graph_->AddNode(OpSet::kBuiltin, "Late", {}, 1);
  late->output()->type = Type::OfTensor(DType::kF32, {});
  a_.SetInput(1, late->output());
  EXPECT_EQ(Verify(*graph_).cause(), "input 1 is not defined before it in this graph");
  ASSERT_OK(graph_->SortNodes());
  EXPECT_EQ(&graph_->nodes().front(), late);
  EXPECT_OK(Verify(*graph_));
}

TEST_F(Chain, ACycleIsRefused) {
  a_.SetInput(0, b_.output());
  EXPECT_EQ(graph_->SortNodes().cause(), "it depends on its own output");
}

TEST_F(Chain, TheVerifierRefusesUntypedAndForeignValues) {
  Graph other;
  other.AddNode(OpSet::kBuiltin, "Reader", {a_.output()}, 0);
  EXPECT_EQ(Verify(*graph_).cause(), "a value is read from outside its graph");
  a_.output()->type = Type();
  EXPECT_EQ(Verify(*graph_).cause(), "value \"a\" has no element type");
}

TEST(Tensor, RefusesImpossibleSizes) {
  EXPECT_EQ(Tensor::Allocate(DType::kF32, {1LL << 40, 1LL << 40}).status().code(),
            Code::kOutOfMemory);
  EXPECT_EQ(Tensor::Allocate(DType::kF32, {-1, 0}).status().code(), Code::kParamInvalid);
  EXPECT_NE(OrThrow(Tensor::Allocate(DType::kF32, {1LL << 62, 1LL << 62, 0})).raw(), nullptr);
}

TEST(Tensor, ACloneOwnsItsStrings) {
  std::string text = "a string too long to be stored inline";
  const std::string_view view = text;
  const Tensor clone = OrThrow(Tensor::View(DType::kString, {1}, &view).Clone());
  text[0] = 'X';
  EXPECT_EQ(clone.data<std::string_view>()[0], "a string too long to be stored inline");
}

double Rounded(DType dtype, double value, bool saturate = true) {
  uint64_t storage = 0;
  WriteDouble(dtype, &storage, 0, value, saturate);
  return ReadDouble(dtype, &storage, 0);
}

TEST(Scalar, NarrowFloatsRoundToEvenAndOverflowAsTheirFormatsSay) {
  EXPECT_EQ(Rounded(DType::kF16, 2049), 2048);
  EXPECT_EQ(Rounded(DType::kF16, 2051), 2052);
  EXPECT_EQ(Rounded(DType::kF16, 65519), 65504);
  EXPECT_EQ(Rounded(DType::kF16, 65520), INFINITY);
  EXPECT_EQ(Rounded(DType::kF16, 0x1.8p-24), 0x1p-23);
  EXPECT_EQ(Rounded(DType::kBF16, 257), 256);
  EXPECT_EQ(Rounded(DType::kF8E4M3FN, 1e300), 448);
  EXPECT_TRUE(std::isnan(Rounded(DType::kF8E4M3FN, 1000, false)));
  EXPECT_EQ(Rounded(DType::kF8E4M3FNUZ, -1000), -240);
  EXPECT_FALSE(std::signbit(Rounded(DType::kF8E4M3FNUZ, -0.0)));
  EXPECT_EQ(Rounded(DType::kF8E5M2, -1e6, false), -INFINITY);
  EXPECT_EQ(Rounded(DType::kF8E5M2FNUZ, 1e6), 57344);
  EXPECT_EQ(Rounded(DType::kF4E2M1, 2.5), 2);
  EXPECT_EQ(Rounded(DType::kF4E2M1, -100, false), -6);
  EXPECT_EQ(Rounded(DType::kI4, 9), -7);
  EXPECT_EQ(Rounded(DType::kU2, 7), 3);
}

TEST(TextForm, RefusesANegativeSize) {
  EXPECT_EQ(ParseGraph("graph @g(%x: f32[2,-3]) {\n return %x\n}").status().cause(),
            "a size cannot be -3");
}

}  // namespace
}  // namespace openatc
