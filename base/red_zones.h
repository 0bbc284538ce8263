// Shows AddressSanitizer the bounds of data inside a larger block. Other builds get no code.
#pragma once

#include <cstddef>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>
#define OPENATC_RED_ZONES
#endif
#endif

namespace openatc {

#ifdef OPENATC_RED_ZONES

// To leave between neighbours in one block.
inline constexpr size_t kRedZoneBytes = 64;

// The bytes of the heap block that starts at `block`; 0 for other memory, which must not be marked.
inline size_t MarkableBytes(const void* block) {
  return __sanitizer_get_ownership(block) != 0 ? __sanitizer_get_allocated_size(block) : 0;
}

inline void MarkUsable(const void* data, size_t bytes, bool is_usable) {
  (is_usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(data, bytes);
}

#else

inline constexpr size_t kRedZoneBytes = 0;
inline size_t MarkableBytes(const void*) { return 0; }
inline void MarkUsable(const void*, size_t, bool) {}

#endif

// Makes any access past the first `bytes` of a heap block an error.
inline void UseOnlyFirst(size_t bytes, const void* block) {
  const size_t size = MarkableBytes(block);
  if (size == 0) return;
  MarkUsable(block, size, false);
  MarkUsable(block, bytes, true);
}

}  // namespace openatc
