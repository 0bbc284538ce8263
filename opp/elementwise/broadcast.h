// A threaded loop over an output and the operands that broadcast to it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"
#include "graph/shapes/shape.h"

namespace openatc {

inline constexpr int kMaxBroadcastOperands = 8;
// No operand of a span is larger than this, so that a few temporaries of its size stay in L1.
inline constexpr int64_t kSpanBytes = 4096;

// The element of an operand that broadcasts to element `index` of the output. Not for inner loops.
int64_t BroadcastSource(int64_t index, DimsRef output_dims, DimsRef operand_dims);

// Consecutive elements of the output, with the matching elements of each operand.
struct BroadcastSpan {
  template <typename T>
  const T* operand(int index) const {
    return static_cast<const T*>(data[index]);
  }

  int64_t offset = 0;  // of the first one in the output
  int64_t size = 0;
  std::array<const void*, kMaxBroadcastOperands> data = {};
  // Whether the operand is one element that stands for all. See BroadcastLoop::Repeats.
  std::array<bool, kMaxBroadcastOperands> repeats = {};
};

// Make it in Prepare and run it many times. It merges axes, and joins short rows into long spans.
// An operand with the output's dims is never copied, so the output may overwrite it.
class BroadcastLoop {
 public:
  struct Operand {
    Dims dims;            // which broadcast to the output's
    size_t element_size;  // 1, 2, 4, 8 or 16
  };
  // What a span holds for an operand that does not change along it.
  enum class Repeats : uint8_t {
    kExpanded,  // an array, like any other operand
    kFlagged,   // perhaps one element, marked in `repeats`
  };
  using Visitor = FunctionRef<void(const BroadcastSpan&)>;

  BroadcastLoop() = default;
  // `max_span`, a multiple of 32, is for a visitor that has room for only so many elements.
  BroadcastLoop(DimsRef output_dims, ArrayRef<Operand> operands,
                Repeats repeats = Repeats::kExpanded, int64_t max_span = kSpanBytes);

  // Covers the output with spans. `cost` is roughly the scalar operations for one element.
  void Run(ArrayRef<const void*> data, ThreadPool& pool, int64_t cost, Visitor visit) const;

 private:
  class Walker;
  // How an operand gets into a span.
  enum class Access : uint8_t {
    kDirect,    // where it lies
    kFlagged,   // as one element
    kSteady,    // through a buffer that is filled once
    kGathered,  // through a buffer that is filled for each span
  };
  struct Layout {
    Dims strides;  // in bytes, along outer_dims_
    int64_t element_size = 0;
    bool moves_along_row = false;
    bool moves_between_rows = false;
    bool is_dense = false;  // it has as many elements as the output
    Access access = Access::kDirect;
    int64_t buffer_at = 0;
  };

  void MergeAxes(DimsRef output_dims, ArrayRef<Operand> operands);
  void ChooseAccess(Repeats repeats, int64_t max_span);
  void ShareBuffers();

  Dims outer_dims_;  // at least one
  int64_t rows_ = 0;
  int64_t row_size_ = 0;
  int64_t span_size_ = 0;
  bool joins_rows_ = false;
  SmallVector<Layout, 3> layouts_;
};

}  // namespace openatc
