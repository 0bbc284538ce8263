// The integer product on the matrix unit, whose tile of B is 16 steps of a panel as it is packed.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/amx.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_gemm_amx.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int64_t kSide = 2 * kAmxRows;
constexpr int64_t kSumsStride = IntSums::kStride * sizeof(int32_t);

class AmxProduct {
 public:
  // The buffers are written before they are read.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  AmxProduct(const IntGemmArgs& args, const GemmBlock& block, IntEpilogue epilogue)
      : args_(args),
        block_(block),
        epilogue_(epilogue),
        layout_(args.k, args.n),
        tiles_(DivideUp(layout_.steps, kAmxRows)),
        rows_(reinterpret_cast<char*>(args.scratch)) {}

  // For each four panels, sweeps over all rows, and meanwhile prefetches the next four.
  HWY_INLINE void Run() {
    StageRows();
    const AmxScope scope;
    const int64_t end = block_.column + block_.columns;
    const int64_t strips = DivideUp(block_.rows, kSide);
    ahead_share_ = DivideUp(kAmxRows * 2, strips) * kAmxRowBytes;
    for (int64_t column = block_.column; column < end; column += IntSums::kStride) {
      const int64_t columns = std::min(IntSums::kStride, end - column);
      b_ = reinterpret_cast<const char*>(args_.packed_b) + layout_.PanelAt(column / kPanelColumns);
      ahead_ = reinterpret_cast<uintptr_t>(b_) + layout_.PanelAt(kPanelsPerSums);
      CopyTails(DivideUp(columns, kPanelColumns));
      for (int64_t row = 0; row < block_.rows; row += kSide) {
        const int64_t rows = std::min(kSide, block_.rows - row);
        int32_t* sums = sums_[turn_ ^= 1].data();
        for (int64_t first = 0; first < columns; first += kSide)
          Multiply(row, rows, first, columns - first, sums);
        while (waiting_.block.rows > 0) FinishSome();
        waiting_ = {{block_.row + row, rows, column, columns}, sums};
      }
    }
    while (waiting_.block.rows > 0) FinishSome();
  }

 private:
  // As an array [16 rows][tile] of whole tiles.
  HWY_INLINE void StageRows() {
    const int64_t k = args_.k;
    const __mmask64 last = ~uint64_t{0} >> ((tiles_ * kAmxRowBytes) - k);
    for (int64_t row = 0; row < block_.rows; ++row) {
      const uint8_t* from = args_.a + (row * args_.a_stride);
      char* to =
          rows_ + (row / kAmxRows * tiles_ * kAmxTileBytes) + (row % kAmxRows * kAmxRowBytes);
      for (const uint8_t* end = from + ((tiles_ - 1) * kAmxRowBytes); from < end;
           from += kAmxRowBytes, to += kAmxTileBytes) {
        _mm512_storeu_si512(to, _mm512_loadu_si512(from));
      }
      _mm512_storeu_si512(to, _mm512_maskz_loadu_epi8(last, from));
    }
  }

  // What follows a panel may not be there. The rest of the copy meets zeros.
  HWY_INLINE void CopyTails(int64_t panels) {
    const int64_t bytes = layout_.steps % kAmxRows * kStepBytes;
    for (int64_t i = 0; bytes > 0 && i < panels; ++i) {
      std::memcpy(tails_.data() + (i * kAmxTileBytes), b_ + layout_.PanelAt(i + 1) - bytes, bytes);
    }
  }

  HWY_INLINE void Multiply(int64_t row, int64_t rows, int64_t first, int64_t columns,
                           int32_t* sums) {
    const int64_t strip_bytes = tiles_ * kAmxTileBytes;
    const int64_t whole_bytes = layout_.steps / kAmxRows * kAmxTileBytes;
    const int64_t panel_bytes = layout_.PanelAt(1);
    const char* a = rows_ + (row / kAmxRows * strip_bytes);
    const char* b = b_ + (first / kPanelColumns * panel_bytes);
    WithAmxBlock<AmxFactors::kUnsignedBySignedBytes>(
        rows > kAmxRows, columns, [&]<typename Block>(Block) HWY_ATTR {
          Block::Zero();
          uintptr_t ahead = ahead_;
          for (int64_t at = 0; at < whole_bytes; at += kAmxTileBytes) {
            Block::Add({a + at, kAmxRowBytes, strip_bytes}, {b + at, kAmxRowBytes, panel_bytes});
            for (const uintptr_t end = ahead + ahead_share_; ahead < end; ahead += kAmxRowBytes)
              PrefetchToL2(ahead);
          }
          ahead_ = ahead;
          if (whole_bytes < strip_bytes) {
            Block::Add({a + whole_bytes, kAmxRowBytes, strip_bytes},
                       {tails_.data() + (first / kPanelColumns * kAmxTileBytes), kAmxRowBytes,
                        kAmxTileBytes});
          }
          if (waiting_.block.rows > 0) FinishSome();
          Block::Store(reinterpret_cast<char*>(sums + first), kSumsStride, kAmxRows * kSumsStride);
        });
  }

  HWY_INLINE void FinishSome() {
    IntSums some = waiting_;
    some.block.rows = std::min(kAmxRows, some.block.rows);
    epilogue_(some);
    waiting_.block.row += some.block.rows;
    waiting_.block.rows -= some.block.rows;
    waiting_.data += some.block.rows * IntSums::kStride;
  }

  const IntGemmArgs& args_;
  const GemmBlock block_;
  const IntEpilogue epilogue_;
  const IntLayout layout_;
  const int64_t tiles_;  // along K
  char* const rows_;
  const char* b_ = nullptr;
  uintptr_t ahead_ = 0;
  uintptr_t ahead_share_ = 0;
  // The epilogue takes one buffer of sums while the unit fills the other.
  IntSums waiting_;
  int turn_ = 0;
  alignas(64) std::array<int32_t, kSide * IntSums::kStride> sums_[2];
  alignas(64) std::array<char, kPanelsPerSums * kAmxTileBytes> tails_;
};

}  // namespace

[[gnu::flatten]] void MultiplyOnAmx(const IntGemmArgs& args, const GemmBlock& block,
                                    IntEpilogue epilogue) {
  AmxProduct(args, block, epilogue).Run();
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace openatc {

void MultiplyOnAmx(const IntGemmArgs& args, const GemmBlock& block, IntEpilogue epilogue) {
  N_AVX3::MultiplyOnAmx(args, block, epilogue);
}

}  // namespace openatc
#endif

#if HWY_ONCE
namespace openatc {

int64_t AmxIntBytes(int64_t m, int64_t k) {
  // A few rows are bound by reading B, and a shallow product by its epilogue.
  constexpr int64_t kMinRows = 5;
  constexpr int64_t kMinDepth = 16;
  if (m < kMinRows || k < kMinDepth || !HasAmx()) return 0;
  return RoundUpTo(std::min(m, GemmPartition::kMaxRows), kAmxRows) * RoundUpTo(k, kAmxRowBytes);
}

}  // namespace openatc
#endif
