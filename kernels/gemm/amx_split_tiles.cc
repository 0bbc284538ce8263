// Products in float32 on the matrix unit. Each factor is cut, exactly, into three bfloat16 pieces:
//
//   (a0 + a1 + a2) * (b0 + b1 + b2) = a0*b0 + a0*b1 + a1*b0 + a1*b1 + a0*b2 + a2*b0 + ...
//
// The six products are exact, and the three left out are each under 2^-24 of the whole. The unit
// drops denormals, so it takes paired weights, which are scaled, and only rows of moderate size.
#include <array>
#include <limits>

#include "kernels/gemm/paired_weights.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/amx_split_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/amx_sweep-inl.h"
#include "kernels/simd/bf16-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int64_t kPieces = 3;
// A word holds the pieces of values j and j + 16 of a step, so that no value changes its lane.
constexpr int64_t kStepValues = 2 * kLanes;
// The least that a row's values add up to, each weighed by the weights that read it. What the unit
// drops is then under 2^-70 of that.
constexpr float kMinRowSize = 0x1p-40F;

// To the nearest, so that what remains has either sign, and the products left out do not add up.
HWY_INLINE Floats LeadingPiece(Floats x) {
  return HighHalves(
      hn::BitCast(FloatTag(), hn::BitCast(BitsTag(), x) + hn::Set(BitsTag(), 0x8000)));
}

HWY_INLINE void StoreWords(Floats low, Floats high, char* to) {
  const __m512i upper_bytes = _mm512_set4_epi32(0x0f0e, 0x0b0a, 0x0706, 0x0302);
  _mm512_store_si512(to, _mm512_mask_shuffle_epi8(_mm512_castps_si512(high.raw), 0x3333333333333333,
                                                  _mm512_castps_si512(low.raw), upper_bytes));
}

HWY_INLINE void StorePieces(Floats low, Floats high, char* to, int64_t piece_stride) {
#pragma GCC unroll 2
  for (int64_t piece = 0; piece + 1 < kPieces; ++piece, to += piece_stride) {
    const Floats low_piece = LeadingPiece(low);
    const Floats high_piece = LeadingPiece(high);
    StoreWords(low_piece, high_piece, to);
    low -= low_piece;
    high -= high_piece;
  }
  StoreWords(low, high, to);
}

// Holds an array [step][piece][panel] of tiles, and fills a second one while the unit works.
class SplitWeights {
 public:
  static constexpr int64_t kStepRun = kStepValues;
  static constexpr int64_t kHeldSteps = 3;

  SplitWeights(const GemmSweep& s, char* room)
      : b_(s.b),
        panel_stride_(s.panel_stride),
        depth_(s.a.run),
        held_(room),
        filling_(room + (kHeldSteps * kStepBytes)) {}

  HWY_INLINE void Fetch(const AmxPart& part) {
    next_ = part;
    next_b_ = b_ + (part.column / kPanelColumns * panel_stride_);
    done_ = 0;
    count_ = (part.end - part.begin) * kAmxSide;
  }

  HWY_INLINE void Hold() {
    while (done_ < count_) SplitSome();
    std::swap(held_, filling_);
    begin_ = next_.begin;
  }

  // Each product shares a factor with the one before, and the small ones come first, so that a
  // factor of 1 gives back the other one exactly.
  template <typename Block>
  HWY_INLINE void Multiply(const Block::Operand& rows, int64_t step) {
    const auto a = [&](int64_t piece) -> Block::Operand {
      return {rows.data + (((step * kPieces) + piece) * kAmxRowBytes), rows.stride, rows.second};
    };
    const auto b = [&](int64_t piece) -> Block::Operand {
      return {held_ + ((step - begin_) * kStepBytes) + (piece * kPieceBytes), kAmxRowBytes,
              kAmxTileBytes};
    };
    const auto meanwhile = [&]() HWY_ATTR {
      if (done_ < count_) SplitSome();
    };
    Block::template Add<true, true>(a(0), b(2));
    meanwhile();
    Block::template Add<false, true>(a(0), b(1));
    meanwhile();
    Block::template Add<true, false>(a(1), b(1));
    meanwhile();
    Block::template Add<false, true>(a(1), b(0));
    meanwhile();
    Block::template Add<true, false>(a(2), b(0));
    meanwhile();
    Block::template Add<true, false>(a(0), b(0));
    meanwhile();
  }

 private:
  static constexpr int64_t kPieceBytes = 2 * kAmxTileBytes;
  static constexpr int64_t kStepBytes = kPieces * kPieceBytes;
  static constexpr int64_t kRowsAtOnce = 4;
  static_assert(kPairedStep % kRowsAtOnce == 0);

  HWY_INLINE void SplitSome() {
    const uint64_t step = done_ / kAmxSide;
    const uint64_t panel = done_ / kAmxRows % 2;
    const int64_t k = ((next_.begin + step) * kStepValues) + (done_ % kAmxRows);
    char* to = filling_ + (step * kStepBytes) + (done_ % kAmxSide * kAmxRowBytes);
    done_ += kRowsAtOnce;
    if (panel == 1 && next_.columns <= kPanelColumns) return;
    alignas(64) static constexpr float kZeros[kRowsAtOnce * kPanelColumns] = {};
    const auto rows_at = [&](int64_t row) {
      return row < depth_ ? next_b_ + (panel * panel_stride_) + (row * kPanelColumns) : kZeros;
    };
    const float* low = rows_at(k);
    const float* high = rows_at(k + kAmxRows);
#pragma GCC unroll 4
    for (int64_t j = 0; j < kRowsAtOnce; ++j) {
      StorePieces(LoadFloats(low + (j * kPanelColumns)), LoadFloats(high + (j * kPanelColumns)),
                  to + (j * kAmxRowBytes), kPieceBytes);
    }
  }

  const float* b_;
  int64_t panel_stride_;
  int64_t depth_;
  char* held_;
  char* filling_;
  int64_t begin_ = 0;
  AmxPart next_;
  const float* next_b_ = nullptr;
  // In rows of tiles.
  uint64_t done_ = 0;
  uint64_t count_ = 0;
};

HWY_INLINE void CopyRow(const IndirectRows& a, int64_t row, float* to) {
  for (int64_t segment = 0; segment < a.segments; ++segment, to += a.run) {
    const float* from = a.table[(segment * a.table_stride) + row] + a.offset;
    ForEachVector(0, a.run, [&](int64_t i, auto access) HWY_ATTR {
      access.Store(access.Load(from + i), to + i);
    });
  }
}

// Adds to `sizes`, which is not finite if a value, or its leading piece, is not.
HWY_INLINE void SplitRun(const float* from, int64_t count, const float* weights, char* to,
                         Floats& sizes) {
  const auto step = [&](int64_t i, auto first, auto second) HWY_ATTR {
    const Floats low = first.Load(from + i);
    const Floats high = second.Load(from + i + kLanes);
    StorePieces(low, high, to + (i / kStepValues * kPieces * kAmxRowBytes), kAmxRowBytes);
    sizes += hn::MulAdd(hn::Abs(LeadingPiece(low)), first.Load(weights + i),
                        hn::Abs(LeadingPiece(high)) * second.Load(weights + i + kLanes));
  };
  int64_t i = 0;
  for (; i + kStepValues <= count; i += kStepValues) step(i, WholeVector(), WholeVector());
  if (i < count)
    step(i, EdgeVector(count - i), EdgeVector(std::max<int64_t>(0, count - i - kLanes)));
}

HWY_INLINE bool IsZero(const float* row, int64_t count) {
  bool is_zero = true;
  ForEachVector(0, count, [&](int64_t i, auto access) HWY_ATTR {
    is_zero &= hn::AllTrue(FloatTag(), hn::Eq(access.Load(row + i), Splat(0)));
  });
  return is_zero;
}

[[gnu::flatten]] int64_t SplitRows(const IndirectRows& shared, const float* row_weights,
                                   const StagedRows& to, RowFactors& factors) {
  const IndirectRows a = shared;  // a copy, which the stores cannot change
  const int64_t depth = a.segments * a.run;
  alignas(64) std::array<float, kPairedSliceDepth + kStepValues> joined;
  int64_t admitted = 0;
  int64_t refused = to.count;
  for (int64_t row = 0; row < to.count; ++row) {
    char* pieces = reinterpret_cast<char*>(to.data + (admitted * to.stride));
    Floats sizes = Splat(0);
    if (a.segments > 1 && a.run % kStepValues != 0) {
      CopyRow(a, row, joined.data());
      SplitRun(joined.data(), depth, row_weights, pieces, sizes);
    } else {
      for (int64_t segment = 0, k = 0; segment < a.segments; ++segment, k += a.run) {
        SplitRun(a.table[(segment * a.table_stride) + row] + a.offset, a.run, row_weights + k,
                 pieces + (k / kStepValues * kPieces * kAmxRowBytes), sizes);
      }
    }
    const float size = SumLanes(sizes);
    bool is_admitted = size >= kMinRowSize && size <= std::numeric_limits<float>::max();
    if (!is_admitted) [[unlikely]] {
      CopyRow(a, row, joined.data());
      is_admitted = IsZero(joined.data(), depth);
      if (!is_admitted) std::copy_n(joined.data(), depth, to.data + ((refused - 1) * to.stride));
    }
    factors.places[is_admitted ? admitted++ : --refused] = static_cast<int32_t>(row);
  }
  return admitted;
}

}  // namespace

PairedTiles AmxSplitTiles() {
  return {SweepOnAmx<SplitWeights>, SplitRows, kAmxRows, true, kPairedSliceDepth * kPieces / 2};
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace openatc {

PairedTiles AmxSplitTiles() { return N_AVX3::AmxSplitTiles(); }

}  // namespace openatc
#endif
