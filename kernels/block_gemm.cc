// A few rows multiply the levels as they unpack them, and are bound by reading those. More rows
// repay widening a slice of the weights for the float kernel.
#include "kernels/block_gemm.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "kernels/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm_core-inl.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats ZeroPoints(const BlockMatrix& b, int64_t place) {
  if (b.zero_points == nullptr) return Splat(static_cast<float>(1 << (b.bits - 1)));
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, IntTag>(), b.zero_points + place);
  return hn::ConvertTo(FloatTag(), hn::PromoteTo(IntTag(), bytes));
}

// The dot products of one row with a vector of columns, over one block. A level is masked where it
// lies in its half of the word, and its sum is shifted down once at the end.
template <int kBits>
class LevelSums {
 public:
  static constexpr int kPerWord = 32 / kBits;

  HWY_INLINE void Add(Ints word, const float* a) {
    const Ints upper = hn::ShiftRight<16>(word);
#pragma GCC unroll 8
    for (int i = 0; i < kPerWord; ++i) {
      const Ints mask = hn::Set(IntTag(), ((1 << kBits) - 1) << ShiftOf(i));
      const Floats level = hn::ConvertTo(FloatTag(), (i < kPerWord / 2 ? word : upper) & mask);
      sums_[i] = hn::MulAdd(Splat(a[i]), level, sums_[i]);
    }
  }

  HWY_INLINE void Clear() {
#pragma GCC unroll 8
    for (Floats& sum : sums_) sum = Splat(0);
  }

  HWY_INLINE Floats Total() const {
    Floats total = sums_[0] + sums_[kPerWord / 2];
#pragma GCC unroll 4
    for (int i = 1; i < kPerWord / 2; ++i) {
      const Floats unit = Splat(1.0F / static_cast<float>(1 << ShiftOf(i)));
      total = hn::MulAdd(sums_[i] + sums_[i + (kPerWord / 2)], unit, total);
    }
    return total;
  }

 private:
  static constexpr int ShiftOf(int index) { return index * kBits % 16; }

  Floats sums_[kPerWord];
};

template <int kBits>
[[gnu::flatten]] void MultiplyLevels(const BlockMatrix& b, int64_t panel, const float* a,
                                     const float* block_sums, float* c) {
  constexpr int kPerWord = LevelSums<kBits>::kPerWord;
  constexpr int64_t kPrefetchWords = 512;
  const int64_t words = b.Words();
  const int64_t blocks = b.Blocks();
  const int64_t block_words = b.block_size / kPerWord;
  const int32_t* levels = b.words + (panel * words * kPanelColumns);
  std::fill_n(c, kPanelColumns, 0.0F);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = block * block_words;
    const int64_t end = std::min(words, first + block_words);
#pragma GCC unroll 1
    for (int64_t j = 0; j < kPanelColumns; j += kLanes) {
      LevelSums<kBits> sums;
      sums.Clear();
#pragma GCC unroll 2
      for (int64_t word = first; word < end; ++word) {
        const int32_t* from = levels + (word * kPanelColumns) + j;
        PrefetchToL2(reinterpret_cast<uintptr_t>(from) + (kPrefetchWords * sizeof(int32_t)));
        sums.Add(hn::LoadU(IntTag(), from), a + (word * kPerWord));
      }
      const int64_t place = (((panel * blocks) + block) * kPanelColumns) + j;
      const Floats centred =
          hn::NegMulAdd(ZeroPoints(b, place), Splat(block_sums[block]), sums.Total());
      StoreFloats(hn::MulAdd(centred, LoadFloats(b.scales + place), LoadFloats(c + j)), c + j);
    }
  }
}

// `a` is padded with zeros to whole words, and `block_sums` has its sum over each block.
void MultiplyPanel(const BlockMatrix& b, int64_t panel, const float* a, const float* block_sums,
                   float* c) {
  (b.bits == 4 ? MultiplyLevels<4> : MultiplyLevels<8>)(b, panel, a, block_sums, c);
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

// A padded row of A, and then its block sums.
int64_t PaddedRow(const BlockMatrix& b) { return b.Words() * b.RowsPerWord(); }
int64_t StagedRow(const BlockMatrix& b) { return PaddedRow(b) + b.Blocks(); }

void StageRow(const float* a, const BlockMatrix& b, float* staged) {
  std::fill(std::copy_n(a, b.k, staged), staged + PaddedRow(b), 0.0F);
  for (int64_t block = 0; block < b.Blocks(); ++block) {
    const int64_t first = block * b.block_size;
    const int64_t count = std::min(b.block_size, b.k - first);
    staged[PaddedRow(b) + block] = std::reduce(a + first, a + first + count, 0.0F);
  }
}

void MultiplyFewRows(const GemmArgs& args, const BlockMatrix& b, int64_t column, int64_t columns,
                     const float* staged) {
  const auto multiply = SIMD_DISPATCH(MultiplyPanel);
  for (int64_t first = column; first < column + columns; first += kPanelColumns) {
    for (int64_t row = 0; row < args.m; ++row) {
      const float* a = staged + (row * StagedRow(b));
      alignas(64) float sums[kPanelColumns];
      multiply(b, first / kPanelColumns, a, a + PaddedRow(b), sums);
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
  return m <= kMaxUnpackingRows ? m * StagedRow(b) : threads * kSliceFloats;
}

void BlockGemm(const GemmArgs& args, const BlockMatrix& b, float* scratch, ThreadPool& pool) {
  const bool has_few_rows = args.m <= kMaxUnpackingRows;
  for (int64_t row = 0; has_few_rows && row < args.m; ++row) {
    StageRow(args.a + (row * args.a_stride), b, scratch + (row * StagedRow(b)));
  }
  const double work = static_cast<double>(args.m * args.n) * static_cast<double>(args.k);
  RunTasks(&pool, ThreadsWorthUsing(&pool, work), DivideUp(args.n, kColumnStep),
           [&](int64_t task, int worker) {
             const int64_t column = task * kColumnStep;
             const int64_t columns = std::min(kColumnStep, args.n - column);
             if (has_few_rows) return MultiplyFewRows(args, b, column, columns, scratch);
             MultiplyWidened(args, b, column, columns, scratch + (worker * kSliceFloats));
           });
}

}  // namespace openatc
#endif
