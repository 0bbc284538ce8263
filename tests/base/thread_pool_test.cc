#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfloat>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "base/cpu.h"

namespace openatc {
namespace {

// Each task runs once, and no two run at once under one worker's number.
bool RunsEachTaskOnce(ThreadPool& pool, int64_t tasks) {
  std::vector<int> runs(tasks);
  std::vector<std::atomic<int>> inside(pool.size());
  std::atomic<bool> overlapped = false;
  pool.Run(tasks, [&](int64_t task, int worker) {
    if (inside.at(worker)++ != 0) overlapped = true;
    ++runs[task];
    --inside[worker];
  });
  return !overlapped && runs == std::vector<int>(tasks, 1);
}

// Returns only if all the pool's threads take part.
void OnEveryThread(ThreadPool& pool, FunctionRef<void()> body) {
  std::atomic<int> arrived = 0;
  pool.Run(pool.size(), [&](int64_t, int) {
    ++arrived;
    while (arrived < pool.size()) std::this_thread::yield();
    body();
  });
}

float HalfOfSmallest() {
  const volatile float smallest = FLT_MIN;
  return smallest / 2;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 2000; ++round) ASSERT_TRUE(RunsEachTaskOnce(pool, round % 67));
  }
}

TEST(ThreadPool, RangesCoverTheCount) {
  ThreadPool pool(3);
  for (const int64_t count : {int64_t{0}, int64_t{1}, int64_t{5}, int64_t{1001}, INT64_MAX}) {
    for (const int64_t cost : {int64_t{0}, int64_t{100}, INT64_MAX}) {
      std::atomic<int64_t> covered = 0;
      pool.ParallelFor(count, cost, [&](int64_t begin, int64_t end) {
        EXPECT_TRUE(0 <= begin && begin < end && end <= count);
        covered += end - begin;
      });
      EXPECT_EQ(covered, count);
    }
  }
}

TEST(ThreadPool, TakesNestedAndConcurrentCalls) {
  ThreadPool pool(4);
  const auto call = [&] {
    for (int round = 0; round < 200; ++round) {
      pool.Run(3, [&](int64_t, int) { EXPECT_TRUE(RunsEachTaskOnce(pool, 9)); });
    }
  };
  const std::jthread other(call);
  call();
}

TEST(ThreadPool, WakesWorkersAndCallerFromSleep) {
  ThreadPool pool(3);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> finished = 0;
  for (int round = 1; round <= 3; ++round) {
    usleep(5000);
    OnEveryThread(pool, [&] {
      if (std::this_thread::get_id() != caller) usleep(5000);
      ++finished;
    });
    EXPECT_EQ(finished, 3 * round);
  }
}

TEST(ThreadPool, WorkersFollowTheCallersDenormalMode) {
  ThreadPool pool(2);
  for (const bool flush : {true, false}) {
    const FlushDenormals mode(flush);
    OnEveryThread(pool, [&] { EXPECT_EQ(HalfOfSmallest() == 0, flush); });
  }
}

TEST(ThreadPool, WorksAfterFork) {
  auto pool = std::make_unique<ThreadPool>(2);
  auto unused = std::make_unique<ThreadPool>(2);
  OnEveryThread(*pool, [] {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    OnEveryThread(*pool, [] {});
    pool.reset();
    unused.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, FitsTheAffinityMask) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
  const std::jthread pinned([&] {
    cpu_set_t mask{};
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      CPU_SET(cpu, &mask);
      ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
      EXPECT_EQ(UsableCores(std::nullopt), CPU_COUNT(&mask));
      EXPECT_EQ(ThreadPool(0).size(), UsableCores(CgroupCpuQuota()));
    }
  });
}

TEST(ThreadPool, FitsAQuota) {
  const int cores = UsableCores(std::nullopt);
  EXPECT_EQ(UsableCores(0.1), 1);
  EXPECT_EQ(UsableCores(1.4), 1);
  EXPECT_EQ(UsableCores(1.5), std::min(cores, 2));
  EXPECT_EQ(UsableCores(1e12), cores);
}

TEST(CgroupCpuQuota, TakesTheTightestAncestorInEitherVersion) {
  std::string root = testing::TempDir() + "cgroupXXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  std::vector<std::string> made = {root};
  for (const char* folder : {"/a", "/a/b", "/cpu"})
    mkdir(made.emplace_back(root + folder).c_str(), 0700);
  const auto write = [&](const char* name, const char* text) {
    FILE* file = std::fopen(made.emplace_back(root + name).c_str(), "w");
    std::fputs(text, file);
    std::fclose(file);
  };
  const auto quota = [&](const char* membership) {
    write("/self", membership);
    return CgroupCpuQuota(root + "/self", root).value_or(0);
  };
  write("/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(quota("0::/a/b\n"), 0);
  write("/a/cpu.max", "150000 100000\n");
  write("/cpu.max", "400000 100000\n");
  EXPECT_EQ(quota("0::/a/b\n"), 1.5);
  write("/cpu/cpu.cfs_period_us", "50000\n");
  write("/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota("3:cpu,cpuacct:/\n"), 0);
  write("/cpu/cpu.cfs_quota_us", "150000\n");
  EXPECT_EQ(quota("4:cpuset:/\n"), 0);
  EXPECT_EQ(quota("4:cpuset:/\n3:cpu,cpuacct:/docker/unseen\n"), 3);
  for (; !made.empty(); made.pop_back()) std::remove(made.back().c_str());
}

}  // namespace
}  // namespace openatc
