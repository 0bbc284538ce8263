// A head's rows are short and far apart, so the hardware does not foresee them. They are fetched a
// few at a time between the tiles of the block before.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/gemm/gemm_core.h"

namespace openatc {

class Lookahead {
 public:
  // The start of `rows` rows from `first`, each of `columns` floats.
  void Add(const float* first, int64_t row_stride, int64_t rows, int64_t columns) {
    const auto bytes = [](int64_t floats) { return floats * sizeof(float); };
    spans_[count_++] = {reinterpret_cast<uintptr_t>(first), bytes(row_stride),
                        bytes(std::min(columns, kMaxColumns)), std::min(rows, kMaxRows)};
  }

  void FetchSome() {
    for (int i = 0; i < count_; ++i) {
      Span& span = spans_[i];
      const int64_t rows = std::min(span.rows, kRowsAtOnce);
      for (int64_t row = 0; row < rows; ++row, span.at += span.stride) {
        for (uintptr_t at = span.at & -kLineBytes; at < span.at + span.bytes; at += kLineBytes) {
          PrefetchToL2(at);
        }
      }
      span.rows -= rows;
    }
  }

 private:
  // Past these, a block takes so long that waiting for its operands does not count.
  static constexpr int64_t kMaxRows = 256;
  static constexpr int64_t kMaxColumns = 256;
  static constexpr int64_t kRowsAtOnce = 4;
  static constexpr uintptr_t kLineBytes = 64;

  struct Span {
    uintptr_t at;
    uintptr_t stride;
    uintptr_t bytes;
    int64_t rows;
  };
  Span spans_[6];  // queries, results, keys, values and two masks
  int count_ = 0;
};

}  // namespace openatc
