// Lets a tool decide where tensors and workspaces lie.
#pragma once

#include <cstddef>
#include <memory>

#include "base/status.h"

namespace openatc {

// While it lives, it serves this thread's calls of AllocateBytes.
class ScopedAllocator {
 public:
  ScopedAllocator();
  virtual ~ScopedAllocator();
  ScopedAllocator(const ScopedAllocator&) = delete;
  ScopedAllocator& operator=(const ScopedAllocator&) = delete;

  static ScopedAllocator* Current();  // null if there is none

  // Aligned to kTensorAlignment. The memory may outlive the allocator.
  virtual Result<std::shared_ptr<void>> Allocate(size_t bytes) = 0;

 private:
  ScopedAllocator* outer_;
};

// For host memory that a plugin is about to get, so that what it leaves unwritten shows no earlier
// caller's data. What a ScopedAllocator has filled stays, since that is how a tool finds such gaps.
void ClearForPlugin(void* memory, size_t bytes);

}  // namespace openatc
