// The memory that ACL calls read and write.
#pragma once

#include <cstddef>
#include <memory>

namespace openatc::acl {

inline constexpr size_t kAlignment = 64;

// Memory as aclrtMalloc gives it.
void* Allocate(size_t size, size_t alignment = kAlignment);
// These two check their arguments as aclrtMalloc and aclrtFree do.
void AllocateInto(void** address, size_t size, size_t alignment = kAlignment);
void Free(void* address);

// Checks that the range is not null, is mapped and, if it starts in a block from aclrtMalloc, that
// it ends there too. The result keeps such a block from being freed under a stream's work.
std::shared_ptr<void> Pin(const void* address, size_t size, const char* name);

}  // namespace openatc::acl
