// What the files of the integer convolutions share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/int/int_conv.h"
#include "kernels/int/int_gemm.h"

namespace openatc {

inline constexpr int64_t kCacheLine = 64;

// Stores one block of sums in an output that has `channels` columns.
using IntConvFinisher = void(const IntConvEpilogue& epilogue, int64_t channels,
                             const IntSums& sums);
IntConvFinisher* SelectFinisher(const IntConvEpilogue& epilogue);

// Each run is whole steps.
using ByteRuns = IndirectRowsOf<uint8_t>;

// IntGemmPart and a finisher in one, for the group that starts at `first_channel`. Without a table,
// the rows are those of `args.a`.
using FusedIntProduct = void(const IntGemmArgs& args, const ByteRuns& runs, const GemmBlock& block,
                             const IntConvEpilogue& epilogue, int64_t first_channel,
                             int64_t channels);
// What it needs of `args.scratch`, for so many rows in so many runs: the steps that each strip of
// five or more rows cannot skip.
constexpr int64_t FusedProductBytes(int64_t rows, int64_t depth, int64_t runs) {
  return RoundUpTo(
             DivideUp(rows, 5) * (DivideUp(depth, kIntStep) + runs) * int64_t{sizeof(int32_t)},
             kCacheLine) +
         kCacheLine;
}
// Null if this CPU has none for a block of so many rows.
FusedIntProduct* SelectFusedProduct(const IntConvEpilogue& epilogue, int64_t rows);

int64_t PackedIntDepthwiseSize(const ConvShape& shape);
void PackIntDepthwise(const ConvShape& shape, const int8_t* weights, const int32_t* zero_points,
                      int8_t* packed);
size_t IntDepthwiseScratchBytes(const ConvShape& shape, int threads);
void ConvolveIntDepthwise(const ConvShape& shape, const IntConvData& data, ThreadPool* pool);

// Copies `count` runs of `size` bytes. A short run takes two moves that overlap, and no call.
template <int64_t kMove = 32>
void CopyRuns(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
              int64_t size, int64_t count) {
  if (size < kMove) {
    if constexpr (kMove > 1) CopyRuns<kMove / 2>(from, from_stride, to, to_stride, size, count);
  } else if (size > 2 * kMove) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + (i * to_stride), from + (i * from_stride), size);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + (i * to_stride), from + (i * from_stride), kMove);
      std::memcpy(to + (i * to_stride) + size - kMove, from + (i * from_stride) + size - kMove,
                  kMove);
    }
  }
}

}  // namespace openatc
