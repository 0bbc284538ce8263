// Cuts attention into blocks of rows, and takes a second, careful look at the rows that need one.
#include "kernels/attention/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/attention/lookahead.h"
#include "kernels/attention/row_block.h"
#include "kernels/gemm/gemm_core.h"

namespace openatc {
namespace {

// More rows than this repay a lane each. Fewer do where the keys are too few to fill a vector,
// since the narrow form then sums each score across the lanes by itself.
constexpr int64_t kMaxNarrowRows = 12;
constexpr int64_t kMaxNarrowRowsOfFewKeys = 4;
// So many rows past the last whole vector, as the 49th of a 7 x 7 window, are cheaper one by one.
constexpr int64_t kMaxOddRows = 2;

// Operands up to this size are likely to be in the cache already.
constexpr int64_t kCachedFloats = 96 << 10;

// With few heads, threads share out the keys of each. The cuts follow from the sizes alone, so that
// the thread count does not change the result.
constexpr int64_t kWantedTasks = 32;
constexpr int64_t kMaxParts = 8;
constexpr int64_t kMinPartKeys = 192;

// A long row may slope down through the denormals, which would make its product slow on some CPUs.
// So there, weights that are this far below the largest count as 0.
constexpr int64_t kLongRow = 32;
constexpr float kLeastPowerInLongRow = -100;
constexpr float kLeastPower = -151;

constexpr RunningSoftmax kNoKeyYet = {-std::numeric_limits<float>::infinity(), 0};

// Models shrink queries and keys ahead of their product, so that it does not overflow. This is the
// part of the scale that does so here: a power of two, which changes no rounding.
float ScaleOfQueries(float scale) {
  return std::isnormal(scale) && std::fabs(scale) < 1 ? std::ldexp(1.0F, std::ilogb(scale)) : 1;
}

// Goes down the rows of one head. An absent array gives null.
template <typename T>
class Cursor {
 public:
  Cursor(const HeadArray<T>& array, int64_t batch, int64_t head, int64_t row)
      : first_(array.data != nullptr ? array.Row(batch, head, row) : nullptr),
        step_(array.data != nullptr ? array.row_stride : 0) {}

  T* Next() { return first_ + std::exchange(offset_, offset_ + step_); }

 private:
  T* first_;
  int64_t step_;
  int64_t offset_ = 0;
};

// A unit is one head of keys of one sequence. Its rows run over the queries, and within each over
// the heads that share those keys, so that the rows of a block have nearly the same window.
class Job {
 public:
  explicit Job(const AttentionArgs& args)
      : args_(args),
        group_(args.heads / std::max<int64_t>(args.key_heads, 1)),
        rows_(args.queries * group_),
        units_(args.batch * args.key_heads),
        worker_floats_(RoundUpTo(RowBlockScratch(args), kPanelColumns)),
        query_scale_(ScaleOfQueries(args.scale)) {}

  int64_t ScratchSize(int threads) const {
    return (threads * worker_floats_) + (MostParts() > 1 ? units_ * MostParts() * PartFloats() : 0);
  }

  void Run(float* scratch, ThreadPool* pool) const {
    if (units_ == 0 || rows_ == 0 || args_.value_depth == 0) return;
    int64_t longest = 0;
    for (int64_t batch = 0; batch < args_.batch; ++batch)
      longest = std::max(longest, Length(batch));
    if (args_.window_before != kNoWindow && args_.window_before < longest) {
      longest = std::min(longest, args_.window_before + args_.queries);
    }
    // A few rows take as long as reading the keys and values.
    const int threads = ThreadsWorthUsing(
        pool, static_cast<double>(units_ * std::max<int64_t>(rows_, 8)) *
                  static_cast<double>(longest * (args_.depth + args_.value_depth)));
    const auto own = [&](int worker) { return scratch + (worker * worker_floats_); };

    if (IsWide()) {
      const int64_t blocks = DivideUp(rows_, kMaxBlockRows);
      const int64_t step = RoundUpTo(DivideUp(rows_, blocks), kPanelColumns);
      const bool looks_ahead = LooksAhead();
      return RunTasks(pool, threads, units_ * blocks, [&](int64_t task, int worker) {
        Lookahead ahead;
        if (const int64_t next = task + 1; looks_ahead && next < units_ * blocks) {
          ListOperands(next / blocks, next % blocks * step, step, ahead);
        }
        const int64_t first = task % blocks * step;
        RunWide(task / blocks, first, std::min(step, rows_ - first), ahead, own(worker));
      });
    }
    const auto parts = static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(longest / kMinPartKeys, 1, MostParts())));
    if (parts == 1) {
      return RunTasks(pool, threads, units_, [&](int64_t unit, int worker) {
        float* const part = own(worker) + worker_floats_ - PartFloats();
        RunPart(unit, 0, 1, own(worker), part);
        JoinParts(unit, 1, own(worker), part);
      });
    }
    float* const shared = own(pool != nullptr ? pool->size() : 1);
    RunTasks(pool, threads, units_ * parts, [&](int64_t task, int worker) {
      RunPart(task / parts, task % parts, parts, own(worker), shared + (task * PartFloats()));
    });
    for (int64_t unit = 0; unit < units_; ++unit) {
      JoinParts(unit, parts, own(0), shared + (unit * parts * PartFloats()));
    }
  }

 private:
  bool IsWide() const {
    return rows_ > (args_.keys < kPanelColumns ? kMaxNarrowRowsOfFewKeys : kMaxNarrowRows);
  }

  int64_t MostParts() const {
    if (IsWide() || units_ == 0) return 1;
    return std::clamp<int64_t>(kWantedTasks / units_, 1, kMaxParts);
  }

  // A part leaves its rows' means of values, then their largest scores, then their sums of weights.
  int64_t PartFloats() const { return RoundUpTo(rows_ * (args_.value_depth + 2), kPanelColumns); }

  int64_t Length(int64_t batch) const {
    return args_.lengths.data != nullptr ? *args_.lengths.Row(batch, 0) : args_.keys;
  }

  bool LooksAhead() const {
    return group_ == 1 && args_.widen == nullptr && args_.k.column_stride == 1 &&
           args_.v.column_stride == 1 &&
           units_ * (rows_ + args_.keys) * (args_.depth + args_.value_depth) > kCachedFloats;
  }

  // What a block reads and writes that those before it have not.
  void ListOperands(int64_t unit, int64_t first_row, int64_t count, Lookahead& ahead) const {
    const int64_t batch = unit / args_.key_heads;
    const int64_t head = unit % args_.key_heads;
    const int64_t length = Length(batch);
    count = std::min(count, rows_ - first_row);
    if (count <= 0 || length == 0) return;
    const auto add = [&](const auto& array, int64_t sequence, int64_t rows, int64_t columns) {
      ahead.Add(array.Row(sequence, head, first_row), array.row_stride, rows, columns);
    };
    add(args_.q, batch, count, args_.depth);
    add(args_.y, batch, count, args_.value_depth);
    if (first_row == 0) {
      add(args_.k, batch, length, args_.depth);
      add(args_.v, batch, length, args_.value_depth);
    }
    const auto is_new = [&](const HeadArray<const float>& mask) {
      return mask.data != nullptr && mask.row_stride != 0 && mask.column_stride != 0 &&
             (batch == 0 || mask.batch_stride != 0) && (head == 0 || mask.head_stride != 0);
    };
    if (is_new(args_.mask)) add(args_.mask, batch, count, length);
    if (is_new(args_.cyclic_mask)) add(args_.cyclic_mask, batch % args_.cycle, count, length);
  }

  // The keys that the query at `position` sees.
  std::pair<int64_t, int64_t> Window(int64_t position, int64_t length) const {
    // Beyond any length, and safe to add.
    constexpr int64_t kFar = int64_t{1} << 61;
    const auto reach = [=](int64_t keys) {
      return keys == kNoWindow ? kFar : std::min(keys, kFar);
    };
    return {std::clamp<int64_t>(position - reach(args_.window_before), 0, length),
            std::clamp<int64_t>(position + reach(args_.window_after) + 1, 0, length)};
  }

  void Describe(int64_t unit, int64_t first_row, int64_t count, RowBlock& block) const {
    const int64_t batch = unit / args_.key_heads;
    const int64_t key_head = unit % args_.key_heads;
    const int64_t length = Length(batch);
    constexpr int64_t kFarthestStart = int64_t{1} << 60;
    const int64_t start = args_.starts.data != nullptr ? std::clamp(*args_.starts.Row(batch, 0),
                                                                    -kFarthestStart, kFarthestStart)
                                                       : length - args_.queries;
    const int64_t first_query = first_row / group_;
    for (int64_t member = 0; member < std::min(count, group_); ++member) {
      const int64_t place = (first_row - (first_query * group_)) + member;
      const int64_t head = (key_head * group_) + (place < group_ ? place : place - group_);
      int64_t query = first_query + (place < group_ ? 0 : 1);
      Cursor q(args_.q, batch, head, query);
      Cursor y(args_.y, batch, head, query);
      Cursor keep(args_.keep, batch, head, query);
      Cursor mask(args_.mask, batch, head, query);
      Cursor cyclic_mask(args_.cyclic_mask, batch % args_.cycle, head, query);
      const RunningSoftmax softmax = args_.sinks.data != nullptr
                                         ? RunningSoftmax{*args_.sinks.Row(batch, head), 1}
                                         : kNoKeyYet;
      const bool has_window = args_.window_before != kNoWindow || args_.window_after != kNoWindow;
      for (int64_t i = member; i < count; i += group_, ++query) {
        const auto [begin, end] =
            has_window ? Window(start + query, length) : std::pair<int64_t, int64_t>(0, length);
        block.rows[i] = {q.Next(),           y.Next(), keep.Next(), mask.Next(),
                         cyclic_mask.Next(), begin,    end};
        block.softmax[i] = softmax;
      }
    }
    block.args = &args_;
    block.batch = batch;
    block.key_head = key_head;
    block.begin = block.rows[0].begin;
    block.end = block.rows[count - 1].end;
    block.query_scale = query_scale_;
    block.score_scale = args_.scale / query_scale_;
    block.least_power = length >= kLongRow ? kLeastPowerInLongRow : kLeastPower;
    block.count = count;
  }

  bool OutsideMayWeigh(float largest) const {
    return args_.fills_outside_window && !(largest > kHidingFill / 2);
  }

  void RunWide(int64_t unit, int64_t first_row, int64_t count, Lookahead& ahead,
               float* scratch) const {
    if (count <= 0) return;
    const int64_t odd = count % kPanelColumns;
    const bool drops_odd = count > odd && odd <= kMaxOddRows && args_.widen == nullptr;
    const int64_t in_lanes = drops_odd ? count - odd : count;
    RowBlock block;
    Describe(unit, first_row, in_lanes, block);
    const uint64_t doubtful =
        block.begin < block.end ? AttendWide(block, ahead, scratch) : UINT64_MAX;
    const bool are_final = doubtful == 0 && !args_.fills_outside_window;
    for (int64_t i = are_final ? in_lanes : 0; i < count; ++i) {
      if (i >= in_lanes || (doubtful >> i & 1) != 0 || OutsideMayWeigh(block.softmax[i].largest)) {
        RunCarefully(unit, first_row + i, scratch);
      }
    }
  }

  void RunPart(int64_t unit, int64_t index, int64_t parts, float* scratch, float* part) const {
    RowBlock block;
    Describe(unit, 0, rows_, block);
    const int64_t step = RoundUpTo(DivideUp(block.end - block.begin, parts), kPanelColumns);
    block.begin += index * step;
    block.end = std::min(block.end, block.begin + step);
    // Sinks count once.
    if (index > 0) std::fill_n(block.softmax, rows_, kNoKeyYet);
    AttendNarrow(block, /*fills_outside=*/false, scratch, part);
    for (int64_t row = 0; row < rows_; ++row) {
      part[(rows_ * args_.value_depth) + row] = block.softmax[row].largest;
      part[(rows_ * (args_.value_depth + 1)) + row] = block.softmax[row].sum;
    }
  }

  void JoinParts(int64_t unit, int64_t parts, float* scratch, const float* first_part) const {
    const int64_t depth = args_.value_depth;
    const int64_t stride = PartFloats();
    for (int64_t row = 0; row < rows_; ++row) {
      const float* const largests = first_part + (rows_ * depth) + row;
      float largest = largests[0];
      for (int64_t i = 1; i < parts; ++i) largest = std::max(largest, largests[i * stride]);
      float factors[kMaxParts];
      float sum = 0;
      for (int64_t i = 0; i < parts; ++i) {
        factors[i] = std::exp(largests[i * stride] - largest) * largests[(i * stride) + rows_];
        sum += factors[i];
      }
      float* const y = args_.y.Row(
          unit / args_.key_heads, (unit % args_.key_heads * group_) + (row % group_), row / group_);
      std::fill_n(y, depth, 0.0F);
      for (int64_t i = 0; i < parts; ++i) {
        const float* const means = first_part + (i * stride) + (row * depth);
        const float factor = factors[i] / sum;
        for (int64_t j = 0; j < depth; ++j) y[j] += means[j] * factor;
      }
      int not_finite = 0;
      for (int64_t j = 0; j < depth; ++j) not_finite |= static_cast<int>(y[j] * 0 != 0);
      if (not_finite != 0 || OutsideMayWeigh(largest)) RunCarefully(unit, row, scratch);
    }
  }

  // A result may be spoilt by a key that only its neighbours see, or by a sum that overflows before
  // it is divided. Alone, and in the narrow form, the row meets neither.
  [[gnu::noinline]] void RunCarefully(int64_t unit, int64_t row, float* scratch) const {
    RowBlock block;
    Describe(unit, row, 1, block);
    if (args_.fills_outside_window) {
      block.begin = 0;
      block.end = Length(unit / args_.key_heads);
    }
    float* const y = block.rows[0].y;
    AttendNarrow(block, args_.fills_outside_window, scratch, y);
    const float sum = block.softmax[0].sum;
    if (sum > 0) return;
    const bool is_zero =
        block.begin >= block.end || args_.zeroes_nan || (args_.zeroes_masked_rows && sum == 0);
    std::fill_n(y, args_.value_depth, is_zero ? 0 : std::numeric_limits<float>::quiet_NaN());
  }

  const AttentionArgs& args_;
  int64_t group_;
  int64_t rows_;
  int64_t units_;
  int64_t worker_floats_;
  float query_scale_;
};

}  // namespace

int64_t AttentionScratchSize(const AttentionArgs& args, int threads) {
  return Job(args).ScratchSize(threads);
}

void Attention(const AttentionArgs& args, float* scratch, ThreadPool* pool) {
  Job(args).Run(scratch, pool);
}

}  // namespace openatc
