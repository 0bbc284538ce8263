// One tile serves a token, a small batch and a prompt: it unpacks the weights in registers, sums
// each piece exactly in integers, and scales that sum into a float total.
#include "kernels/gemm/byte_rows.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/byte_rows.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/narrow_weights-inl.h"
#include "kernels/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kStripRows = HWY_TARGET == HWY_AVX2 ? 4 : 6;

// How a word of weights meets the bytes of A.
enum class Method : uint8_t {
  kNibbles,
  kBytes,
  // Arm multiplies signed bytes. A nibble is one, and so is a level less the middle one.
  kNibblesSigned,
  kBytesSigned,
  // Without VNNI, sums run on in 16 bits, which hold a piece's products with nibbles.
  kNibblesInHalves,
  kBytesInHalves,  // a pass for each nibble
};

// The pieces of some rows: for each place along K, one for each row.
struct Strip {
  const BytePiece* pieces;
  int64_t piece_words;
  int64_t pieces_per_block;
  // Where to prefetch, and how far to go on for each word and for each piece.
  uintptr_t words_ahead;
  uintptr_t scales_ahead;
};

template <Method kMethod, int kRows>
class Tile {
 public:
  // One row is bound by memory, which is fastest read in order: a panel at a time.
  static constexpr int kVectors = HWY_TARGET == HWY_AVX2 ? 2 : (kRows == 1 ? 1 : 4);

  // Writes kRows x `columns` totals, kColumnStep apart.
  [[gnu::flatten]] static void Run(const BlockMatrix& matrix, const Strip& strip, int64_t column,
                                   int64_t columns, float* totals) {
    const BlockMatrix b = matrix;
    Strip s = strip;
    for (int64_t first = 0; first < columns; first += kVectors * kLanes) {
      Tile(b, column + first, columns - first).Multiply(b, s, totals + first);
    }
  }

 private:
  static constexpr bool kHasNibbles = kMethod == Method::kNibbles ||
                                      kMethod == Method::kNibblesSigned ||
                                      kMethod == Method::kNibblesInHalves;
  static constexpr bool kIsSigned =
      kMethod == Method::kNibblesSigned || kMethod == Method::kBytesSigned;
  static constexpr bool kInHalves = kMethod >= Method::kNibblesInHalves;
  static constexpr int64_t kVectorBytes = kLanes * sizeof(int32_t);

  HWY_INLINE Tile(const BlockMatrix& b, int64_t column, int64_t columns) {
    const int64_t words = kHasNibbles ? DivideUp(b.k, 8) : DivideUp(b.k, 4);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      // Vectors past the last column repeat the first.
      const int64_t j = column + (v * kLanes < columns ? v * kLanes : 0);
      const int64_t panel = j / kPanelColumns;
      words_[v] = b.words + (panel * words * kPanelColumns) + (j % kPanelColumns);
      blocks_[v] = (panel * b.Blocks() * kPanelColumns) + (j % kPanelColumns);
    }
  }

  HWY_INLINE void Multiply(const BlockMatrix& b, Strip& s, float* totals) {
    ForEach([&](int r, int v)
                HWY_ATTR { StoreFloats(Splat(0), totals + (r * kColumnStep) + (v * kLanes)); });
    const int64_t words = kHasNibbles ? DivideUp(b.k, 8) : DivideUp(b.k, 4);
    const BytePiece* pieces = s.pieces;
    int64_t block = -kPanelColumns;
    int64_t left_in_block = 0;
    HWY_ALIGN float scales[kVectors * kLanes];
    for (int64_t word = 0; word < words; word += s.piece_words, pieces += kRows) {
      if (--left_in_block < 0) {
        left_in_block = s.pieces_per_block - 1;
        block += kPanelColumns;
        Prefetch(s.scales_ahead, kVectors * kLanes * b.scales.ElementBytes());
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          StoreFloats(LoadStored(b.scales, blocks_[v] + block), scales + (v * kLanes));
        }
      }
      const int64_t count = std::min(s.piece_words, words - word);
      const auto add_piece = [&]<int kShift>() HWY_ATTR {
        SumPiece<kShift>(pieces, word, count, s.words_ahead);
        if (b.zero_points != nullptr) [[unlikely]] {
          MoveToZeroPoints<kShift>(pieces, b.zero_points + block);
        }
        AddToTotals<kShift>(pieces, scales, totals);
      };
      add_piece.template operator()<0>();
      if constexpr (kMethod == Method::kBytesInHalves) add_piece.template operator()<4>();
    }
  }

  // The part of a level that one pass multiplies.
  static constexpr int32_t kMask = kInHalves ? 15 : 255;
  template <int kShift>
  static constexpr int32_t kMiddle = ((kHasNibbles ? 8 : 128) >> kShift) & kMask;

  static HWY_INLINE void Prefetch(uintptr_t& ahead, int64_t bytes) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < bytes; i += 64) (kRows <= 2 ? PrefetchToL1 : PrefetchToL2)(ahead + i);
    ahead += bytes;
  }

  // The sums are those of the levels less the middle one.
  template <int kShift>
  HWY_INLINE void SumPiece(const BytePiece* pieces, int64_t first, int64_t count,
                           uintptr_t& ahead) {
    const auto offset = [&](int r) HWY_ATTR {
      return hn::Set(IntTag(), pieces[r].negated_sum * kMiddle<kShift>);
    };
    constexpr bool kStartsAtZero = kInHalves || kMethod == Method::kBytesSigned;
    ForEach([&](int r, int v)
                HWY_ATTR { sums_[r][v] = kStartsAtZero ? hn::Zero(IntTag()) : offset(r); });
    if (count <= 0) __builtin_unreachable();
    const auto* levels = reinterpret_cast<const char*>(pieces);
    int64_t place = first * kPanelColumns;
#pragma GCC unroll 1
    for (; count > 0; --count) {
      Opaque(place);
      if constexpr (kShift == 0) Prefetch(ahead, kVectors * kVectorBytes);
      AddProducts<kShift>(levels, place);
      if constexpr (kHasNibbles) {
        // Loading again takes no register.
        Opaque(place);
        AddProducts<4>(levels + (BytePiece::kMaxValues / 2), place);
      }
      levels += sizeof(int32_t);
      place += kPanelColumns;
    }
    if constexpr (kInHalves) {
      ForEach([&](int r, int v) HWY_ATTR {
        sums_[r][v] = DotOfHalves(sums_[r][v], hn::Set(IntTag(), 0x10001)) + offset(r);
      });
    }
  }

  template <int kShift>
  HWY_INLINE void AddProducts(const char* levels, int64_t place) {
    Ints weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      weights[v] = hn::LoadU(IntTag(), words_[v] + place);
      if constexpr (kShift > 0) weights[v] = hn::ShiftRight<kShift>(weights[v]);
      if constexpr (kHasNibbles || kInHalves) weights[v] &= hn::Set(IntTag(), 0x0f0f0f0f);
      if constexpr (kMethod == Method::kBytesSigned) weights[v] ^= hn::Set(IntTag(), ~0x7f7f7f7f);
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      int32_t four = 0;
      std::memcpy(&four, levels + (r * sizeof(BytePiece)), sizeof(four));
      const Ints x = hn::Set(IntTag(), four);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kIsSigned) {
          AddSignedDotProduct(weights[v], x, sums_[r][v]);
        } else {
          (kInHalves ? AddDotInHalves : AddDotProduct)(weights[v], x, sums_[r][v]);
        }
      }
    }
  }

  // In integers, so that a weight of 0 adds exactly nothing.
  template <int kShift>
  HWY_INLINE void MoveToZeroPoints(const BytePiece* pieces, const uint8_t* zero_points) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Ints points = hn::ShiftRight<kShift>(LoadLevels(zero_points + blocks_[v]));
      const Ints change = (points & hn::Set(IntTag(), kMask)) - hn::Set(IntTag(), kMiddle<kShift>);
      const Ints low_half = change & hn::Set(IntTag(), 0xffff);
      Opaque(pieces);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        sums_[r][v] += DotOfHalves(low_half, hn::Set(IntTag(), pieces[r].negated_sum));
      }
    }
  }

  template <int kShift>
  HWY_INLINE void AddToTotals(const BytePiece* pieces, const float* scales, float* totals) {
    // In memory, where they take none of the registers that the sums need.
    if constexpr (kRows > 1) Opaque(scales);
    ForEach([&](int r, int v) HWY_ATTR {
      Floats product = hn::ConvertTo(FloatTag(), sums_[r][v]) * LoadFloats(scales + (v * kLanes));
      if constexpr (kShift > 0) product *= Splat(1 << kShift);
      float* const total = totals + (r * kColumnStep) + (v * kLanes);
      StoreFloats(hn::MulAdd(product, Splat(pieces[r].scale), LoadFloats(total)), total);
    });
  }

  template <typename Visit>
  static HWY_INLINE void ForEach(const Visit& visit) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) visit(i / kVectors, i % kVectors);
  }

  const int32_t* words_[kVectors];
  int64_t blocks_[kVectors];
  Ints sums_[kRows][kVectors];
};

using TileFunction = void (*)(const BlockMatrix&, const Strip&, int64_t, int64_t, float*);
using Tiles = std::array<TileFunction, kStripRows>;

template <Method kMethod, int... kIndices>
constexpr Tiles MakeTiles(std::integer_sequence<int, kIndices...> /*rows*/) {
  return {Tile<kMethod, kIndices + 1>::Run...};
}

template <Method kMethod>
constexpr Tiles kTiles = MakeTiles<kMethod>(std::make_integer_sequence<int, kStripRows>());

const Tiles& TilesFor(const BlockMatrix& b) {
#if HWY_TARGET <= HWY_AVX2
  if (!HasVnni()) {
    return b.bits == 4 ? kTiles<Method::kNibblesInHalves> : kTiles<Method::kBytesInHalves>;
  }
#elif HWY_TARGET == HWY_NEON
  if (ThisCpu().arm_dot) {
    return b.bits == 4 ? kTiles<Method::kNibblesSigned> : kTiles<Method::kBytesSigned>;
  }
#endif
  return b.bits == 4 ? kTiles<Method::kNibbles> : kTiles<Method::kBytes>;
}

// All strips of a block's rows pass over its columns, and meanwhile fetch the next block's.
void MultiplyBlock(const GemmArgs& args, const BlockMatrix& b, const GemmBlock& block,
                   const BytePiece* rounded) {
  const Tiles& tiles = TilesFor(b);
  const int64_t values = ValuesPerPiece(b);
  const int64_t pieces = DivideUp(b.k, values);
  // A single row reads the weights in order, and looks a fixed way ahead.
  constexpr int64_t kBytesAhead = 8192;
  const int64_t next =
      block.column + (args.m == 1 ? DivideUp(kBytesAhead, b.Words() * 4) : kColumnStep);
  Strip strip{.piece_words = values / b.RowsPerWord(),
              .pieces_per_block = DivideUp(b.block_size, values),
              .words_ahead = reinterpret_cast<uintptr_t>(b.words) + (next * b.Words() * 4),
              .scales_ahead = b.scales.AddressOf(next * b.Blocks())};
  GemmBlock part = block;
  for (; part.row < block.row + block.rows; part.row += part.rows) {
    part.rows = std::min<int64_t>(kStripRows, args.m - part.row);
    strip.pieces = rounded + (part.row * pieces);
    HWY_ALIGN float totals[kStripRows * kColumnStep];
    tiles[part.rows - 1](b, strip, block.column, block.columns, totals);
    FinishBlock(args, part, totals);
  }
}

void MultiplyByteRows(const GemmArgs& args, const BlockMatrix& b, void* scratch, ThreadPool& pool) {
  auto* const rounded = static_cast<BytePiece*>(scratch);
  const int64_t pieces = DivideUp(b.k, ValuesPerPiece(b));
  const int64_t strips = DivideUp(args.m, kStripRows);
  pool.ParallelFor(strips, kStripRows * b.k, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kStripRows; first < end * kStripRows; first += kStripRows) {
      const int64_t rows = std::min<int64_t>(kStripRows, args.m - first);
      for (int64_t row = 0; row < rows; ++row) {
        RoundRow(args.a + ((first + row) * args.a_stride), b, rounded + (first * pieces) + row,
                 rows);
      }
    }
  });

  // A block's rounded rows stay in L2.
  constexpr int64_t kBlockBytes = 192 << 10;
  const double work =
      static_cast<double>(std::max<int64_t>(args.m, 2) * args.n) * static_cast<double>(args.k);
  const int threads = ThreadsWorthUsing(&pool, work);
  const int64_t fitting =
      std::max<int64_t>(kBlockBytes / (pieces * kStripRows * sizeof(BytePiece)), 8);
  int64_t row_blocks = DivideUp(strips, fitting);
  if (strips >= 8 * threads) row_blocks = RoundUpTo(row_blocks, threads);
  const int64_t column_blocks = DivideUp(args.n, kColumnStep);
  RunTasks(&pool, threads, row_blocks * column_blocks, [&](int64_t task, int /*worker*/) {
    const auto row_at = [&](int64_t index) {
      return std::min(args.m, strips * index / row_blocks * kStripRows);
    };
    const int64_t row = row_at(task / column_blocks);
    const int64_t column = task % column_blocks * kColumnStep;
    MultiplyBlock(args, b,
                  {row, row_at((task / column_blocks) + 1) - row, column,
                   std::min(kColumnStep, args.n - column)},
                  rounded);
  });
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

int64_t ByteRowsScratch(int64_t m, const BlockMatrix& b) {
  return m * DivideUp(b.k, ValuesPerPiece(b)) * int64_t{sizeof(BytePiece)};
}

void MultiplyByteRows(const GemmArgs& args, const BlockMatrix& b, void* scratch, ThreadPool& pool) {
  SIMD_DISPATCH(MultiplyByteRows)(args, b, scratch, pool);
}

}  // namespace openatc
#endif
