#include "graph/data/buffer_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/red_zones.h"

namespace openatc {
namespace {

// Bounds the search. A decoder returns two cache tensors a layer, and gets the last ones back.
constexpr size_t kMaxBuffers = 256;

// Up by at most an eighth, so that a tensor that grows with each run keeps its buffer for a while.
size_t WithHeadroom(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 8, kTensorAlignment);
  return (bytes / step + 1) * step;
}

// What another source returns may be a device's handle.
void FitToRequest(const BufferPool::Source& source, const void* memory, size_t bytes) {
  if (kRedZoneBytes > 0 && source.target<decltype(&AllocateBytes)>() != nullptr) {
    UseOnlyFirst(bytes, memory);
  }
}

}  // namespace

Result<Tensor> BufferPool::Allocate(DType dtype, DimsRef dims) {
  if (dtype == DType::kString) return Tensor::Allocate(dtype, dims);
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
  ASSIGN_OR_RETURN(const Buffer* buffer, Acquire(bytes));
  return Tensor::View(dtype, dims, buffer->memory.get(), buffer->memory);
}

Result<std::shared_ptr<void>> BufferPool::Borrow(size_t bytes) {
  RETURN_IF_ERROR(ByteSize(DType::kU8, static_cast<int64_t>(bytes)).status());
  ASSIGN_OR_RETURN(const Buffer* buffer, Acquire(bytes));
  return buffer->memory;
}

Result<const BufferPool::Buffer*> BufferPool::Acquire(size_t bytes) {
  Buffer* best = nullptr;
  Buffer* outgrown = nullptr;
  for (Buffer& buffer : buffers_) {
    if (buffer.memory.use_count() != 1) continue;
    if (buffer.bytes < bytes) {
      if (outgrown == nullptr || buffer.bytes > outgrown->bytes) outgrown = &buffer;
    } else if (best == nullptr || buffer.bytes < best->bytes) {
      best = &buffer;
    }
  }
  // A small result that the caller keeps must not pin a large buffer.
  const size_t fresh_bytes = WithHeadroom(bytes);
  if (best != nullptr && best->bytes <= 4 * fresh_bytes) {
    // The last holder may have been on another thread.
    std::atomic_thread_fence(std::memory_order_acquire);
    FitToRequest(source_, best->memory.get(), bytes);
    return best;
  }

  ASSIGN_OR_RETURN(std::shared_ptr<void> memory, source_(fresh_bytes));
  Buffer* place = outgrown != nullptr && 4 * outgrown->bytes > fresh_bytes ? outgrown : nullptr;
  if (place == nullptr && buffers_.size() < kMaxBuffers) place = &buffers_.emplace_back();
  if (place == nullptr) place = &buffers_[next_to_forget_++ % kMaxBuffers];
  FitToRequest(source_, memory.get(), bytes);
  *place = {std::move(memory), fresh_bytes};
  return place;
}

}  // namespace openatc
