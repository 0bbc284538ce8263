// Copies between two strided views of memory: the mechanism under every operator that moves data
// in a regular pattern.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"
#include "graph/data/dense_tensor.h"
#include "graph/shapes/shape.h"

namespace openatc {

// Where each element of a block lies in a buffer, in elements. Strides may be zero or negative.
struct Window {
  static Window Dense(DimsRef dims) { return {.offset = 0, .strides = RowMajorStrides(dims)}; }
  static Window Repeated(size_t rank) { return {.offset = 0, .strides = Dims(rank, 0)}; }

  // The window that starts `count` elements further along `axis`.
  Window Shifted(size_t axis, int64_t count) const;
  // The position of the element that is number `index` in a row-major walk over `dims`.
  int64_t Locate(DimsRef dims, int64_t index) const;

  int64_t offset = 0;
  Dims strides;
};

struct StridedCopy {
  // Allocates nothing. The buffers may be the same if the windows do not overlap.
  void Run(const void* source, Tensor& target, ThreadPool& pool) const;

  Dims dims;
  Window from;
  Window to;
};

// Gives every element of `target` the value at `element`.
void FillTensor(const void* element, Tensor& target, ThreadPool& pool);
// Between tensors of one type and size, unless they share their memory.
void CopyTensor(const Tensor& source, Tensor& target, ThreadPool& pool);

}  // namespace openatc
