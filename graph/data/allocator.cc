#include "graph/data/allocator.h"

#include <cstring>
#include <utility>

namespace openatc {
namespace {

thread_local ScopedAllocator* current = nullptr;

}  // namespace

ScopedAllocator::ScopedAllocator() : outer_(std::exchange(current, this)) {}

ScopedAllocator::~ScopedAllocator() { current = outer_; }

ScopedAllocator* ScopedAllocator::Current() { return current; }

void ClearForPlugin(void* memory, size_t bytes) {
  if (current == nullptr && bytes > 0) std::memset(memory, 0, bytes);
}

}  // namespace openatc
