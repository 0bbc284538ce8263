#include "base/memory_limit.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

TEST(MemoryLimit, FollowsTheTightestGroup) {
  const std::string root = testing::TempDir() + "memory_limit_" + std::to_string(getpid());
  ASSERT_OK(MakeDirectories(root + "/pod/job"));
  ASSERT_OK(MakeDirectories(root + "/memory/job"));
  ASSERT_OK(WriteFile(root + "/pod/memory.max", "50331648\n"));
  ASSERT_OK(WriteFile(root + "/pod/job/memory.max", "max\n"));
  ASSERT_OK(WriteFile(root + "/memory/memory.limit_in_bytes", "9223372036854771712\n"));
  ASSERT_OK(WriteFile(root + "/memory/job/memory.limit_in_bytes", "33554432\n"));
  const auto usable_in = [&](std::string_view membership) {
    EXPECT_TRUE(WriteFile(root + "/cgroup", membership).ok());
    return UsableMemory(root + "/cgroup", root);
  };
  EXPECT_EQ(usable_in("0::/pod/job\n"), 50331648);
  EXPECT_EQ(usable_in("5:cpu:/other\n4:memory:/job\n"), 33554432);
  EXPECT_EQ(usable_in("4:memory:/\n"), usable_in(""));
  EXPECT_LT(usable_in(""), uint64_t{1} << 50);
  std::filesystem::remove_all(root);
}

TEST(MemoryLimit, CountsReservationsTogetherUntilTheyEnd) {
  const uint64_t over_half = UsableMemory() / 8 * 5;
  {
    const Result<MemoryReservation> first = MemoryReservation::Make(over_half);
    ASSERT_OK(first.status());
    EXPECT_EQ(MemoryReservation::Make(over_half).status().code(), Code::kOutOfMemory);
    EXPECT_TRUE(CheckFitsMemory(over_half).ok());
  }
  EXPECT_TRUE(MemoryReservation::Make(over_half).ok());
  EXPECT_EQ(MemoryReservation::Make(UINT64_MAX).status().code(), Code::kOutOfMemory);
}

}  // namespace
}  // namespace openatc
