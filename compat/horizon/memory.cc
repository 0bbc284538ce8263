// The functions of dnn/hb_sys.h.
#include <bit>
#include <cstdlib>
#include <cstring>

#include "compat/horizon/call.h"
#include "dnn/hb_sys.h"

namespace horizon {
namespace {

using Blocks = Handles<void, HB_SYS_INVALID_ARGUMENT>;

void RequireRoom(const hbSysMem* mem, const void* other, uint32_t size) {
  Require(mem != nullptr && mem->virAddr != nullptr && other != nullptr, "a pointer is null",
          HB_SYS_INVALID_ARGUMENT);
  Require(size <= mem->memSize, "the size is more than the memory's", HB_SYS_INVALID_ARGUMENT);
}

int32_t Allocate(const char* function, hbSysMem* mem, uint32_t size) {
  return Call(function, [&] {
    constexpr size_t kAlignment = 64;
    Require(mem != nullptr, "mem is null", HB_SYS_INVALID_ARGUMENT);
    Require(
        size > 0 && size <= INT32_MAX,
        "the size is 0 or negative; for a tensor with a free dim, compute it from the real dims",
        HB_SYS_INVALID_ARGUMENT);
    void* data = std::aligned_alloc(kAlignment, (size + kAlignment - 1) / kAlignment * kAlignment);
    Require(data != nullptr, "there is not enough memory", HB_SYS_OUT_OF_MEMORY);
    std::memset(data, 0, size);
    *mem = {reinterpret_cast<uintptr_t>(Blocks::Add({data, std::free})), data, size};
  });
}

}  // namespace
}  // namespace horizon

int32_t hbSysAllocMem(hbSysMem* mem, uint32_t size) {
  return horizon::Allocate(__func__, mem, size);
}

int32_t hbSysAllocCachedMem(hbSysMem* mem, uint32_t size) {
  return horizon::Allocate(__func__, mem, size);
}

int32_t hbSysFreeMem(hbSysMem* mem) {
  return horizon::Call(__func__, [&] {
    horizon::Require(mem != nullptr, "mem is null", HB_SYS_INVALID_ARGUMENT);
    // Not by virAddr, which a later block may have.
    horizon::Blocks::Remove(std::bit_cast<void*>(mem->phyAddr));
    *mem = {};
  });
}

int32_t hbSysWriteMem(hbSysMem* dest, const char* src, uint32_t size) {
  return horizon::Call(__func__, [&] {
    horizon::RequireRoom(dest, src, size);
    std::memmove(dest->virAddr, src, size);
  });
}

int32_t hbSysReadMem(char* dest, const hbSysMem* src, uint32_t size) {
  return horizon::Call(__func__, [&] {
    horizon::RequireRoom(src, dest, size);
    std::memmove(dest, src->virAddr, size);
  });
}

int32_t hbSysFlushMem(hbSysMem* mem, int32_t /*flag*/) {
  return horizon::Call(__func__, [&] { horizon::RequireRoom(mem, mem, 0); });
}
