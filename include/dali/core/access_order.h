// When a copy happens: in the order of a stream, or before the call returns.
#pragma once

#include "dali/pipeline/data/backend.h"

namespace OPENATC_DALI_NAMESPACE {

class AccessOrder {
 public:
  AccessOrder() = default;
  AccessOrder(cudaStream_t stream, int /*device_id*/ = 0) : stream_(stream), is_device_(true) {}
  static AccessOrder host() { return {}; }

  bool is_device() const { return is_device_; }
  bool is_host() const { return !is_device_; }
  cudaStream_t stream() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
  bool is_device_ = false;
};

namespace detail {

template <typename To, typename From>
void CopyInOrder(void* to, const void* from, size_t bytes, AccessOrder order) {
  if (order.is_device()) return Memory<To, From>::Copy(to, from, bytes, order.stream());
  Memory<To, From>::Wait();
  Memory<To, From>::Copy(to, from, bytes, nullptr);
  Memory<To, From>::Wait();
}

// What a tensor's Copy takes.
#if OPENATC_DALI_IS_CURRENT
using CopyOrder = AccessOrder;
#else
using CopyOrder = cudaStream_t;
#endif

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE
