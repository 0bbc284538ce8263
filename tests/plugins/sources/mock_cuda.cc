// A stand-in for libcuda.so.1 that is strict where a GPU is. Its addresses cannot be read by the
// host, copies happen only when their stream is waited for, calls need a current context, and
// one in a forked child aborts.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace {

enum Code : int {  // NOLINT(performance-enum-size): as large as a CUresult
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidContext = 201,
  kIllegalAddress = 700,
};

constexpr size_t kCapacity = size_t{1} << 26;

using Stream = std::vector<std::function<Code()>>;

struct Gpu {
  // Null unless the whole range lies in one allocation.
  char* Resolve(uint64_t address, size_t bytes) {
    auto block = blocks.upper_bound(address);
    if (block == blocks.begin()) return nullptr;
    auto& [start, memory] = *--block;
    return address - start + bytes <= memory.size() ? &memory[address - start] : nullptr;
  }

  const pid_t process = getpid();
  std::mutex mutex;
  std::map<uint64_t, std::vector<char>> blocks;
  uint64_t next_address = uint64_t{0xd} << 60;
  std::map<void*, Stream> streams;
  std::map<std::string, int> counts;
};

Gpu& TheGpu() {
  static Gpu& gpu = *new Gpu;
  return gpu;
}

thread_local int context_depth = 0;

Code InContext(const char* counted, const std::function<Code(Gpu&)>& call) {
  if (context_depth == 0) return kInvalidContext;
  const std::lock_guard<std::mutex> lock(TheGpu().mutex);
  ++TheGpu().counts[counted];
  return call(TheGpu());
}

Code Drain(Stream& stream) {
  Code result = kSuccess;
  for (const auto& work : std::exchange(stream, {})) result = result != kSuccess ? result : work();
  return result;
}

Code Queue(const char* counted, void* stream, const std::function<Code()>& work) {
  return InContext(counted, [&](Gpu& gpu) {
    if (gpu.streams.count(stream) == 0) return kInvalidValue;
    gpu.streams[stream].push_back(work);
    return kSuccess;
  });
}

Code Move(void* to, const void* from, size_t bytes) {
  if (to == nullptr || from == nullptr) return kIllegalAddress;
  std::memmove(to, from, bytes);
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
extern "C" {

// How often a call was made, or "live" for the allocations and streams that exist.
int mockCount(const char* name) {
  Gpu& gpu = TheGpu();
  const std::lock_guard<std::mutex> lock(gpu.mutex);
  if (std::string(name) == "live") return static_cast<int>(gpu.blocks.size() + gpu.streams.size());
  return std::string(name) == "depth" ? context_depth : gpu.counts[name];
}

Code cuInit(unsigned /*flags*/) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible == '\0' ? kNoDevice : kSuccess;
}

Code cuGetErrorName(Code code, const char** name) {
  static const std::map<Code, const char*> names = {
      {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
      {kNoDevice, "CUDA_ERROR_NO_DEVICE"},
      {kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
  *name = names.count(code) != 0 ? names.at(code) : nullptr;
  return *name != nullptr ? kSuccess : kInvalidValue;
}

Code cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return kSuccess;
}

Code cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "Mock GPU", size);
  return kSuccess;
}

Code cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &TheGpu();
  return kSuccess;
}

Code cuCtxPushCurrent_v2(void* context) {
  if (getpid() != TheGpu().process) std::abort();
  if (context != &TheGpu()) return kInvalidContext;
  ++context_depth;
  return kSuccess;
}

Code cuCtxPopCurrent_v2(void** /*context*/) {
  if (--context_depth < 0) std::abort();
  return kSuccess;
}

Code cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  return InContext("allocate", [&](Gpu& gpu) {
    if (bytes == 0 || bytes > kCapacity) return bytes == 0 ? kInvalidValue : kOutOfMemory;
    *address = std::exchange(gpu.next_address, gpu.next_address + 2 * kCapacity);
    gpu.blocks[*address].assign(bytes, '\x7f');
    return kSuccess;
  });
}

Code cuCtxSynchronize() {
  return InContext("wait for all", [&](Gpu& gpu) {
    for (auto& [handle, stream] : gpu.streams) {
      if (Drain(stream) != kSuccess) stream.emplace_back([] { return kIllegalAddress; });
    }
    return kSuccess;
  });
}

// CUDA does not promise to wait for queued work.
Code cuMemFree_v2(uint64_t address) {
  return InContext("free", [&](Gpu& gpu) {
    if (gpu.blocks.erase(address) == 0) std::abort();
    return kSuccess;
  });
}

Code cuStreamCreate(void** stream, unsigned /*flags*/) {
  return InContext("stream", [&](Gpu& gpu) {
    gpu.streams[*stream = new char];
    return kSuccess;
  });
}

Code cuStreamDestroy_v2(void* stream) {
  return InContext("destroy", [&](Gpu& gpu) {
    if (gpu.streams.erase(stream) == 0) std::abort();
    delete static_cast<char*>(stream);
    return kSuccess;
  });
}

Code cuStreamSynchronize(void* stream) {
  return InContext("wait", [&](Gpu& gpu) { return Drain(gpu.streams.at(stream)); });
}

Code cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, void* stream) {
  const auto fill = [=] {
    return Move(TheGpu().Resolve(to, bytes), std::vector(bytes, value).data(), bytes);
  };
  if (stream != nullptr) return Queue("fill", stream, fill);
  cuCtxSynchronize();  // the null stream comes after all others
  return InContext("fill", [&](Gpu&) { return fill(); });
}

Code cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, void* stream) {
  return Queue("upload", stream, [=] { return Move(TheGpu().Resolve(to, bytes), from, bytes); });
}

Code cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, void* stream) {
  return Queue("download", stream, [=] { return Move(to, TheGpu().Resolve(from, bytes), bytes); });
}

Code cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void* stream) {
  return Queue("copy", stream, [=] {
    return Move(TheGpu().Resolve(to, bytes), TheGpu().Resolve(from, bytes), bytes);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
