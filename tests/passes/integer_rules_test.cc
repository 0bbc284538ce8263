// Only the compiler makes the integer operators, but a damaged file can hold any node.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "graph/text/text.h"
#include "register/definition/infer.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

// The error for one node, or "OK".
std::string Check(const std::string& node) {
  const std::string text = R"(graph @g(%x: u8[1,5,2], %small: u8[1,4,2]) {
    %w = const i8[256] {0}
    %zero = const u8[] {0}
    %ints = const i32[2] {0}
    %floats = const f32[2] {0}
    %one = const f32[1] {0}
    %y = )" + node + "\nreturn %y\n}";
  const Status status = InferGraph(*OrThrow(ParseGraph(text)));
  return status.ok() ? "OK" : status.ToString();
}

std::string CheckConv(const std::string& more_inputs, const std::string& attrs) {
  return Check("PackedIntConv(%x, %w, %zero, %ints" + more_inputs +
               ") {weight_shape=[2,1,1], group=2, " + attrs + "}");
}

using testing::HasSubstr;

TEST(IntegerRules, AConvolutionChecksAllThatItsKernelReads) {
  const std::string scaled = ", none, %floats, %floats";
  EXPECT_EQ(CheckConv(scaled + ", %x", R"(result="levels", low=0, high=255)"), "OK");
  EXPECT_THAT(CheckConv("", R"(result="floats")"), HasSubstr("do not suit"));
  EXPECT_THAT(CheckConv(scaled + ", %x", R"(result="activated")"), HasSubstr("do not suit"));
  EXPECT_THAT(CheckConv("", R"(result="more")"), HasSubstr("no result"));
  EXPECT_THAT(CheckConv(scaled, R"(result="levels", low=0, high=256)"), HasSubstr("no range"));
  EXPECT_THAT(CheckConv(scaled, R"(result="floats", low=1, high=0)"), HasSubstr("no range"));
  EXPECT_THAT(CheckConv(", none, %one, %floats", R"(result="floats")"), HasSubstr("does not fit"));
  EXPECT_THAT(CheckConv(scaled + ", %small", R"(result="floats")"), HasSubstr("residual"));
  EXPECT_THAT(Check("PackedIntConv(%x, %w, %zero, %ints) {weight_shape=[2,1,3], group=2}"),
              HasSubstr("are not weights"));
  EXPECT_THAT(Check("PackedIntConv(%x, %w, %small, %ints) {weight_shape=[2,1,1], group=2}"),
              HasSubstr("zero point"));
}

TEST(IntegerRules, LevelsAndTablesAreBytes) {
  EXPECT_THAT(Check("QuantizedAdd(%x, %x) {a_zero_point=256}"), HasSubstr("outside [0, 255]"));
  EXPECT_THAT(Check("QuantizedAveragePool(%x) {y_low=9, y_high=8}"), HasSubstr("outside [9, 255]"));
  EXPECT_THAT(Check("MapBytes(%x) {table=u8[255] {0}}"), HasSubstr("256 bytes"));
}

}  // namespace
}  // namespace openatc
