// Memory for tensors that cannot live in an arena: outputs, and those of data-dependent size.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/status.h"
#include "graph/dense_tensor.h"

namespace openatc {

// A buffer is used again once no tensor refers to it, so a repeated run allocates none. Tensors may
// outlive the pool, and be dropped on any thread.
class BufferPool {
 public:
  Result<Tensor> Allocate(DType dtype, DimsRef dims);

 private:
  struct Buffer {
    std::shared_ptr<void> memory;
    size_t bytes;
  };
  Result<const Buffer*> Acquire(size_t bytes);

  std::vector<Buffer> buffers_;
  size_t next_to_forget_ = 0;
};

}  // namespace openatc
