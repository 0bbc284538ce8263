#include "graph/data/buffer_pool.h"

#include <llvm/ADT/STLExtras.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <set>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/red_zones.h"

namespace openatc {
namespace {

// Bounds the search. A decoder returns two cache tensors a layer, and gets the last ones back.
constexpr size_t kMaxBuffers = 256;
// Any pool may keep this much, whatever its runs needed.
constexpr size_t kMinKeptBytes = size_t{16} << 20;
// From this size on, a buffer's pages go back to the system when it is freed.
constexpr size_t kMinReturnedBytes = size_t{1} << 17;

// Under ForkSafeMutex<BufferPool>.
std::set<BufferPool*>& AllPools() {
  static auto* const pools = new std::set<BufferPool*>;
  return *pools;
}

// Up by at most an eighth, so that a tensor that grows with each run keeps its buffer for a while.
size_t WithHeadroom(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 8, kTensorAlignment);
  return (bytes / step + 1) * step;
}

// For the whole pages of a block.
void Advise(void* start, size_t bytes, int advice) {
  const size_t page = getpagesize();
  if (std::align(page, page, start, bytes)) madvise(start, bytes / page * page, advice);
}

// malloc alone keeps the pages of every freed block that lies below a live one, and the buffers
// that a pool keeps are the newest.
Result<std::shared_ptr<void>> AllocateReturnable(size_t bytes) {
  ASSIGN_OR_RETURN(std::shared_ptr<void> block, AllocateBytes(bytes));
  if (bytes < kMinReturnedBytes) return block;
  return std::shared_ptr<void>(
      block.get(), [block, bytes](void* start) { Advise(start, bytes, MADV_DONTNEED); });
}

}  // namespace

BufferPool::BufferPool() : BufferPool(AllocateReturnable, nullptr) {}

BufferPool::BufferPool(Source source, Clear clear)
    : source_(std::move(source)), clear_(std::move(clear)) {
  std::set<BufferPool*>& pools = AllPools();
  const std::lock_guard lock(ForkSafeMutex<BufferPool>());
  pools.insert(this);
}

BufferPool::~BufferPool() {
  const std::lock_guard lock(ForkSafeMutex<BufferPool>());
  AllPools().erase(this);
}

Result<Tensor> BufferPool::Allocate(DType dtype, DimsRef dims) {
  if (dtype == DType::kString) return Tensor::Allocate(dtype, dims);
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
  ASSIGN_OR_RETURN(std::shared_ptr<void> memory, Borrow(bytes));
  const void* data = memory.get();
  return Tensor::View(dtype, dims, data, std::move(memory));
}

Result<std::shared_ptr<void>> BufferPool::Borrow(size_t bytes) {
  RETURN_IF_ERROR(ByteSize(DType::kU8, static_cast<int64_t>(bytes)).status());
  std::shared_ptr<void> memory = Reuse(bytes);
  if (memory == nullptr) {
    const size_t fresh_bytes = WithHeadroom(bytes);
    ASSIGN_OR_RETURN(memory, EvenIfIdleMustGo([&] { return source_(fresh_bytes); }));
    const std::lock_guard lock(mutex_);
    if (buffers_.size() == kMaxBuffers) {
      buffers_.erase(std::ranges::min_element(buffers_, {}, &Buffer::last_run));
    }
    buffers_.push_back({memory, fresh_bytes, run_});
  }
  if (clear_ == nullptr) {
    UseOnlyFirst(bytes, memory.get());
  } else if (bytes > 0) {
    RETURN_IF_ERROR(clear_(memory.get(), bytes));
  }
  return memory;
}

// Null if no idle buffer fits. One that the request has just outgrown is then freed.
std::shared_ptr<void> BufferPool::Reuse(size_t bytes) {
  const std::lock_guard lock(mutex_);
  Buffer* best = nullptr;
  Buffer* outgrown = nullptr;
  for (Buffer& buffer : buffers_) {
    if (!buffer.is_idle()) continue;
    if (buffer.bytes < bytes) {
      if (outgrown == nullptr || buffer.bytes > outgrown->bytes) outgrown = &buffer;
    } else if (best == nullptr || buffer.bytes < best->bytes) {
      best = &buffer;
    }
  }
  // A small result that the caller keeps must not pin a large buffer.
  if (best != nullptr && best->bytes <= 4 * WithHeadroom(bytes)) {
    // The last holder may have been on another thread.
    std::atomic_thread_fence(std::memory_order_acquire);
    best->last_run = run_;
    return best->memory;
  }
  if (outgrown != nullptr && 4 * outgrown->bytes > WithHeadroom(bytes)) {
    buffers_.erase(buffers_.begin() + (outgrown - buffers_.data()));
  }
  return nullptr;
}

Result<std::shared_ptr<void>> BufferPool::BorrowSole(size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (!buffers_.empty() && buffers_[0].bytes >= bytes) return buffers_[0].memory;
    buffers_.clear();
  }
  ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateBytes(bytes));
  Advise(memory.get(), bytes, MADV_HUGEPAGE);
  const std::lock_guard lock(mutex_);
  buffers_.push_back({memory, bytes, run_});
  return memory;
}

void BufferPool::EndRun() {
  const std::lock_guard lock(mutex_);
  size_t kept_bytes = 0;
  size_t run_bytes = 0;
  for (const Buffer& buffer : buffers_) {
    kept_bytes += buffer.bytes;
    if (buffer.last_run == run_) run_bytes += buffer.bytes;
  }
  ++run_;
  largest_run_bytes_ = std::max(largest_run_bytes_, run_bytes);
  while (kept_bytes > std::max(2 * largest_run_bytes_, kMinKeptBytes)) {
    const auto oldest = std::ranges::min_element(buffers_, {}, &Buffer::last_run);
    kept_bytes -= oldest->bytes;
    buffers_.erase(oldest);
  }
}

bool BufferPool::IsOnlyHolder(const std::shared_ptr<const void>& memory) const {
  if (memory.use_count() != 2) return memory.use_count() == 1;
  const std::lock_guard lock(mutex_);
  return llvm::any_of(buffers_, [&](const Buffer& buffer) { return buffer.memory == memory; });
}

bool BufferPool::FreeAllIdle() {
  std::set<BufferPool*>& pools = AllPools();
  const std::lock_guard lock(ForkSafeMutex<BufferPool>());
  size_t num_freed = 0;
  for (BufferPool* pool : pools) {
    // No waiting: in a forked child, the thread that held the lock may not exist.
    const std::unique_lock pool_lock(pool->mutex_, std::try_to_lock);
    if (pool_lock) num_freed += std::erase_if(pool->buffers_, std::mem_fn(&Buffer::is_idle));
  }
  return num_freed > 0;
}

}  // namespace openatc
