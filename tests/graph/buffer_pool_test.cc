#include "graph/data/buffer_pool.h"

#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

constexpr size_t kMib = size_t{1} << 20;

// Counts bytes, and hands out handles that nobody reads.
struct CountingDevice {
  BufferPool MakePool() {
    const auto allocate = [this](size_t bytes) -> Result<std::shared_ptr<void>> {
      if (used + bytes > capacity) return Error(Code::kOutOfMemory, "the device is full");
      used += bytes;
      ++allocations;
      return std::shared_ptr<void>(this, [this, bytes](void*) { used -= bytes; });
    };
    return {allocate, [](void*, size_t) { return OkStatus(); }};
  }

  size_t capacity = SIZE_MAX;
  size_t used = 0;
  int allocations = 0;
};

TEST(BufferPool, KeepsTheBuffersOfTwoRunsAndNoMore) {
  CountingDevice device;
  BufferPool pool = device.MakePool();
  std::vector<std::shared_ptr<void>> held;
  for (int run = 0; run < 20; ++run) {
    held.push_back(OrThrow(pool.Borrow(100 * kMib)));
    pool.EndRun();
  }
  held.clear();
  EXPECT_LT(device.used, 230 * kMib);

  std::shared_ptr<void> last;
  for (int run = 0; run < 20; ++run) {
    last = OrThrow(pool.Borrow(100 * kMib));
    pool.EndRun();
  }
  EXPECT_EQ(device.allocations, 20);
}

TEST(BufferPool, TheIdleBuffersOfAnotherPoolGoWhenMemoryRunsOut) {
  CountingDevice device{.capacity = 250 * kMib};
  BufferPool first = device.MakePool();
  BufferPool second = device.MakePool();
  const std::shared_ptr<void> held = OrThrow(first.Borrow(100 * kMib));
  ASSERT_OK(first.Borrow(100 * kMib).status());
  const std::shared_ptr<void> other = OrThrow(second.Borrow(100 * kMib));
  EXPECT_EQ(second.Borrow(100 * kMib).status().code(), Code::kOutOfMemory);
}

}  // namespace
}  // namespace openatc
