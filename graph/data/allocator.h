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

}  // namespace openatc
