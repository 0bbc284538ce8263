// SlideCache: the key or value cache of a layer that sees only the last `window` tokens, in the
// layout of ONNX Runtime's GroupQueryAttention.
//
// `past` is [batch,heads,rows,size], and `update` is read in place in that order. Each sequence had
// `starts` tokens and now has `lengths`. `present` holds the latest of them from row 0 on. `reach`
// has all that the step's queries can see: the window - 1 tokens ahead of the update, as far as
// there are any, and then the update. Unused rows are zero.
//
// Beyond ONNX Runtime, a cache that is shorter than the window grows to `total` rows until it has
// the window's, so that a caller can start with an empty one.
#include <algorithm>

#include "opp/fused_attention/head_layout.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kUpdate, kLengths, kStarts, kTotal, kPast };
enum Output : uint8_t { kPresent, kReach };

Status InferSlideCache(InferContext& c) {
  ASSIGN_OR_RETURN(Shape shape, ShapeByHeads(c.shape(kUpdate), c.attrs().Ints("update_axes"),
                                             c.attrs().Ints("update_heads"), true));
  const Dim added = shape[2];
  RETURN_IF_ERROR(ExpectOneElement(c, kTotal, "the total sequence length"));
  const int64_t window = c.attrs().Int("window");
  if (window < 1) return Invalid("a window of {} holds no token", window);
  shape.Set(2, Dim::Unknown());
  RETURN_IF_ERROR(ExpectShape(c, kPast, shape, "the past cache"));
  RETURN_IF_ERROR(ExpectShape(c, kLengths, {shape[0]}, "the list of sequence lengths"));
  RETURN_IF_ERROR(ExpectShape(c, kStarts, {shape[0]}, "the list of past lengths"));
  const Dim past_rows = c.has_input(kPast) ? c.shape(kPast)[2] : 0;
  if (const auto total = c.ints(kTotal)) shape.Set(2, Max(past_rows, Min(total->front(), window)));
  RETURN_IF_ERROR(c.SetShape(kPresent, shape));
  shape.Set(2, Min(past_rows, window - 1) + added);
  return c.SetShape(kReach, shape);
}

// The position that row 0 holds after `length` tokens. A full cache drops as many tokens at once as
// leave it the window.
int64_t OldestHeld(int64_t length, int64_t rows, int64_t window) {
  if (length <= rows) return 0;
  const int64_t dropped_at_once = rows - window + 1;
  return (length - rows + dropped_at_once - 1) / dropped_at_once * dropped_at_once;
}

Status RunSlideCache(RunContext& c) {
  const Tensor& update = c.input(kUpdate);
  const int64_t window = c.attrs().Int("window");
  const DimsRef axes = c.attrs().Ints("update_axes");
  const int64_t batch = update.dim(axes[0]);
  const int64_t added = update.dim(axes[2]);
  const int64_t rows = c.output(kPresent).dim(2);
  const int64_t past_rows = c.has_input(kPast) ? c.input(kPast).dim(2) : 0;
  const auto* lengths = c.input<int64_t>(kLengths);
  const auto* starts = c.input<int64_t>(kStarts);
  for (int64_t i = 0; i < batch; ++i) {
    if (starts[i] >= 0 && lengths[i] >= starts[i] && lengths[i] - starts[i] <= added &&
        lengths[i] <= INT32_MAX && (past_rows >= window || starts[i] <= past_rows) &&
        (rows >= window || lengths[i] <= rows)) {
      continue;
    }
    return Invalid("a sequence of {} tokens does not fit {} past and {} new ones in a window of {}",
                   lengths[i], past_rows, added, window)
        .Fix("give a cache as long as the window, and seqlens_k as each sequence's length less 1");
  }
  const int64_t heads = c.output(kPresent).dim(1);
  const DimsRef picked = c.attrs().Ints("update_heads");
  const int64_t first_head = picked.empty() ? 0 : picked[0];
  const Dims strides = RowMajorStrides(update.dims().drop_back());  // in rows
  const size_t row = update.dim(3) * SizeOf(update.dtype());
  const std::byte* past = c.has_input(kPast) ? c.input(kPast).raw() : nullptr;
  const int64_t cost = (rows + added) * update.dim(3);
  c.ParallelFor(batch * heads, cost, [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      const int64_t start = starts[head / heads];
      const int64_t length = lengths[head / heads];
      const auto fill_from = [&](int64_t position, Tensor& output) {
        std::byte* to = output.raw() + (head * output.dim(2) * row);
        std::byte* const limit = to + (output.dim(2) * row);
        if (position < start) {
          const int64_t held = (head * past_rows) + position - OldestHeld(start, past_rows, window);
          to = std::copy_n(past + (held * row), (start - position) * row, to);
          position = start;
        }
        for (; position < length; ++position) {
          const int64_t given = (head / heads * strides[axes[0]]) +
                                ((first_head + (head % heads)) * strides[axes[1]]) +
                                ((position - start) * strides[axes[2]]);
          to = std::copy_n(update.raw() + (given * row), row, to);
        }
        std::fill(to, limit, std::byte{0});
      };
      fill_from(OldestHeld(length, rows, window), c.output(kPresent));
      fill_from(std::max<int64_t>(start - (window - 1), 0), c.output(kReach));
    }
  });
  return OkStatus();
}

REG_OP(SlideCache)
    .Doc("Writes new keys or values into a cache that keeps only the latest ones.")
    .INPUT(update, "T")
    .INPUT(lengths, "i64")
    .INPUT(starts, "i64")
    .INPUT(total, "Tind")
    .OPTIONAL_INPUT(past, "T")
    .OUTPUT(present, "T")
    .OUTPUT(reach, "T")
    .REQUIRED_ATTR(window, Int)
    .ATTR(update_axes, ListInt, Dims{0, 1, 2, 3})
    .ATTR(update_heads, ListInt, Dims{})
    .DATATYPE(T, TypeSet{kFloatTypes, DType::kI8, DType::kU8})
    .DATATYPE(Tind, kIndexTypes)
    .Infer(InferSlideCache)
    .Kernel(RunSlideCache);

}  // namespace
}  // namespace openatc
