// A model that is only shown has not been through the loader's checks of its nodes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "atc/summary.h"
#include "graph/text/text.h"
#include "om/model_file.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

TEST(ShownModel, MayHaveAViewOfNothing) {
  const Program program{
      .graph = OrThrow(ParseGraph("graph @g() {\n %y = Reshape() : f32[2]\n return %y\n}"))};
  EXPECT_THAT(Summarize(program, {}), testing::HasSubstr("about 8 bytes of tensors"));
}

}  // namespace
}  // namespace openatc
