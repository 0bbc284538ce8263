// The register tiles of the float32 product, and the blocking that suits them: one table for each
// instruction set.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm_core.h"
#include "kernels/gemm/sparse_rows.h"

namespace openatc {

// Addresses that a product prefetches while it works. They need not be valid.
struct PrefetchStream {
  // Between strips: where to go on from `reached`.
  uintptr_t Resume(uintptr_t reached) {
    if (reached < run_end) return reached;
    run_end += stride;
    return run_end - run;
  }

  uintptr_t address = 0;
  double bytes_per_multiply_add = 0;
  // They may come in runs with gaps.
  uintptr_t run_end = UINTPTR_MAX;
  int64_t run = 0;
  int64_t stride = 0;
};

inline constexpr int64_t kMatrixUnitBytes = 192 << 10;
// The part of a product's scratch that comes before its staged rows.
inline constexpr int64_t kSweepScratchBytes = kMatrixUnitBytes + sizeof(SparseRows);

// C = activation(A * B + bias + addend), for a block of B that stays in L2.
struct GemmSweep {
  IndirectRows a;
  int64_t rows = 0;
  int64_t columns = 0;
  const float* b = nullptr;
  int64_t panel_stride = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  const float* bias = nullptr;
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  SplitActivation activation;

  // The next block of B lies this many bytes after `b`. Each row prefetches its share of it.
  int64_t next_b_distance = 0;
  double next_b_share = 0;
  PrefetchStream upcoming;

  // For paired weights. See paired_weights.h.
  const float* column_scales = nullptr;
  const float* column_terms = nullptr;
  const float* row_scales = nullptr;
  const float* row_terms = nullptr;
  const int32_t* places = nullptr;  // the row of C for each row of A, unless it is the same

  // For sparse rows, whose `places` are their rows of A too.
  SparseRows* sparse = nullptr;
  bool has_finite_b = false;      // if that is known
  bool is_next_b_beside = false;  // so it has the same rows

  std::byte* scratch = nullptr;  // kMatrixUnitBytes
};

// Moves `upcoming` on.
using SweepFunction = void(GemmSweep&);

// A slice of A, copied into rows that are `stride` floats apart.
struct StagedRows {
  float* data = nullptr;
  int64_t stride = 0;
  int64_t count = 0;
};

// What scaling says of each staged row. Those that may be multiplied in pairs come first.
struct RowFactors {
  float scales[GemmPartition::kMaxRows];
  float terms[GemmPartition::kMaxRows];
  int32_t places[GemmPartition::kMaxRows];
};

struct Bf16Tiles {
  // Of a staged row of so many values.
  int64_t RowFloats(int64_t values) const {
    return RoundUpTo(DivideUp(values, 2) * floats_per_word, kPanelColumns);
  }

  SweepFunction* multiply;  // its runs count words of B
  // Stages the values [begin, end) of each row, and zeros up to a whole step of the tile.
  void (*round_rows)(const IndirectRows& a, int64_t begin, int64_t end, const StagedRows& to);
  int64_t floats_per_word;  // in a staged row
  int64_t rows;
};

// What multiplies paired weights faster than the plain tile.
struct PairedTiles {
  SweepFunction* multiply = nullptr;  // null where registers are few
  // Returns how many rows it admits. The others are staged as they are.
  int64_t (*scale_rows)(const IndirectRows& a, const float* row_weights, const StagedRows& to,
                        RowFactors& factors) = nullptr;
  int64_t rows = 0;
  bool are_faster = false;
  int64_t row_floats = 0;  // of a staged row
};

// What multiplies rows with many zeros. See sparse_rows.h.
struct SparseTiles {
  SweepFunction* multiply = nullptr;  // null where the dense tiles take every row
  // A row is sparse if at most `share` of its own values are not zero. But none is, and only
  // `sparse_count` is set, if the strips need more than `strip_share` of the terms.
  void (*sort_rows)(const IndirectRows& a, int64_t rows, float share, float strip_share,
                    SparseRows& to) = nullptr;
};

struct FloatTiles {
  int64_t lanes;
  int64_t rows;          // of the widest tile
  int64_t task_rows;     // a slice of so many rows of A stays in L2
  int64_t block_floats;  // beside two blocks of B of this size
  SweepFunction* multiply;
};

// Of the instruction set in use.
const FloatTiles& ActiveFloatTiles();
Bf16Tiles ActiveBf16Tiles();
PairedTiles ActivePairedTiles();
SparseTiles ActiveSparseTiles(bool is_bf16);

#ifdef __x86_64__
// Only where HasAmx.
Bf16Tiles AmxBf16Tiles();
PairedTiles AmxSplitTiles();
#endif

}  // namespace openatc
