// The transpose of one matrix. The rows of the "long" side, whose stride is the larger, are walked
// a few at a time. The other side is covered in bands that stay in the cache until all their lines
// are whole.
#include <algorithm>
#include <cstring>

#include "kernels/simd/simd.h"
#include "kernels/vector/transpose.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/transpose_floats.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The part of a matrix that starts at some row and column of the source.
struct Corner {
  Corner At(int64_t row, int64_t column) const {
    return {from + (row * from_stride) + column, from_stride, to + (column * to_stride) + row,
            to_stride};
  }

  const float* from;
  int64_t from_stride;
  float* to;
  int64_t to_stride;
};

void MoveElements(Corner m, int64_t rows, int64_t columns) {
  const bool along_rows = columns >= rows;
  const int64_t from_step = along_rows ? 1 : m.from_stride;
  const int64_t to_step = along_rows ? m.to_stride : 1;
  for (int64_t i = 0; i < std::min(rows, columns); ++i) {
    const Corner line = along_rows ? m.At(i, 0) : m.At(0, i);
#pragma GCC unroll 4
    for (int64_t j = 0; j < std::max(rows, columns); ++j) {
      std::memcpy(line.to + (j * to_step), line.from + (j * from_step), sizeof(float));
    }
  }
}

#if HWY_TARGET == HWY_SCALAR
void MoveMatrix(Corner m, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 32;
  for (int64_t row = 0; row < rows; row += kSide) {
    for (int64_t column = 0; column < columns; column += kSide) {
      MoveElements(m.At(row, column), std::min(kSide, rows - row),
                   std::min(kSide, columns - column));
    }
  }
}
#else
// A band has this many floats, or kLeastBand along the long side's rows if that is more.
constexpr int64_t kBandFloats = 16384;
constexpr int64_t kLeastBand = 128;
// How far ahead of a tile its cache lines are asked for, in floats along the long side's rows.
constexpr int64_t kAhead = 64;
// A smaller matrix is probably in the cache.
constexpr int64_t kLeastToPrefetch = 32768;
constexpr int64_t kLineFloats = 16;

using QuadTag = hn::FixedTag<float, 4>;

// Transposes 4 x 4 floats within each 128 bits, where shuffles are cheapest.
template <typename D>
HWY_INLINE void TransposeQuads(D d, hn::Vec<D>* v) {
  const hn::Repartition<double, D> pairs;
  const auto a = hn::BitCast(pairs, hn::InterleaveLower(d, v[0], v[1]));
  const auto b = hn::BitCast(pairs, hn::InterleaveLower(d, v[2], v[3]));
  const auto e = hn::BitCast(pairs, hn::InterleaveUpper(d, v[0], v[1]));
  const auto f = hn::BitCast(pairs, hn::InterleaveUpper(d, v[2], v[3]));
  v[0] = hn::BitCast(d, hn::InterleaveLower(pairs, a, b));
  v[1] = hn::BitCast(d, hn::InterleaveUpper(pairs, a, b));
  v[2] = hn::BitCast(d, hn::InterleaveLower(pairs, e, f));
  v[3] = hn::BitCast(d, hn::InterleaveUpper(pairs, e, f));
}

// A vector whose groups of four floats lie `stride` apart in memory.
template <typename D>
HWY_INLINE hn::Vec<D> LoadQuads(D d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    const float* upper = from + (static_cast<int64_t>(hn::MaxLanes(half)) / 4 * stride);
    return hn::Combine(d, LoadQuads(half, upper, stride), LoadQuads(half, from, stride));
  }
}

template <typename D>
HWY_INLINE void StoreQuads(hn::Vec<D> v, D d, float* to, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    hn::StoreU(v, d, to);
  } else {
    const hn::Half<D> half;
    StoreQuads(hn::LowerHalf(half, v), half, to, stride);
    StoreQuads(hn::UpperHalf(half, v), half,
               to + (static_cast<int64_t>(hn::MaxLanes(half)) / 4 * stride), stride);
  }
}

// Four vectors from the long side's rows, or to them.
template <bool kSourceIsLong, typename D>
HWY_INLINE void MoveSlab(D d, Corner m) {
  hn::Vec<D> v[4];
#pragma GCC unroll 4
  for (int64_t i = 0; i < 4; ++i) {
    const float* from = m.from + (i * m.from_stride);
    v[i] = kSourceIsLong ? hn::LoadU(d, from) : LoadQuads(d, from, 4 * m.from_stride);
  }
  TransposeQuads(d, v);
#pragma GCC unroll 4
  for (int64_t i = 0; i < 4; ++i) {
    if constexpr (kSourceIsLong) {
      StoreQuads(v[i], d, m.to + (i * m.to_stride), 4 * m.to_stride);
    } else {
      hn::StoreU(v[i], d, m.to + (i * m.to_stride));
    }
  }
}

// Leaves the even groups of four floats of both vectors in the first, and the odd in the second.
HWY_INLINE void PartQuads([[maybe_unused]] Floats& first, [[maybe_unused]] Floats& second) {
#if HWY_TARGET <= HWY_AVX3
  const Floats even{_mm512_shuffle_f32x4(first.raw, second.raw, 0x88)};
  second = Floats{_mm512_shuffle_f32x4(first.raw, second.raw, 0xdd)};
  first = even;
#elif HWY_TARGET <= HWY_AVX2
  const Floats even = hn::ConcatLowerLower(FloatTag(), second, first);
  second = hn::ConcatUpperUpper(FloatTag(), second, first);
  first = even;
#endif
}

template <int64_t kApart>
HWY_INLINE void PartRows(Floats* rows) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < kLanes / 2; ++i) {
    Floats* pair = rows + (i / kApart * 2 * kApart) + (i % kApart);
    PartQuads(pair[0], pair[kApart]);
  }
}

// kLanes x kLanes. Each row is read or written at once, so rows that share a cache set do no harm.
HWY_INLINE void MoveTile(Corner m) {
  Floats v[kLanes];
#pragma GCC unroll 16
  for (Floats& row : v) {
    row = LoadFloats(m.from);
    m.from += m.from_stride;
    asm("" : "+r"(m.from));  // or g++ keeps an address for each row, and spills them
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kLanes; i += 4) TransposeQuads(FloatTag(), v + i);
  if constexpr (kLanes >= 8) PartRows<4>(v);
  if constexpr (kLanes >= 16) PartRows<8>(v);
#pragma GCC unroll 16
  for (const Floats& row : v) {
    StoreFloats(row, m.to);
    m.to += m.to_stride;
    asm("" : "+r"(m.to));
  }
}

HWY_INLINE void PrefetchRows(const float* row, int64_t stride) {
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) {
    __builtin_prefetch(row, 0, 2);
    row += stride;
    asm("" : "+r"(row));
  }
}

// The long side has `lines` rows of `length` floats, where lines >= 4 and length >= kLanes. Where a
// size is not whole, the last step overlaps the one before it.
template <bool kSourceIsLong>
void MoveBands(Corner m, int64_t lines, int64_t length) {
  const auto at = [m](int64_t line, int64_t i) {
    return kSourceIsLong ? m.At(line, i) : m.At(i, line);
  };
  const int64_t band = std::max(kLeastBand, kBandFloats / lines / kLineFloats * kLineFloats);
  const bool prefetches = lines * length >= kLeastToPrefetch && length >= kAhead;
  // Tiles take the lines but for a rest of up to half a tile.
  const int64_t tiled = lines < kLanes ? 0 : (lines + (kLanes / 2) - 1) / kLanes * kLanes;
  for (int64_t begin = 0; begin < length; begin += band) {
    const int64_t end = std::min(length, begin + band);
    for (int64_t strip = 0; strip < tiled; strip += kLanes) {
      const int64_t line = std::min(strip, lines - kLanes);
      // Where the walk goes on after this strip.
      const bool is_last = strip + kLanes >= tiled;
      const int64_t next_line = is_last ? 0 : std::min(strip + kLanes, lines - kLanes);
      const int64_t next_shift = is_last ? 0 : begin - end;
      for (int64_t i = begin; i < end; i += kLanes) {
        if (prefetches) {
          const bool turns = i + kAhead >= end;
          const int64_t ahead = std::min(i + kAhead + (turns ? next_shift : 0), length - kLanes);
          const Corner soon = at(turns ? next_line : line, ahead);
          PrefetchRows(soon.from, m.from_stride);
          PrefetchRows(soon.to, m.to_stride);
        }
        MoveTile(at(line, std::min(i, length - kLanes)));
      }
    }
    for (int64_t i = begin; tiled < lines && i < end; i += kLanes) {
      for (int64_t line = tiled; line < lines; line += 4) {
        MoveSlab<kSourceIsLong>(FloatTag(),
                                at(std::min(line, lines - 4), std::min(i, length - kLanes)));
      }
    }
  }
}

// Undoes Evens and Odds.
HWY_INLINE void Zip(Floats evens, Floats odds, Floats& first, Floats& second) {
#if HWY_TARGET <= HWY_AVX3
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const Ints high = Ints{low} + hn::Set(IntTag(), 8);
  first = Floats{_mm512_permutex2var_ps(evens.raw, low, odds.raw)};
  second = Floats{_mm512_permutex2var_ps(evens.raw, high.raw, odds.raw)};
#else
  first = hn::InterleaveLower(FloatTag(), evens, odds);
  second = hn::InterleaveUpper(FloatTag(), evens, odds);
  PartQuads(first, second);
#endif
}

// kLanes pixels of 2, 4 or 8 channels, between planes and pixels without gaps.
template <bool kFromPlanes, int64_t kChannels>
HWY_INLINE void ShufflePixels(Corner m) {
  Floats v[kChannels];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kChannels; ++i) {
    v[i] = LoadFloats(m.from + (i * (kFromPlanes ? m.from_stride : kLanes)));
  }
#pragma GCC unroll 3
  for (int64_t round = 1; round < kChannels; round *= 2) {
    Floats next[kChannels];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kChannels / 2; ++i) {
      if constexpr (kFromPlanes) {
        Zip(v[i], v[i + (kChannels / 2)], next[2 * i], next[(2 * i) + 1]);
      } else {
        next[i] = Evens(v[2 * i], v[(2 * i) + 1]);
        next[i + (kChannels / 2)] = Odds(v[2 * i], v[(2 * i) + 1]);
      }
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < kChannels; ++i) v[i] = next[i];
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kChannels; ++i) {
    StoreFloats(v[i], m.to + (i * (kFromPlanes ? kLanes : m.to_stride)));
  }
}

template <bool kFromPlanes, int64_t kChannels>
void MovePixels(Corner m, int64_t pixels) {
  const FloatTag d;
  for (int64_t i = 0; i < pixels; i += kLanes) {
    const int64_t first = std::min(i, pixels - kLanes);
    const Corner p = kFromPlanes ? m.At(0, first) : m.At(first, 0);
    if constexpr (kChannels != 3) {
      ShufflePixels<kFromPlanes, kChannels>(p);
    } else if constexpr (kFromPlanes) {
      hn::StoreInterleaved3(LoadFloats(p.from), LoadFloats(p.from + p.from_stride),
                            LoadFloats(p.from + (2 * p.from_stride)), d, p.to);
    } else {
      Floats v[3];
      hn::LoadInterleaved3(d, p.from, v[0], v[1], v[2]);
      for (int64_t c = 0; c < 3; ++c) StoreFloats(v[c], p.to + (c * p.to_stride));
    }
  }
}

template <bool kSourceIsLong>
void MoveLines(Corner m, int64_t lines, int64_t length) {
  if (lines == (kSourceIsLong ? m.to_stride : m.from_stride)) {
    if (lines == 1) return static_cast<void>(std::memcpy(m.to, m.from, length * sizeof(float)));
    if (lines == 2) return MovePixels<kSourceIsLong, 2>(m, length);
    if (lines == 3) return MovePixels<kSourceIsLong, 3>(m, length);
    if (lines == 4) return MovePixels<kSourceIsLong, 4>(m, length);
    if (lines == 8 && kLanes > 8) return MovePixels<kSourceIsLong, 8>(m, length);
  }
  if (lines >= 4) return MoveBands<kSourceIsLong>(m, lines, length);
  MoveElements(m, kSourceIsLong ? lines : length, kSourceIsLong ? length : lines);
}

void MoveMatrix(Corner m, int64_t rows, int64_t columns) {
  if (columns >= kLanes && (rows < kLanes || m.from_stride > m.to_stride)) {
    return MoveLines<true>(m, rows, columns);
  }
  if (rows >= kLanes) return MoveLines<false>(m, columns, rows);
  if (rows < 4 || columns < 4) return MoveElements(m, rows, columns);
  for (int64_t row = 0; row < rows; row += 4) {
    for (int64_t column = 0; column < columns; column += 4) {
      MoveSlab<true>(QuadTag(), m.At(std::min(row, rows - 4), std::min(column, columns - 4)));
    }
  }
}
#endif

void TransposeFloats(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                     float* to, int64_t to_stride) {
  MoveMatrix({from, from_stride, to, to_stride}, rows, columns);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void TransposeFloats(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                     float* to, int64_t to_stride) {
  SIMD_DISPATCH(TransposeFloats)(from, rows, columns, from_stride, to, to_stride);
}

}  // namespace openatc
#endif
