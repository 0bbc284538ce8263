// The memory that a session keeps from run to run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

// A buffer is used again once nothing refers to it, so a repeated run allocates none. One thread at
// a time borrows. What it gets may outlive the pool, and be dropped on any thread.
class BufferPool {
 public:
  using Source = std::function<Result<std::shared_ptr<void>>(size_t bytes)>;
  using Clear = std::function<Status(void* memory, size_t bytes)>;

  BufferPool();  // of the host's memory
  // Of a device's memory, which is cleared each time it is lent.
  BufferPool(Source source, Clear clear);
  ~BufferPool();
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;

  Result<Tensor> Allocate(DType dtype, DimsRef dims);
  Result<std::shared_ptr<void>> Borrow(size_t bytes);
  // For a pool that only serves one block, such as an arena. Growing loses the contents.
  Result<std::shared_ptr<void>> BorrowSole(size_t bytes);

  // Keeps twice the bytes of the largest run so far, since a caller often holds one run's outputs
  // during the next. The other buffers are freed as soon as nothing refers to them.
  void EndRun();

  // Whether nothing but `memory` itself, and perhaps this pool, refers to its block.
  bool IsOnlyHolder(const std::shared_ptr<const void>& memory) const;

  // Makes an attempt to allocate. If memory runs out, makes another without the idle buffers of any
  // pool in the process.
  template <typename Attempt>
  static auto EvenIfIdleMustGo(Attempt attempt) {
    auto result = attempt();
    if (result.status().code() == Code::kOutOfMemory && FreeAllIdle()) result = attempt();
    return result;
  }

 private:
  struct Buffer {
    bool is_idle() const { return memory.use_count() == 1; }

    std::shared_ptr<void> memory;
    size_t bytes;
    uint64_t last_run;
  };

  static bool FreeAllIdle();  // returns whether there were any
  std::shared_ptr<void> Reuse(size_t bytes);

  Source source_;
  Clear clear_;
  mutable std::mutex mutex_;  // keeps FreeAllIdle away from `buffers_`
  std::vector<Buffer> buffers_;
  uint64_t run_ = 0;
  size_t largest_run_bytes_ = 0;
};

}  // namespace openatc
