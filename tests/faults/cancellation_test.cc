// Stopping an endless Loop through the C and C++ interfaces.
#include "base/cancellation.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <string>
#include <vector>

#include "openatc/model.h"
#include "tests/support/compiled_model.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

using ::testing::HasSubstr;

// Its body has no node.
constexpr std::string_view kIdleLoop = R"(graph @g(%n: i64[], %x: f32[2]) {
  %go = const bool[] {1}
  %y = Loop(%n, %go, %x) {num_carried=1} at "idle"
    graph @body(%i: i64[], %on: bool[], %a: f32[2]) {
      return %on, %a
    }
  return %y
})";

class Cancellation : public testing::Test {
 protected:
  static std::vector<Value> Inputs(int64_t trips) {
    return {Value::Copy(std::vector<int64_t>{trips}, {}),
            Value::Copy(std::vector<float>{1, 2}, {2})};
  }

  template <typename Run>
  static std::string ErrorOf(Run run) try {
    run();
    return "";
  } catch (const ModelError& error) {
    return error.what();
  }

  std::string bytes_ = OrThrow(CompiledModel(kIdleLoop));
  Model model_ = Model::LoadFromMemory(bytes_.data(), bytes_.size());
};

TEST_F(Cancellation, ATokenStopsItsOwnRunFromAnotherThread) {
  const CancelToken token;
  auto endless = std::async(std::launch::async,
                            [&] { return ErrorOf([&] { model_.Run(Inputs(INT64_MAX), token); }); });
  EXPECT_THAT(model_.Run(Inputs(1000), token)[0].ToVector<float>(), testing::ElementsAre(1, 2));
  token.Cancel();
  EXPECT_THAT(endless.get(), HasSubstr("[CANCELLED]"));
  const std::vector<Value> few = Inputs(3);
  EXPECT_THAT(ErrorOf([&] { model_.RunNamed({{"n", few[0]}, {"x", few[1]}}, token); }),
              HasSubstr("[CANCELLED]"));
  EXPECT_THAT(model_.Run(few, CancelToken())[0].ToVector<float>(), testing::ElementsAre(1, 2));
}

TEST_F(Cancellation, EachIterationAsksEveryScopeAndTheErrorSaysWhich) {
  int asked = 0;
  const auto is_cancelled = [&] { return ++asked > 100; };
  const CancelScope scope(is_cancelled);
  EXPECT_THAT(ErrorOf([&] { model_.Run(Inputs(INT64_MAX), CancelToken()); }),
              HasSubstr("node \"idle\" (Loop): iteration 99"));
}

TEST_F(Cancellation, OptionsFromANewerHeaderAreRefusedOnlyIfSet) {
  struct {
    openatc_run_options known;
    int64_t later;
  } options = {{sizeof(options), nullptr}, 0};
  const auto run = [&] {
    openatc_value* output = nullptr;
    ModelError::ThrowIf(
        openatc_model_run_with(model_.handle(), nullptr, nullptr, 0, &options.known, &output));
  };
  EXPECT_THAT(ErrorOf(run), HasSubstr("input \"n\""));
  options.later = 1;
  EXPECT_THAT(ErrorOf(run), HasSubstr("this release does not have"));

  const openatc_load_options load = {.struct_size = sizeof(load), .reserved = 1};
  openatc_model* model = nullptr;
  EXPECT_THAT(ErrorOf([&] { ModelError::ThrowIf(openatc_model_load("net.om", &load, &model)); }),
              HasSubstr("this release does not have"));
}

}  // namespace
}  // namespace openatc
