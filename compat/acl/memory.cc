#include "compat/acl/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>

#include "acl/acl_rt.h"
#include "compat/acl/context.h"
#include "compat/acl/handles.h"
#include "openatc/fork_safe.h"

namespace openatc::acl {
namespace {

struct Block {
  std::shared_ptr<void> memory;
  size_t size;
};

struct Hold {
  static constexpr char kKind[] = "hold";
  std::shared_ptr<void> memory;
};

struct Heap {
  ForkSafe<std::mutex> mutex;
  std::map<uintptr_t, Block, std::greater<>> blocks;  // by address, so lower_bound finds a holder
};

Heap& TheHeap() {
  static auto* const heap = new Heap;
  return *heap;
}

// As a large block has once it is freed. A small copy is not worth the system call.
bool HasHole(uintptr_t start, size_t size) {
  static const size_t kPage = getpagesize();
  if (size <= kPage) return false;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* const first_page = reinterpret_cast<void*>(start / kPage * kPage);
  return msync(first_page, size + (start % kPage), MS_ASYNC) != 0 && errno == ENOMEM;
}

std::shared_ptr<void> PinDestination(void* to, size_t room, size_t count) {
  if (count <= room) return Pin(to, count, "the destination");
  throw Refusal(ACL_ERROR_INVALID_PARAM, {count, " bytes do not fit in a destination of ", room},
                "check both sizes");
}

std::function<void()> Copy(void* to, size_t room, const void* from, size_t count,
                           aclrtMemcpyKind kind) {
  RequireIndex(kind, ACL_MEMCPY_DEVICE_TO_DEVICE + 1, "kinds of copy");
  return
      [count, target = PinDestination(to, room, count), source = Pin(from, count, "the source")] {
        if (count > 0) std::memmove(target.get(), source.get(), count);
      };
}

std::function<void()> Fill(void* to, size_t room, int32_t value, size_t count) {
  return [value, count, target = PinDestination(to, room, count)] {
    if (count > 0) std::memset(target.get(), value, count);
  };
}

}  // namespace

void* Allocate(size_t size, size_t alignment) {
  // Programs count on the padding that CANN adds to a block.
  const size_t padded = (size / kAlignment + 2) * kAlignment;
  size_t room = padded + alignment;
  // Zeroed, since the heap holds earlier requests. calloc leaves a large block's pages untouched.
  void* address = room > size ? std::calloc(room, 1) : nullptr;
  if (address == nullptr) throw std::bad_alloc();
  Block block = {std::shared_ptr<void>(address, std::free), size};
  std::align(alignment, padded, address, room);
  Heap& heap = TheHeap();
  const std::lock_guard lock(heap.mutex);
  heap.blocks.emplace(reinterpret_cast<uintptr_t>(address), std::move(block));
  return address;
}

void AllocateInto(void** address, size_t size, size_t alignment) {
  RequirePointer(address, "address");
  if (size == 0)
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the size is 0"}, "ask for a byte or more");
  *address = Allocate(size, alignment);
}

void Free(void* address) {
  RequirePointer(address, "address");
  Heap& heap = TheHeap();
  const std::lock_guard lock(heap.mutex);
  if (heap.blocks.erase(reinterpret_cast<uintptr_t>(address)) > 0) return;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"the memory was already freed, or not allocated by ACL"},
                "free each block that ACL has allocated once");
}

std::shared_ptr<void> Pin(const void* address, size_t size, const char* name) {
  if (size > 0) RequirePointer(address, name);
  const auto start = reinterpret_cast<uintptr_t>(address);
  std::shared_ptr<void> owner;
  Heap& heap = TheHeap();
  const std::lock_guard lock(heap.mutex);
  const auto below = heap.blocks.lower_bound(start);
  if (below != heap.blocks.end() && start - below->first <= below->second.size) {
    const size_t left = below->second.size - (start - below->first);
    if (size > left) {
      throw Refusal(ACL_ERROR_INVALID_PARAM,
                    {name, " needs ", size, " bytes, but its allocation ends after ", left},
                    "allocate more");
    }
    owner = below->second.memory;
  } else if (HasHole(start, size)) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {name, " is not ", size, " bytes of this program's memory"},
                  "check its size, and free it only after its last use");
  }
  return {owner, const_cast<void*>(address)};
}

extern "C" {

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return Call(__func__, [&] { AllocateInto(address, size); });
}

aclError aclrtMallocHost(void** address, size_t size) {
  return Call(__func__, [&] { AllocateInto(address, size); });
}

aclError aclrtFree(void* address) {
  return Call(__func__, [&] { Free(address); });
}

aclError aclrtFreeHost(void* address) {
  return Call(__func__, [&] { Free(address); });
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t count, aclrtMemcpyKind kind) {
  return Call(__func__, [&] { Copy(to, room, from, count, kind)(); });
}

aclError aclrtMemset(void* to, size_t room, int32_t value, size_t count) {
  return Call(__func__, [&] { Fill(to, room, value, count)(); });
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return Call(__func__, [&] {
    FindStream(stream)->Submit("aclrtMemcpyAsync", Copy(to, room, from, count, kind));
  });
}

aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t count, aclrtStream stream) {
  return Call(__func__, [&] {
    FindStream(stream)->Submit("aclrtMemsetAsync", Fill(to, room, value, count));
  });
}

aclError openatc_acl_hold_memory(const void* address, size_t size, void** hold) {
  return Call(__func__, [&] {
    RequirePointer(hold, "hold");
    *hold = NewHandle(std::make_shared<Hold>(Hold{Pin(address, size, "the array")}));
  });
}

aclError openatc_acl_release_memory(void* hold) {
  return Call(__func__, [&] { Release<Hold>(hold); });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*kind*/, size_t* free_bytes, size_t* total_bytes) {
  return Call(__func__, [&] {
    const size_t page = sysconf(_SC_PAGESIZE);
    Required(free_bytes, "free_bytes") = page * sysconf(_SC_AVPHYS_PAGES);
    Required(total_bytes, "total_bytes") = page * sysconf(_SC_PHYS_PAGES);
  });
}

}  // extern "C"
}  // namespace openatc::acl
