// The C interface on a thread with a 64 KB stack, and the spare stack behind it.
#include <gtest/gtest.h>
#include <pthread.h>

#include <functional>
#include <stdexcept>
#include <string>

#include "base/stack_room.h"
#include "openatc/model_c.h"
#include "tests/support/compiled_model.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

void OnSmallStack(std::function<void()> work) {
#ifdef IS_SANITIZED
  GTEST_SKIP() << "a sanitizer needs larger stacks";
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 64 << 10), 0);
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
}

// Each level takes 16 KB, and the last one fails.
Status Descend(int levels) {
  return WithStackRoom(kStackForKernels, [&] {
    volatile char block[16 << 10] = {1};
    const Status status = levels == 0 ? Invalid("the bottom") : Descend(levels - 1);
    return block[0] == 1 ? status : OkStatus();
  });
}

TEST(SmallStack, WorkGoesOnOverSeveralSpareStacks) {
  OnSmallStack([] { EXPECT_EQ(Descend(1200).cause(), "the bottom"); });
}

TEST(SmallStack, AnExceptionComesBackFromASpareStack) {
  OnSmallStack([] {
    const auto fail = []() -> Status { throw std::range_error("thrown"); };
    for (int i = 0; i < 2; ++i) {
      EXPECT_THROW((void)WithStackRoom(kStackForAnything, fail), std::range_error);
    }
  });
}

TEST(SmallStack, LoadsRunsAndFreesTheDeepestModel) {
  std::string body = "%t = Sigmoid(%x)\n%y = Mul(%t, %x)\nreturn %y\n";
  for (int depth = 0; depth < 99; ++depth) {
    body = fmt::format(R"(%y = If(%c, %c, %x)
      graph @then_branch(%c: bool[], %x: f32[1]) {{ {} }}
      graph @else_branch(%c: bool[], %x: f32[1]) {{ return %x }}
      return %y )",
                       body);
  }
  const std::string file =
      OrThrow(CompiledModel("graph @g(%c: bool[], %x: f32[1]) { " + body + "}"));
  OnSmallStack([&] {
    openatc_model* model = nullptr;
    ASSERT_EQ(openatc_model_load_memory(file.data(), file.size(), nullptr, &model), nullptr);
    const bool condition = true;
    const float x = 1;
    const int64_t one = 1;
    const openatc_tensor views[] = {{OPENATC_BOOL, 0, nullptr, &condition, sizeof(condition)},
                                    {OPENATC_F32, 1, &one, &x, sizeof(x)}};
    openatc_value* values[3] = {};
    for (int i = 0; i < 2; ++i)
      ASSERT_EQ(openatc_value_of_tensor(&views[i], 0, &values[i]), nullptr);
    ASSERT_EQ(openatc_model_run(model, nullptr, values, 2, &values[2]), nullptr);
    openatc_tensor y = {};
    ASSERT_EQ(openatc_value_tensor(values[2], &y), nullptr);
    EXPECT_NEAR(*static_cast<const float*>(y.data), 0.7310586, 1e-6);
    for (openatc_value* value : values) openatc_value_free(value);
    openatc_model_free(model);
  });
}

}  // namespace
}  // namespace openatc
