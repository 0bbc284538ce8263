// Rearranges elements of any size. The output must not overlap the input. Nothing is
// allocated up to rank 8. Without a pool the work stays on the calling thread.
#pragma once

#include <cstdint>
#include <span>

#include "base/thread_pool.h"

namespace openatc {

// to[column * to_stride + row] = from[row * from_stride + column]. It touches nothing between the
// rows, and keeps every bit, so it serves any type of four bytes.
void TransposeFloats(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                     float* to, int64_t to_stride);

// Copies `rows` runs of `bytes` each. Strides are in bytes.
void CopyRows(const void* from, int64_t rows, int64_t bytes, int64_t from_stride, void* to,
              int64_t to_stride);

// Axis i of `y` is axis perm[i] of `x`, whose shape is `dims`.
void Transpose(const void* x, void* y, int64_t element_size, std::span<const int64_t> dims,
               std::span<const int64_t> perm, ThreadPool* pool = nullptr);

// y[i, j, ...] = x[i * strides[0] + j * strides[1] + ...], for a `y` of shape `dims`. Strides count
// elements and may be zero or negative, so this also slices, reverses, broadcasts and tiles.
void CopyStrided(const void* x, void* y, int64_t element_size, std::span<const int64_t> dims,
                 std::span<const int64_t> strides, ThreadPool* pool = nullptr);

// The same for an output that is strided too, which also joins and pads.
void CopyStrided(const void* x, void* y, int64_t element_size, std::span<const int64_t> dims,
                 std::span<const int64_t> x_strides, std::span<const int64_t> y_strides,
                 ThreadPool* pool = nullptr);

}  // namespace openatc
