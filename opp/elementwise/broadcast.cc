#include "opp/elementwise/broadcast.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace openatc {
namespace {

// Below this length, copying an operand costs less than one call for each row.
constexpr int64_t kShortRow = 32;
// Threads share out long rows in units of this many elements, so that they share no cache line.
constexpr int64_t kShareUnit = 64;

constexpr int64_t kVectorElements = 16;

// On the stack, for the operands that are copied into spans. If there are more, spans get shorter.
constexpr int64_t kBufferBytes = 3 * kSpanBytes;

// A block of `rows` by `columns` elements. The strides of its source are in bytes.
struct Block {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  bool moves_along_row;
};

template <size_t kSize>
void ExpandBlockOf(const std::byte* from, Block block, std::byte* to) {
  const int64_t step = block.moves_along_row ? kSize : 0;
  for (int64_t row = 0; row < block.rows; ++row, from += block.row_stride) {
    for (int64_t column = 0; column < block.columns; ++column, to += kSize) {
      std::memcpy(to, from + column * step, kSize);
    }
  }
}

void ExpandBlock(const std::byte* from, int64_t element_size, Block block, std::byte* to) {
  switch (element_size) {
    case 1:
      return ExpandBlockOf<1>(from, block, to);
    case 2:
      return ExpandBlockOf<2>(from, block, to);
    case 4:
      return ExpandBlockOf<4>(from, block, to);
    case 8:
      return ExpandBlockOf<8>(from, block, to);
    default:
      return ExpandBlockOf<16>(from, block, to);
  }
}

// Fills `total` bytes with copies of the first `filled` ones.
void Replicate(std::byte* bytes, int64_t filled, int64_t total) {
  for (; filled < total; filled *= 2) {
    std::memcpy(bytes + filled, bytes, std::min(filled, total - filled));
  }
}

}  // namespace

int64_t BroadcastSource(int64_t index, DimsRef output_dims, DimsRef operand_dims) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= std::min(output_dims.size(), operand_dims.size()); ++back) {
    const int64_t output_size = output_dims[output_dims.size() - back];
    const int64_t size = operand_dims[operand_dims.size() - back];
    source += index % output_size % size * stride;
    index /= output_size;
    stride *= size;
  }
  return source;
}

// One thread's way through the output.
class BroadcastLoop::Walker {
 public:
  Walker(const BroadcastLoop& loop, ArrayRef<const void*> data, int64_t first_row)
      : loop_(loop), data_(data), index_(loop.outer_dims_.size()) {
    for (size_t axis = index_.size(); first_row > 0;) {
      --axis;
      Move(axis, first_row % loop.outer_dims_[axis]);
      first_row /= loop.outer_dims_[axis];
    }
    for (size_t i = 0; i < data.size(); ++i) {
      span_.repeats[i] = loop.layouts_[i].access == Access::kFlagged;
    }
  }

  // Each span lies within one row.
  void VisitElements(int64_t begin, int64_t end, Visitor visit) {
    FillSteady(1, std::min({loop_.span_size_, loop_.row_size_, end - begin}));
    int64_t column = begin % loop_.row_size_;
    for (span_.offset = begin; span_.offset < end; span_.offset += span_.size) {
      span_.size = std::min({loop_.span_size_, loop_.row_size_ - column, end - span_.offset});
      PointAt(column);
      Gather(0, 1, span_.size);
      visit(span_);
      column += span_.size;
      if (column == loop_.row_size_) {
        column = 0;
        Advance(1);
      }
    }
  }

  // Each span is several whole rows.
  void VisitRows(int64_t begin, int64_t end, Visitor visit) {
    const int64_t row_size = loop_.row_size_;
    // If it can, a span ends where a vector does.
    const int64_t fitting = loop_.span_size_ / row_size;
    const int64_t whole = kVectorElements / std::gcd(row_size, kVectorElements);
    const int64_t rows_per_span =
        std::min(fitting < whole ? fitting : fitting / whole * whole, end - begin);
    FillSteady(rows_per_span, row_size);
    for (int64_t row = begin; row < end; row += rows_per_span) {
      const int64_t rows = std::min(rows_per_span, end - row);
      span_.offset = row * row_size;
      span_.size = rows * row_size;
      PointAt(0);
      for (int64_t done = 0; done < rows;) {
        const int64_t run = std::min(rows - done, loop_.outer_dims_.back() - index_.back());
        Gather(done * row_size, run, row_size);
        Advance(run);
        done += run;
      }
      visit(span_);
    }
  }

 private:
  const std::byte* RowOf(size_t operand) const {
    return static_cast<const std::byte*>(data_[operand]) + offsets_[operand];
  }

  std::byte* BufferOf(size_t operand) { return buffers_ + loop_.layouts_[operand].buffer_at; }

  void Move(size_t axis, int64_t steps) {
    index_[axis] += steps;
    for (size_t i = 0; i < data_.size(); ++i)
      offsets_[i] += steps * loop_.layouts_[i].strides[axis];
  }

  // By no more rows than the last outer axis has left.
  void Advance(int64_t rows) {
    size_t axis = index_.size() - 1;
    Move(axis, rows);
    for (; axis > 0 && index_[axis] == loop_.outer_dims_[axis]; --axis) {
      Move(axis, -index_[axis]);
      Move(axis - 1, 1);
    }
  }

  void PointAt(int64_t column) {
    for (size_t i = 0; i < data_.size(); ++i) {
      const Layout& layout = loop_.layouts_[i];
      if (layout.access == Access::kDirect) {
        span_.data[i] = RowOf(i) + column * layout.element_size;
      } else {
        span_.data[i] = layout.access == Access::kFlagged ? RowOf(i) : BufferOf(i);
      }
    }
  }

  void FillSteady(int64_t rows, int64_t columns) {
    for (size_t i = 0; i < data_.size(); ++i) {
      const Layout& layout = loop_.layouts_[i];
      if (layout.access != Access::kSteady) continue;
      const int64_t period = (layout.moves_along_row ? columns : 1) * layout.element_size;
      std::memcpy(BufferOf(i), RowOf(i), period);
      Replicate(BufferOf(i), period, rows * columns * layout.element_size);
    }
  }

  void Gather(int64_t position, int64_t rows, int64_t columns) {
    for (size_t i = 0; i < data_.size(); ++i) {
      const Layout& layout = loop_.layouts_[i];
      if (layout.access != Access::kGathered) continue;
      const int64_t size = layout.element_size;
      if (loop_.joins_rows_ && layout.moves_along_row && layout.strides.back() == 0) {
        Repeat(i, position * size, columns * size, rows * columns * size);
        continue;
      }
      // A long row that is gathered holds one value, which memcpy spreads faster.
      const int64_t copied = loop_.joins_rows_ ? columns : std::min(columns, kShortRow);
      std::byte* to = BufferOf(i) + position * size;
      ExpandBlock(RowOf(i), size, {rows, copied, layout.strides.back(), layout.moves_along_row},
                  to);
      Replicate(to, copied * size, columns * size);
    }
  }

  // For a row that many rows of the output share, such as an image's scale for each channel. The
  // last span may have left it in the buffer.
  void Repeat(size_t operand, int64_t position, int64_t row_bytes, int64_t bytes) {
    Repeated& held = repeated_[operand];
    if (position == 0 && held.offset == offsets_[operand] && held.bytes >= bytes) return;
    std::memcpy(BufferOf(operand) + position, RowOf(operand), row_bytes);
    Replicate(BufferOf(operand) + position, row_bytes, bytes);
    held = {offsets_[operand], position == 0 ? bytes : 0};
  }

  struct Repeated {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  const BroadcastLoop& loop_;
  ArrayRef<const void*> data_;
  Dims index_;
  std::array<int64_t, kMaxBroadcastOperands> offsets_ = {};
  std::array<Repeated, kMaxBroadcastOperands> repeated_ = {};
  BroadcastSpan span_;
  alignas(64) std::byte buffers_[kBufferBytes];
};

BroadcastLoop::BroadcastLoop(DimsRef output_dims, ArrayRef<Operand> operands, Repeats repeats,
                             int64_t max_span) {
  CHECK_THAT(operands.size() <= kMaxBroadcastOperands);
  if (Product(output_dims) == 0) return;
  MergeAxes(output_dims, operands);
  ChooseAccess(repeats, max_span);
  ShareBuffers();
}

void BroadcastLoop::MergeAxes(DimsRef output_dims, ArrayRef<Operand> operands) {
  // Neighbouring axes merge when the same operands move along both. Innermost first.
  Dims sizes;
  SmallVector<uint32_t, 6> movers;
  for (size_t back = 1; back <= output_dims.size(); ++back) {
    const int64_t size = output_dims[output_dims.size() - back];
    if (size == 1) continue;
    uint32_t moving = 0;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Dims& dims = operands[i].dims;
      if (back <= dims.size() && dims[dims.size() - back] != 1) moving |= 1U << i;
    }
    if (!movers.empty() && movers.back() == moving) {
      sizes.back() *= size;
    } else {
      sizes.push_back(size);
      movers.push_back(moving);
    }
  }
  while (sizes.size() < 2) {
    movers.push_back(sizes.empty() ? ~0U : 0);
    sizes.push_back(1);
  }

  row_size_ = sizes[0];
  outer_dims_.assign(sizes.rbegin(), sizes.rend() - 1);
  rows_ = Product(outer_dims_);
  for (size_t i = 0; i < operands.size(); ++i) {
    Layout& layout = layouts_.emplace_back();
    layout.element_size = static_cast<int64_t>(operands[i].element_size);
    layout.moves_along_row = (movers[0] >> i & 1) != 0;
    int64_t elements = layout.moves_along_row ? row_size_ : 1;
    for (size_t axis = 1; axis < sizes.size(); ++axis) {
      const bool moves = (movers[axis] >> i & 1) != 0;
      layout.strides.insert(layout.strides.begin(), moves ? elements * layout.element_size : 0);
      layout.moves_between_rows |= moves;
      if (moves) elements *= sizes[axis];
    }
    layout.is_dense = elements == rows_ * row_size_;
  }
}

void BroadcastLoop::ChooseAccess(Repeats repeats, int64_t max_span) {
  int64_t widest = sizeof(float);
  bool joining_is_free = true;
  for (const Layout& layout : layouts_) {
    widest = std::max(widest, layout.element_size);
    const bool changes_seldom = layout.moves_along_row && layout.strides.back() == 0 &&
                                outer_dims_.back() * row_size_ >= 2 * kSpanBytes;
    joining_is_free &= layout.is_dense || !layout.moves_between_rows || changes_seldom;
  }
  span_size_ = std::min(kSpanBytes / widest, max_span);
  joins_rows_ = rows_ > 1 && row_size_ < (joining_is_free ? span_size_ / 4 : kShortRow);

  for (Layout& layout : layouts_) {
    const bool changes = layout.moves_along_row || (joins_rows_ && layout.moves_between_rows);
    if (joins_rows_ ? layout.is_dense : layout.moves_along_row) {
      layout.access = Access::kDirect;
    } else if (!changes && repeats == Repeats::kFlagged) {
      layout.access = Access::kFlagged;
    } else {
      layout.access = layout.moves_between_rows ? Access::kGathered : Access::kSteady;
    }
  }
}

void BroadcastLoop::ShareBuffers() {
  const auto is_copied = [](const Layout& layout) {
    return layout.access == Access::kSteady || layout.access == Access::kGathered;
  };
  int64_t bytes_for_each = 0;
  for (const Layout& layout : layouts_)
    bytes_for_each += is_copied(layout) ? layout.element_size : 0;
  if (bytes_for_each * span_size_ > kBufferBytes) {
    span_size_ = kBufferBytes / bytes_for_each / kShortRow * kShortRow;
  }
  CHECK_THAT(!joins_rows_ || row_size_ <= span_size_);
  int64_t used = 0;
  for (Layout& layout : layouts_) {
    if (is_copied(layout))
      layout.buffer_at = std::exchange(used, used + layout.element_size * span_size_);
  }
}

void BroadcastLoop::Run(ArrayRef<const void*> data, ThreadPool& pool, int64_t cost,
                        Visitor visit) const {
  if (rows_ == 0) return;
  CHECK_THAT(data.size() == layouts_.size());
  if (joins_rows_) {
    pool.ParallelFor(rows_, cost * row_size_, [&](int64_t begin, int64_t end) {
      Walker(*this, data, begin).VisitRows(begin, end, visit);
    });
    return;
  }
  const int64_t total = rows_ * row_size_;
  const int64_t units = (total + kShareUnit - 1) / kShareUnit;
  pool.ParallelFor(units, cost * kShareUnit, [&](int64_t first_unit, int64_t end_unit) {
    const int64_t begin = first_unit * kShareUnit;
    Walker(*this, data, begin / row_size_)
        .VisitElements(begin, std::min(total, end_unit * kShareUnit), visit);
  });
}

}  // namespace openatc
