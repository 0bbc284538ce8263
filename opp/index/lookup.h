// Turning index tensors into checked positions, and copying from those positions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/dense_tensor.h"
#include "register/definition/infer.h"

namespace openatc {

// Each of these writes one position for each index or tuple of indices. A negative index counts
// from the end, and one that is out of range is an error.

// Positions along one axis of `dims`.
Status ResolveAlongAxis(const Tensor& indices, DimsRef dims, int axis, int64_t* positions);
// Elements of a tensor of `dims`: each index replaces its own coordinate along `axis`.
Status ResolveElements(const Tensor& indices, DimsRef dims, int axis, int64_t* positions);
// Blocks of a tensor of `dims`: the last axis of `indices` holds the coordinates that follow the
// `batch_rank` leading ones, which the two tensors share.
Status ResolveTuples(const Tensor& indices, DimsRef dims, int batch_rank, int64_t* positions);

// What the last two rely on, for data at input 0 and indices at input 1. They give the shape of
// what the indices select.
Result<Shape> SelectedElements(const OperandContext& c);
Result<Shape> SelectedBlocks(const OperandContext& c, int64_t batch_rank);

// A buffer seen as [outer, size, block].
struct BlockLayout {
  static BlockLayout Around(DType dtype, DimsRef dims, int axis);

  int64_t outer = 1;
  int64_t size = 0;
  size_t block_bytes = 0;
};

// to[o, i, :] = from[o, positions[i], :]. Allocates nothing.
void GatherBlocks(const std::byte* from, const BlockLayout& layout, ArrayRef<int64_t> positions,
                  std::byte* to, ThreadPool& pool);

}  // namespace openatc
