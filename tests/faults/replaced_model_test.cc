// A loaded model outlives a rename over its file, and an overwrite too.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <string>

#include "base/file.h"
#include "tests/support/compiled_model.h"
#include "tests/support/interfaces.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

// Gives x + first, x + first + 1, and so on.
std::string ModelAdding(int first) {
  std::string weights = std::to_string(first);
  for (int i = 1; i < Image().size(); ++i) weights += fmt::format(", {}", first + i);
  return OrThrow(CompiledModel("graph @g(%x: f32[1,8,16,16]) {\n %w = const f32[1,8,16,16] {" +
                               weights + "}\n %y = Add(%x, %w)\n return %y\n}"));
}

class ReplacedModel : public testing::TestWithParam<Interface> {
 protected:
  void SetUp() override { ASSERT_OK(WriteFile(path_, ModelAdding(1))); }
  void TearDown() override {
    unsetenv("OPENATC_COPY_MODELS");
    std::remove(path_.c_str());
  }

  void ExpectTheFirstModel() {
    Image y{};
    Image expected{};
    std::iota(expected.begin(), expected.end(), 1.0F);
    ASSERT_EQ(caller_->Run({}, y), Outcome::kOk);
    EXPECT_EQ(y, expected);
  }

  std::string path_ = fmt::format("{}replaced-{}.om", testing::TempDir(), getpid());
  std::unique_ptr<Caller> caller_ = GetParam().make();
};

TEST_P(ReplacedModel, ByARename) {
  ASSERT_EQ(caller_->Load(path_.c_str(), /*copy=*/false), Outcome::kOk);
  ASSERT_OK(WriteFile(path_, ModelAdding(7)));
  ExpectTheFirstModel();
}

TEST_P(ReplacedModel, InPlace) {
  ASSERT_EQ(caller_->Load(path_.c_str(), /*copy=*/false), Outcome::kOk);
  std::ofstream(path_, std::ios::binary) << ModelAdding(7);
  ExpectTheFirstModel();
}

TEST_P(ReplacedModel, InPlaceAfterACopy) {
  setenv("OPENATC_COPY_MODELS", "1", 1);
  ASSERT_EQ(caller_->Load(path_.c_str(), /*copy=*/true), Outcome::kOk);
  std::ofstream(path_, std::ios::binary) << ModelAdding(7);
  ExpectTheFirstModel();
}

INSTANTIATE_TEST_SUITE_P(Through, ReplacedModel, testing::ValuesIn(Interfaces()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace openatc
