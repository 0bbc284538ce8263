// A few rows multiply the levels as they unpack them, and are bound by reading those.
// More rows repay widening a slice of the weights for the float kernel.
#include "kernels/gemm/block_gemm.h"

#include <algorithm>
#include <cstdint>

#include "kernels/gemm/block_rows.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/block_gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats ZeroPoints(const BlockMatrix& b, int64_t place) {
  if (b.zero_points == nullptr) return Splat(static_cast<float>(1 << (b.bits - 1)));
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, IntTag>(), b.zero_points + place);
  return hn::ConvertTo(FloatTag(), hn::PromoteTo(IntTag(), bytes));
}

// In each lane, the sum of the products of its signed halves.
HWY_INLINE Ints DotOfHalves(Ints a, Ints b) {
#if HWY_TARGET <= HWY_AVX3
  return Ints{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET <= HWY_AVX2
  return Ints{_mm256_madd_epi16(a.raw, b.raw)};
#else
  const auto low = [](Ints x) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  return (low(a) * low(b)) + (hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b));
#endif
}

// The dot products of a piece of a row with a vector of columns. A level is masked where it lies in
// its half of the word, and its sum is shifted down once at the end.
template <int kBits>
class FloatSums {
 public:
  using Operand = float;
  static constexpr int kOperandsPerWord = 32 / kBits;

  HWY_INLINE void Clear() {
    for (Floats& sum : sums_) sum = Splat(0);
  }

  HWY_INLINE void Add(Ints word, const float* a) {
    const Ints upper = hn::ShiftRight<16>(word);
#pragma GCC unroll 8
    for (int i = 0; i < kOperandsPerWord; ++i) {
      const Ints mask = hn::Set(IntTag(), ((1 << kBits) - 1) << ShiftOf(i));
      const Ints level = (i < kOperandsPerWord / 2 ? word : upper) & mask;
      Floats& sum = sums_[i % kSums];
      sum = hn::MulAdd(Splat(a[i]), hn::ConvertTo(FloatTag(), level), sum);
    }
  }

  HWY_INLINE Floats Total() const {
    Floats total = sums_[0];
#pragma GCC unroll 4
    for (int i = 1; i < kSums; ++i) {
      total = hn::MulAdd(sums_[i], Splat(1.0F / static_cast<float>(1 << ShiftOf(i))), total);
    }
    return total;
  }

 private:
  static constexpr int kSums = 4;
  static constexpr int ShiftOf(int index) { return index * kBits % 16; }

  Floats sums_[kSums];
};

// The same for a row of 16-bit integers, in half the instructions.
template <int kBits>
class IntegerSums {
 public:
  using Operand = int32_t;
  static constexpr int kOperandsPerWord = 16 / kBits;

  HWY_INLINE void Clear() { plain_ = sixteenfold_ = hn::Zero(IntTag()); }

  HWY_INLINE void Add(Ints word, const int32_t* pairs) {
    const Ints upper_bytes = hn::ShiftRight<8>(word);
    const auto term = [&](Ints bytes, int32_t mask, int pair) HWY_ATTR {
      return DotOfHalves(bytes & hn::Set(IntTag(), mask), hn::Set(IntTag(), pairs[pair]));
    };
    if constexpr (kBits == 8) {
      plain_ += term(word, 0xff00ff, 0) + term(upper_bytes, 0xff00ff, 1);
    } else {
      plain_ += term(word, 0x0f000f, 0) + term(upper_bytes, 0x0f000f, 2);
      sixteenfold_ += term(word, 0xf000f0, 1) + term(upper_bytes, 0xf000f0, 3);
    }
  }

  HWY_INLINE Floats Total() const {
    return hn::ConvertTo(FloatTag(), plain_ + hn::ShiftRight<4>(sixteenfold_));
  }

 private:
  Ints plain_;
  Ints sixteenfold_;
};

template <typename Sums>
[[gnu::flatten]] void MultiplyPieces(const BlockMatrix& matrix, int64_t panel, const StagedRow& a,
                                     float* c) {
  constexpr int kVectors = kPanelColumns / kLanes;
  constexpr uintptr_t kPrefetchBytes = 4096;
  const BlockMatrix b = matrix;
  const int32_t* levels = b.words + (panel * b.Words() * kPanelColumns);
  const auto* operands = static_cast<const typename Sums::Operand*>(a.values);
  const int64_t first_block = panel * b.Blocks();
  Floats totals[kVectors];
  for (Floats& total : totals) total = Splat(0);
  for (const RowPiece* piece = a.pieces; piece != a.pieces_end; ++piece) {
    Sums sums[kVectors];
    for (auto& sum : sums) sum.Clear();
#pragma GCC unroll 1
    for (int word = piece->words; word > 0; --word) {
      PrefetchToL2(reinterpret_cast<uintptr_t>(levels) + kPrefetchBytes);
      for (int v = 0; v < kVectors; ++v) {
        sums[v].Add(hn::LoadU(IntTag(), levels + (v * kLanes)), operands);
      }
      levels += kPanelColumns;
      operands += Sums::kOperandsPerWord;
    }
    const int64_t place = (first_block + piece->block) * kPanelColumns;
    PrefetchToL2(reinterpret_cast<uintptr_t>(b.scales + place) + (kPrefetchBytes / 4));
    for (int v = 0; v < kVectors; ++v) {
      const Floats centred =
          hn::NegMulAdd(ZeroPoints(b, place + (v * kLanes)), Splat(piece->sum), sums[v].Total());
      totals[v] = hn::MulAdd(centred * LoadFloats(b.scales + place + (v * kLanes)),
                             Splat(piece->scale), totals[v]);
    }
  }
  for (int v = 0; v < kVectors; ++v) StoreFloats(totals[v], c + (v * kLanes));
}

void MultiplyPanel(const BlockMatrix& b, int64_t panel, const StagedRow& a, float* c) {
  if (b.may_round_rows) {
    (b.bits == 4 ? MultiplyPieces<IntegerSums<4>> : MultiplyPieces<IntegerSums<8>>)(b, panel, a, c);
  } else {
    (b.bits == 4 ? MultiplyPieces<FloatSums<4>> : MultiplyPieces<FloatSums<8>>)(b, panel, a, c);
  }
}

template <int kBits>
[[gnu::flatten]] void WidenLevels(const BlockMatrix& b, int64_t panel, int64_t first_row,
                                  int64_t rows, float* widened) {
  constexpr int kPerWord = 32 / kBits;
  const int32_t* levels = b.words + (panel * b.Words() * kPanelColumns);
  const int64_t first_block = panel * b.Blocks();
  for (int64_t row = first_row; row < first_row + rows;) {
    const int64_t block = row / b.block_size;
    const int64_t end = std::min(first_row + rows, (block + 1) * b.block_size);
    for (int64_t j = 0; j < kPanelColumns; j += kLanes) {
      const int64_t place = ((first_block + block) * kPanelColumns) + j;
      const Floats scale = LoadFloats(b.scales + place);
      const Floats zero_point = ZeroPoints(b, place);
      for (int64_t i = row; i < end; i += kPerWord) {
        Ints word = hn::LoadU(IntTag(), levels + (i / kPerWord * kPanelColumns) + j);
        float* to = widened + ((i - first_row) * kPanelColumns) + j;
#pragma GCC unroll 8
        for (int64_t r = 0; r < kPerWord; ++r, word = hn::ShiftRight<kBits>(word)) {
          const Floats level =
              hn::ConvertTo(FloatTag(), word & hn::Set(IntTag(), (1 << kBits) - 1));
          StoreFloats((level - zero_point) * scale, to + (r * kPanelColumns));
        }
      }
    }
    row = end;
  }
}

// Writes whole words' worth of rows of a float panel.
void WidenPanel(const BlockMatrix& b, int64_t panel, int64_t first_row, int64_t rows,
                float* widened) {
  (b.bits == 4 ? WidenLevels<4> : WidenLevels<8>)(b, panel, first_row, rows, widened);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

constexpr int64_t kMaxUnpackingRows = 2;
constexpr int64_t kSliceRows = 384;
constexpr int64_t kSliceFloats = kSliceRows * kColumnStep;

void MultiplyFewRows(const GemmArgs& args, const BlockMatrix& b, int64_t column, int64_t columns,
                     const StagedRow* rows) {
  const auto multiply = SIMD_DISPATCH(MultiplyPanel);
  for (int64_t first = column; first < column + columns; first += kPanelColumns) {
    for (int64_t row = 0; row < args.m; ++row) {
      alignas(64) float sums[kPanelColumns];
      multiply(b, first / kPanelColumns, rows[row], sums);
      for (int64_t j = first; j < std::min(args.n, first + kPanelColumns); ++j) {
        float sum = sums[j - first];
        if (args.bias != nullptr) sum += args.bias[j];
        if (args.residual != nullptr) sum += args.residual[(row * args.residual_stride) + j];
        args.c[(row * args.c_stride) + j] = sum;
      }
    }
  }
  ActivateRows(args.activation, args.c + column, args.m, columns, args.c_stride);
}

void MultiplyWidened(const GemmArgs& args, const BlockMatrix& b, int64_t column, int64_t columns,
                     float* widened) {
  const auto widen = SIMD_DISPATCH(WidenPanel);
  GemmArgs part = args;
  part.n = columns;
  part.packed_b = widened;
  part.panel_stride = kSliceRows * kPanelColumns;
  part.c += column;
  if (part.bias != nullptr) part.bias += column;
  if (part.residual != nullptr) part.residual += column;
  int64_t first = 0;
  do {
    part.k = std::min(kSliceRows, args.k - first);
    for (int64_t i = 0; i < DivideUp(columns, kPanelColumns); ++i) {
      widen(b, (column / kPanelColumns) + i, first, part.k, widened + (i * part.panel_stride));
    }
    part.a = args.a + first;
    first += part.k;
    part.activation = first == args.k ? args.activation : Activation();
    Gemm(part);
    part.bias = nullptr;
    part.residual = part.c;
    part.residual_stride = part.c_stride;
  } while (first < args.k);
}

}  // namespace

int64_t BlockGemmScratch(int64_t m, const BlockMatrix& b, int threads) {
  return m <= kMaxUnpackingRows ? m * StagedRowBytes(b)
                                : threads * kSliceFloats * int64_t{sizeof(float)};
}

void BlockGemm(const GemmArgs& args, const BlockMatrix& b, void* scratch, ThreadPool& pool) {
  const bool has_few_rows = args.m <= kMaxUnpackingRows;
  StagedRow rows[kMaxUnpackingRows];
  for (int64_t row = 0; has_few_rows && row < args.m; ++row) {
    rows[row] = StageRow(args.a + (row * args.a_stride), b,
                         static_cast<char*>(scratch) + (row * StagedRowBytes(b)));
  }
  const double work = static_cast<double>(args.m * args.n) * static_cast<double>(args.k);
  RunTasks(&pool, ThreadsWorthUsing(&pool, work), DivideUp(args.n, kColumnStep),
           [&](int64_t task, int worker) {
             const int64_t column = task * kColumnStep;
             const int64_t columns = std::min(kColumnStep, args.n - column);
             if (has_few_rows) return MultiplyFewRows(args, b, column, columns, rows);
             MultiplyWidened(args, b, column, columns,
                             static_cast<float*>(scratch) + (worker * kSliceFloats));
           });
}

}  // namespace openatc
#endif
