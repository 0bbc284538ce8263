#include "graph/data/allocator.h"

#include <utility>

namespace openatc {
namespace {

thread_local ScopedAllocator* current = nullptr;

}  // namespace

ScopedAllocator::ScopedAllocator() : outer_(std::exchange(current, this)) {}

ScopedAllocator::~ScopedAllocator() { current = outer_; }

ScopedAllocator* ScopedAllocator::Current() { return current; }

}  // namespace openatc
