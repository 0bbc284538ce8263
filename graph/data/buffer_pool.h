// Memory for tensors that cannot live in an arena: outputs, those of data-dependent size, and all
// on a device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

// A buffer is used again once no tensor refers to it, so a repeated run allocates none. Tensors may
// outlive the pool, and be dropped on any thread.
class BufferPool {
 public:
  using Source = std::function<Result<std::shared_ptr<void>>(size_t bytes)>;
  explicit BufferPool(Source source = AllocateBytes) : source_(std::move(source)) {}

  Result<Tensor> Allocate(DType dtype, DimsRef dims);
  Result<std::shared_ptr<void>> Borrow(size_t bytes);

 private:
  struct Buffer {
    std::shared_ptr<void> memory;
    size_t bytes;
  };
  Result<const Buffer*> Acquire(size_t bytes);

  Source source_;
  std::vector<Buffer> buffers_;
  size_t next_to_forget_ = 0;
};

}  // namespace openatc
