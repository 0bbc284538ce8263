// Rows of A with many zeros, as a Relu leaves them. Neighbouring pixels have most of their zeros in
// the same channels, so a strip of a few such rows lists the terms that any of them needs, and
// multiplies only those.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/gemm/gemm_core.h"

namespace openatc {

// The rows of one slice of K, sorted. It lies in scratch memory, and needs no initialising.
struct alignas(64) SparseRows {
  static constexpr int64_t kMaxRows = GemmPartition::kMaxRows;
  static constexpr int64_t kMaxDepth = 384;
  static constexpr int64_t kMaxSegments = 16;
  // Fewer would need fewer terms, but wait for their weights.
  static constexpr int kStripRows = 5;

  struct Strip {
    std::array<int32_t, kMaxSegments> ends;  // of each run's terms
    // Places in their runs. A whole vector may be written past the last.
    std::array<int32_t, kMaxDepth + kPanelColumns> terms;
  };

  // `a` without its sparse rows.
  IndirectRows DenseRowsOf(const IndirectRows& a);

  int64_t sparse_count;
  int64_t dense_count;
  int64_t term_count;  // of all strips
  std::array<int32_t, kMaxRows> sparse;
  std::array<int32_t, kMaxRows> dense;
  std::array<Strip, kMaxRows / kStripRows> strips;
  Strip every_term;
  // The rows of the slice of B that any strip reads, if no row is dense.
  int64_t read_count;
  std::array<int32_t, kMaxDepth + kPanelColumns> read;
  std::array<const float*, kMaxRows * kMaxSegments> dense_table;
};

inline IndirectRows SparseRows::DenseRowsOf(const IndirectRows& a) {
  for (int64_t segment = 0; segment < a.segments; ++segment) {
    for (int64_t i = 0; i < dense_count; ++i) {
      dense_table[(segment * dense_count) + i] = a.table[(segment * a.table_stride) + dense[i]];
    }
  }
  IndirectRows rest = a;
  rest.table = dense_table.data();
  rest.table_stride = dense_count;
  return rest;
}

}  // namespace openatc
