#include "kernels/vector/transpose.h"

#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/transpose.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

#if HWY_TARGET <= HWY_AVX2
using TileTag = hn::FixedTag<float, 8>;
using TileRow = hn::Vec<TileTag>;

// Loading halves from rows four apart leaves only shuffles within 128 bits, which are the cheap
// ones.
HWY_INLINE void TransposeHalfTile(const float* x, int64_t x_stride, float* y, int64_t y_stride) {
  const TileTag d;
  const hn::Half<TileTag> half;
  const hn::Repartition<double, TileTag> pairs;
  TileRow r[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    r[i] = hn::Combine(d, hn::LoadU(half, x + ((i + 4) * x_stride)),
                       hn::LoadU(half, x + (i * x_stride)));
  }
  const auto a = hn::BitCast(pairs, hn::InterleaveLower(d, r[0], r[1]));
  const auto b = hn::BitCast(pairs, hn::InterleaveLower(d, r[2], r[3]));
  const auto e = hn::BitCast(pairs, hn::InterleaveUpper(d, r[0], r[1]));
  const auto f = hn::BitCast(pairs, hn::InterleaveUpper(d, r[2], r[3]));
  hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, a, b)), d, y);
  hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, a, b)), d, y + y_stride);
  hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, e, f)), d, y + (2 * y_stride));
  hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, e, f)), d, y + (3 * y_stride));
}

// y[row * y_stride + column] = x[column * x_stride + row]. Returns false, having done nothing, for
// a block too thin. Where a size is not whole, the last step overlaps the one before it.
bool TransposeWords(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows,
                    int64_t columns) {
  const TileTag d;
  if (rows >= 4 && columns >= 8) {
    for (int64_t i = 0; i < rows; i += 4) {
      const int64_t row = std::min(i, rows - 4);
      for (int64_t j = 0; j < columns; j += 8) {
        const int64_t column = std::min(j, columns - 8);
        TransposeHalfTile(x + (column * x_stride) + row, x_stride, y + (row * y_stride) + column,
                          y_stride);
      }
    }
    return true;
  }
  if (columns == 3 && y_stride == 3 && rows >= 8) {
    for (int64_t i = 0; i < rows; i += 8) {
      const int64_t row = std::min(i, rows - 8);
      hn::StoreInterleaved3(hn::LoadU(d, x + row), hn::LoadU(d, x + x_stride + row),
                            hn::LoadU(d, x + (2 * x_stride) + row), d, y + (3 * row));
    }
    return true;
  }
  if (rows == 3 && x_stride == 3 && columns >= 8) {
    for (int64_t j = 0; j < columns; j += 8) {
      const int64_t column = std::min(j, columns - 8);
      TileRow planes[3];
      hn::LoadInterleaved3(d, x + (3 * column), planes[0], planes[1], planes[2]);
      for (int i = 0; i < 3; ++i) hn::StoreU(planes[i], d, y + (i * y_stride) + column);
    }
    return true;
  }
  return false;
}
#else
bool TransposeWords(const float*, int64_t, float*, int64_t, int64_t, int64_t) { return false; }
#endif

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// The part of the input that one step reads, and so of the output: both stay in L1.
constexpr int64_t kBlockBytes = 8192;
constexpr int64_t kBlockSide = 32;

// Strides are in bytes.
struct Axis {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};
using Axes = llvm::SmallVector<Axis, 8>;

// `kChunk` is `chunk`, or 0 for any size.
template <int64_t kChunk>
void CopyChunks(const char* x, char* y, int64_t chunk, Axis outer, Axis inner) {
  for (int64_t i = 0; i < outer.size; ++i, x += outer.from, y += outer.to) {
    if constexpr (kChunk != 0) {
      if (inner.from == 0 && inner.to == kChunk) {
        // Read once and with a known stride, a repeated value is stored by whole vectors.
        hwy::UnsignedFromSize<kChunk> value;
        std::memcpy(&value, x, kChunk);
        for (int64_t j = 0; j < inner.size; ++j) std::memcpy(y + (j * kChunk), &value, kChunk);
        continue;
      }
    }
#pragma GCC unroll 4
    for (int64_t j = 0; j < inner.size; ++j) {
      std::memcpy(y + (j * inner.to), x + (j * inner.from), kChunk != 0 ? kChunk : chunk);
    }
  }
}

void CopyBlock(const char* x, char* y, int64_t chunk, Axis rows, Axis columns) {
  if (chunk == 4 && rows.from == 4 && columns.from % 4 == 0 && columns.to == 4 &&
      SIMD_DISPATCH(TransposeWords)(reinterpret_cast<const float*>(x), columns.from / 4,
                                    reinterpret_cast<float*>(y), rows.to / 4, rows.size,
                                    columns.size)) {
    return;
  }
  if (columns.size < 8 && rows.size > columns.size) std::swap(rows, columns);
  switch (chunk) {
    case 1:
      return CopyChunks<1>(x, y, chunk, rows, columns);
    case 2:
      return CopyChunks<2>(x, y, chunk, rows, columns);
    case 4:
      return CopyChunks<4>(x, y, chunk, rows, columns);
    case 8:
      return CopyChunks<8>(x, y, chunk, rows, columns);
    default:
      return CopyChunks<0>(x, y, chunk, rows, columns);
  }
}

// Innermost first, without axes of size 1, and with neighbours merged where they form one run.
Axes MergeAxes(int64_t element_size, std::span<const int64_t> dims,
               std::span<const int64_t> x_strides, std::span<const int64_t> y_strides) {
  Axes axes;
  for (size_t i = dims.size(); i-- > 0;) {
    if (dims[i] == 1) continue;
    const int64_t from = x_strides[i] * element_size;
    const int64_t to = y_strides[i] * element_size;
    if (!axes.empty() && from == axes.back().from * axes.back().size &&
        to == axes.back().to * axes.back().size) {
      axes.back().size *= dims[i];
    } else {
      axes.push_back({.size = dims[i], .from = from, .to = to});
    }
  }
  return axes;
}

Axis Extract(Axes& axes, const Axis* which) {
  if (which == axes.end()) return {};
  const Axis axis = *which;
  axes.erase(which);
  return axis;
}

// The other side of a block: the axis along which the input is densest, if the columns are not.
const Axis* ChooseRows(const Axes& axes, const Axis& columns) {
  const Axis* rows = axes.begin();
  int64_t least = std::abs(columns.from);
  for (const Axis& axis : axes) {
    if (axis.from != 0 && std::abs(axis.from) < least) {
      least = std::abs(axis.from);
      rows = &axis;
    }
  }
  return rows;
}

void CopyBlocks(const char* x, char* y, int64_t chunk, Axes& outer, ThreadPool* pool) {
  const Axis columns = Extract(outer, outer.begin());
  const Axis rows = Extract(outer, ChooseRows(outer, columns));
  const int64_t area = std::max<int64_t>(1, kBlockBytes / chunk);
  const bool crosswise = rows.from != 0 && std::abs(rows.from) < std::abs(columns.from);
  const int64_t least_rows = crosswise ? std::min(rows.size, kBlockSide) : 1;
  const int64_t width = std::clamp<int64_t>(area / least_rows, 1, columns.size);
  const int64_t height = std::clamp<int64_t>(area / width, 1, rows.size);
  const int64_t across = DivideUp(columns.size, width);
  const int64_t down = DivideUp(rows.size, height);
  int64_t blocks = across * down;
  for (const Axis& axis : outer) blocks *= axis.size;

  ForRanges(pool, blocks, DivideUp(width * height * chunk, 4), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t column = block % across * width;
      const int64_t row = block / across % down * height;
      int64_t from = (column * columns.from) + (row * rows.from);
      int64_t to = (column * columns.to) + (row * rows.to);
      int64_t index = block / across / down;
      for (const Axis& axis : outer) {
        from += index % axis.size * axis.from;
        to += index % axis.size * axis.to;
        index /= axis.size;
      }
      Axis block_rows = rows;
      Axis block_columns = columns;
      block_rows.size = std::min(height, rows.size - row);
      block_columns.size = std::min(width, columns.size - column);
      CopyBlock(x + from, y + to, chunk, block_rows, block_columns);
    }
  });
}

llvm::SmallVector<int64_t, 8> DenseStrides(std::span<const int64_t> dims) {
  llvm::SmallVector<int64_t, 8> dense(dims.size(), 1);
  for (size_t i = dims.size(); i-- > 1;) dense[i - 1] = dense[i] * dims[i];
  return dense;
}

}  // namespace

void CopyStrided(const void* x, void* y, int64_t element_size, std::span<const int64_t> dims,
                 std::span<const int64_t> strides, ThreadPool* pool) {
  CopyStrided(x, y, element_size, dims, strides, DenseStrides(dims), pool);
}

void CopyStrided(const void* x, void* y, int64_t element_size, std::span<const int64_t> dims,
                 std::span<const int64_t> x_strides, std::span<const int64_t> y_strides,
                 ThreadPool* pool) {
  if (std::find(dims.begin(), dims.end(), 0) != dims.end()) return;
  const auto* from = static_cast<const char*>(x);
  auto* to = static_cast<char*>(y);
  Axes axes = MergeAxes(element_size, dims, x_strides, y_strides);
  // A run that is contiguous on both sides moves as one wide element.
  int64_t chunk = element_size;
  if (!axes.empty() && axes.front().from == chunk && axes.front().to == chunk) {
    chunk *= Extract(axes, axes.begin()).size;
  }
  if (!axes.empty()) return CopyBlocks(from, to, chunk, axes, pool);
  ForRanges(pool, DivideUp(chunk, kBlockBytes), kBlockBytes / 8, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * kBlockBytes;
    std::memcpy(to + start, from + start, std::min(end * kBlockBytes, chunk) - start);
  });
}

void Transpose(const void* x, void* y, int64_t element_size, std::span<const int64_t> dims,
               std::span<const int64_t> perm, ThreadPool* pool) {
  if (std::find(dims.begin(), dims.end(), 0) != dims.end()) return;
  const auto dense = DenseStrides(dims);
  llvm::SmallVector<int64_t, 8> sizes;
  llvm::SmallVector<int64_t, 8> strides;
  for (const int64_t axis : perm) {
    sizes.push_back(dims[axis]);
    strides.push_back(dense[axis]);
  }
  CopyStrided(x, y, element_size, sizes, strides, pool);
}

}  // namespace openatc
#endif
