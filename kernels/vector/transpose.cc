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

#include "kernels/simd/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The C library's copy repays its call on longer runs.
constexpr int64_t kLongestInlineCopy = 1024;

// For runs of at least `kPiece` bytes. A run's last piece overlaps the one before it.
template <int64_t kPiece>
HWY_INLINE void CopyInPieces(const uint8_t* from, int64_t rows, int64_t bytes, int64_t from_stride,
                             uint8_t* to, int64_t to_stride) {
  const auto copy = [&](int64_t at) HWY_ATTR {
    if constexpr (std::min(kPiece, 4 * kLanes) > 16) {
      const hn::CappedTag<uint8_t, kPiece> d;
      for (size_t i = 0; i < kPiece; i += hn::MaxLanes(d)) {
        hn::StoreU(hn::LoadU(d, from + at + i), d, to + at + i);
      }
    } else {
      std::memcpy(to + at, from + at, kPiece);
    }
  };
  const int64_t last = bytes - kPiece;
  if (last == 0) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) copy(0);
    return;
  }
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    for (int64_t at = 0; at < last; at += kPiece) copy(at);
    copy(last);
  }
}

void CopyRows(const uint8_t* from, int64_t rows, int64_t bytes, int64_t from_stride, uint8_t* to,
              int64_t to_stride) {
  if (bytes > kLongestInlineCopy) {
    for (int64_t i = 0; i < rows; ++i) {
      std::memcpy(to + (i * to_stride), from + (i * from_stride), bytes);
    }
    return;
  }
  if (bytes >= 64) return CopyInPieces<64>(from, rows, bytes, from_stride, to, to_stride);
  if (bytes >= 32) return CopyInPieces<32>(from, rows, bytes, from_stride, to, to_stride);
  if (bytes >= 16) return CopyInPieces<16>(from, rows, bytes, from_stride, to, to_stride);
  if (bytes >= 8) return CopyInPieces<8>(from, rows, bytes, from_stride, to, to_stride);
  if (bytes >= 4) return CopyInPieces<4>(from, rows, bytes, from_stride, to, to_stride);
  if (bytes >= 1) return CopyInPieces<1>(from, rows, bytes, from_stride, to, to_stride);
}

// y[i] = x[i * step], for a step of 2 or -1.
void PickFloats(const float* x, int64_t step, float* y, int64_t count) {
  if (kLanes == 1 || count <= kLanes) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(y + i, x + (i * step), sizeof(float));
    return;
  }
  const int64_t last = count - kLanes;
  if (step < 0) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const int64_t at = std::min(i, last);
      StoreFloats(hn::Reverse(FloatTag(), LoadFloats(x - at - (kLanes - 1))), y + at);
    }
    return;
  }
  for (int64_t i = 0; i < last; i += kLanes) {
    StoreFloats(Evens(LoadFloats(x + (2 * i)), LoadFloats(x + (2 * i) + kLanes)), y + i);
  }
  // The float after the last one picked may not exist.
  const float* before = x + (2 * last) - 1;
  StoreFloats(Odds(LoadFloats(before), LoadFloats(before + kLanes)), y + last);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// The part of the input that one step reads, and so of the output: both stay in L1.
constexpr int64_t kBlockBytes = 8192;
constexpr int64_t kBlockSide = 32;
// Threads share out a matrix of floats in units of this many rows or columns.
constexpr int64_t kShareUnit = 32;

// Strides are in bytes.
struct Axis {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};
using Axes = llvm::SmallVector<Axis, 8>;

// Counts through the positions of some axes, the first fastest.
class Odometer {
 public:
  Odometer(const Axes& axes, int64_t start) : axes_(axes) {
    for (const Axis& axis : axes) {
      index_.push_back(start % axis.size);
      Move(axis, index_.back());
      start /= axis.size;
    }
  }

  int64_t from() const { return from_; }
  int64_t to() const { return to_; }

  void Advance() {
    for (size_t i = 0; i < axes_.size(); ++i) {
      Move(axes_[i], 1);
      if (++index_[i] < axes_[i].size) return;
      Move(axes_[i], -axes_[i].size);
      index_[i] = 0;
    }
  }

 private:
  void Move(const Axis& axis, int64_t steps) {
    from_ += steps * axis.from;
    to_ += steps * axis.to;
  }

  const Axes& axes_;
  llvm::SmallVector<int64_t, 8> index_;
  int64_t from_ = 0;
  int64_t to_ = 0;
};

int64_t CountPositions(const Axes& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

template <int64_t kChunk>
void CopyChunks(const char* x, char* y, Axis outer, Axis inner) {
  for (int64_t i = 0; i < outer.size; ++i, x += outer.from, y += outer.to) {
    if (inner.from == 0 && inner.to == kChunk) {
      // Read once and with a known stride, a repeated value is stored by whole vectors.
      hwy::UnsignedFromSize<kChunk> value;
      std::memcpy(&value, x, kChunk);
      for (int64_t j = 0; j < inner.size; ++j) std::memcpy(y + (j * kChunk), &value, kChunk);
      continue;
    }
#pragma GCC unroll 4
    for (int64_t j = 0; j < inner.size; ++j) {
      std::memcpy(y + (j * inner.to), x + (j * inner.from), kChunk);
    }
  }
}

void CopyBlock(const char* x, char* y, int64_t chunk, Axis rows, Axis columns) {
  if (columns.size < 8 && rows.size > columns.size) std::swap(rows, columns);
  if (chunk == 4 && columns.to == 4 && (columns.from == 8 || columns.from == -4)) {
    const auto pick = SIMD_DISPATCH(PickFloats);
    for (int64_t i = 0; i < rows.size; ++i, x += rows.from, y += rows.to) {
      pick(reinterpret_cast<const float*>(x), columns.from / 4, reinterpret_cast<float*>(y),
           columns.size);
    }
    return;
  }
  if (chunk == 1) return CopyChunks<1>(x, y, rows, columns);
  if (chunk == 2) return CopyChunks<2>(x, y, rows, columns);
  if (chunk == 4) return CopyChunks<4>(x, y, rows, columns);
  if (chunk == 8) return CopyChunks<8>(x, y, rows, columns);
  for (int64_t i = 0; i < rows.size; ++i, x += rows.from, y += rows.to) {
    CopyRows(x, columns.size, chunk, columns.from, y, columns.to);
  }
}

// A matrix of floats at each position of `outer`. The input is dense along `rows`, and the output
// along `columns`.
void TransposeMatrices(const char* x, char* y, Axis rows, Axis columns, const Axes& outer,
                       ThreadPool* pool) {
  const bool cuts_rows = rows.size >= columns.size;
  const Axis cut = cuts_rows ? rows : columns;
  // A matrix's last unit takes the rest, so that no share is thinner than a vector.
  const int64_t units = std::max<int64_t>(1, cut.size / kShareUnit);
  // Each element is loaded and stored in its own order.
  const int64_t cost = 2 * rows.size * columns.size / units;
  ForRanges(pool, CountPositions(outer) * units, cost, [&](int64_t begin, int64_t end) {
    Odometer at(outer, begin / units);
    for (int64_t unit = begin % units; begin < end; unit = 0, at.Advance()) {
      const int64_t count = std::min(units - unit, end - begin);
      const int64_t first = unit * kShareUnit;
      const int64_t size = unit + count == units ? cut.size - first : count * kShareUnit;
      TransposeFloats(reinterpret_cast<const float*>(x + at.from() + (first * cut.from)),
                      cuts_rows ? columns.size : size, cuts_rows ? size : rows.size,
                      columns.from / 4, reinterpret_cast<float*>(y + at.to() + (first * cut.to)),
                      rows.to / 4);
      begin += count;
    }
  });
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
  if (chunk == 4 && rows.from == 4 && columns.to == 4 && columns.from % 4 == 0 &&
      rows.to % 4 == 0) {
    return TransposeMatrices(x, y, rows, columns, outer, pool);
  }
  const int64_t area = std::max<int64_t>(1, kBlockBytes / chunk);
  const bool crosswise = rows.from != 0 && std::abs(rows.from) < std::abs(columns.from);
  const int64_t least_rows = crosswise ? std::min(rows.size, kBlockSide) : 1;
  const int64_t width = std::clamp<int64_t>(area / least_rows, 1, columns.size);
  const int64_t height = std::clamp<int64_t>(area / width, 1, rows.size);
  const int64_t across = DivideUp(columns.size, width);
  const int64_t down = DivideUp(rows.size, height);
  const int64_t blocks = across * down * CountPositions(outer);

  ForRanges(pool, blocks, DivideUp(width * height * chunk, 4), [&](int64_t begin, int64_t end) {
    int64_t column = begin % across * width;
    int64_t row = begin / across % down * height;
    Odometer at(outer, begin / across / down);
    for (int64_t block = begin; block < end; ++block) {
      CopyBlock(x + at.from() + (column * columns.from) + (row * rows.from),
                y + at.to() + (column * columns.to) + (row * rows.to), chunk,
                {std::min(height, rows.size - row), rows.from, rows.to},
                {std::min(width, columns.size - column), columns.from, columns.to});
      column += width;
      if (column < columns.size) continue;
      column = 0;
      row += height;
      if (row < rows.size) continue;
      row = 0;
      at.Advance();
    }
  });
}

llvm::SmallVector<int64_t, 8> DenseStrides(std::span<const int64_t> dims) {
  llvm::SmallVector<int64_t, 8> dense(dims.size(), 1);
  for (size_t i = dims.size(); i-- > 1;) dense[i - 1] = dense[i] * dims[i];
  return dense;
}

}  // namespace

void CopyRows(const void* from, int64_t rows, int64_t bytes, int64_t from_stride, void* to,
              int64_t to_stride) {
  SIMD_DISPATCH(CopyRows)(static_cast<const uint8_t*>(from), rows, bytes, from_stride,
                          static_cast<uint8_t*>(to), to_stride);
}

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
