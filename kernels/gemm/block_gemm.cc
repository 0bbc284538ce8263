// In float32, a few rows multiply the levels as they unpack them, and are bound by reading those.
#include "kernels/gemm/block_gemm.h"

#include <algorithm>
#include <cstdint>

#include "kernels/gemm/byte_rows.h"
#include "kernels/gemm/widened_gemm.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/block_gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/narrow_weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats ZeroPoints(const BlockMatrix& b, int64_t place) {
  if (b.zero_points == nullptr) return Splat(static_cast<float>(1 << (b.bits - 1)));
  return hn::ConvertTo(FloatTag(), LoadLevels(b.zero_points + place));
}

// Writes the products of one row with a panel. A level goes into the mantissa of a power of two,
// which one subtraction takes away again, along with the zero point.
template <int kBits>
[[gnu::flatten]] void MultiplyLevels(const BlockMatrix& matrix, int64_t panel, const float* a,
                                     float* c) {
  constexpr int kPerWord = 32 / kBits;
  constexpr int kSums = 4;
  constexpr uintptr_t kPrefetchBytes = 4096;
  const BlockMatrix b = matrix;
  const int64_t blocks = b.Blocks();
  // Where the level lies in its half of the word, the power whose mantissa has its units there.
  const auto power = [](int i) { return static_cast<float>(1 << (23 - (i * kBits % 16))); };
  for (int64_t j = 0; j < kPanelColumns; j += kLanes) {
    const int32_t* levels = b.words + (panel * b.Words() * kPanelColumns) + j;
    Floats total = Splat(0);
    for (int64_t block = 0, row = 0; block < blocks; ++block) {
      const int64_t place = (((panel * blocks) + block) * kPanelColumns) + j;
      PrefetchToL2(b.scales.AddressOf(place) + (kPrefetchBytes / 4));
      const Floats zero_point = ZeroPoints(b, place);
      Floats sums[kSums] = {Splat(0), Splat(0), Splat(0), Splat(0)};
      const int64_t end = std::min(b.k, row + b.block_size);
      const auto add_word = [&](int64_t count) HWY_ATTR {
        PrefetchToL2(reinterpret_cast<uintptr_t>(levels) + kPrefetchBytes);
        const Ints word = hn::LoadU(IntTag(), levels);
        const Ints upper = hn::ShiftRight<16>(word);
#pragma GCC unroll 8
        for (int i = 0; i < kPerWord; ++i) {
          if (i >= count) break;
          const Ints mask = hn::Set(IntTag(), ((1 << kBits) - 1) << (i * kBits % 16));
          const Floats lifted =
              hn::OrAnd(Splat(power(i)), hn::BitCast(FloatTag(), i < kPerWord / 2 ? word : upper),
                        hn::BitCast(FloatTag(), mask));
          sums[i % kSums] = hn::MulAdd(Splat(a[row + i]), lifted - (Splat(power(i)) + zero_point),
                                       sums[i % kSums]);
        }
        row += count;
        levels += kPanelColumns;
      };
      while (row + kPerWord <= end) add_word(kPerWord);
      if (row < end) add_word(end - row);
      total =
          hn::MulAdd((sums[0] + sums[1]) + (sums[2] + sums[3]), LoadStored(b.scales, place), total);
    }
    StoreFloats(total, c + j);
  }
}

void MultiplyFewRows(const GemmArgs& args, const BlockMatrix& b, int64_t column) {
  const auto multiply = b.bits == 4 ? MultiplyLevels<4> : MultiplyLevels<8>;
  GemmBlock block{.rows = 1, .column = column, .columns = std::min(kColumnStep, args.n - column)};
  for (; block.row < args.m; ++block.row) {
    HWY_ALIGN float products[kColumnStep];
    for (int64_t j = 0; j < block.columns; j += kPanelColumns) {
      multiply(b, (column + j) / kPanelColumns, args.a + (block.row * args.a_stride), products + j);
    }
    FinishBlock(args, block, products);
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
      const Floats scale = LoadStored(b.scales, place);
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

}  // namespace

int64_t BlockGemmScratch(int64_t m, const BlockMatrix& b, int threads) {
  if (b.rounds_rows) return ByteRowsScratch(m, b);
  return m <= kMaxUnpackingRows ? 0 : WidenedGemmScratch(threads);
}

void BlockGemm(const GemmArgs& args, const BlockMatrix& b, void* scratch, ThreadPool& pool) {
  if (args.m == 0) return;
  if (b.rounds_rows) return MultiplyByteRows(args, b, scratch, pool);
  if (args.m > kMaxUnpackingRows) {
    const auto widen = [&](int64_t panel, int64_t first_row, int64_t rows, float* to) {
      SIMD_DISPATCH(WidenPanel)(b, panel, first_row, rows, to);
    };
    return WidenedGemm(args, widen, scratch, pool);
  }
  const auto multiply = SIMD_DISPATCH(MultiplyFewRows);
  const double work = static_cast<double>(args.m * args.n) * static_cast<double>(args.k);
  RunTasks(&pool, ThreadsWorthUsing(&pool, work), DivideUp(args.n, kColumnStep),
           [&](int64_t task, int /*worker*/) { multiply(args, b, task * kColumnStep); });
}

}  // namespace openatc
#endif
