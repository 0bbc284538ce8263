// AppendToCache: the key or value cache of sequences that differ in length, after a step.
//
// `update` and `past` are [batch,heads,length,size]. A sequence has `lengths` tokens after the
// step, and the update holds the last of them; if it is longer, it is a first prompt with padding.
// The result has room for `capacity` tokens or, if that is more, as many as `past`. Unused rows are
// zero whatever `past` holds there, since attention multiplies them by a weight of 0.
#include <algorithm>
#include <cstring>

#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kUpdate, kLengths, kCapacity, kPast };

Status InferAppendToCache(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, kUpdate, 4, "the new keys or values"));
  RETURN_IF_ERROR(ExpectOneElement(c, kCapacity, "the total sequence length"));
  Shape shape = c.shape(kUpdate);
  shape.Set(2, Dim::Unknown());
  RETURN_IF_ERROR(ExpectShape(c, kPast, shape, "the past cache"));
  RETURN_IF_ERROR(ExpectShape(c, kLengths, {shape[0]}, "the list of sequence lengths"));
  if (const auto capacity = c.ints(kCapacity)) {
    RETURN_IF_ERROR(ExpectNotNegative(*capacity, "the total sequence length"));
    shape.Set(2, Max(capacity->front(), c.has_input(kPast) ? c.shape(kPast)[2] : 0));
  }
  return c.SetShape(0, shape);
}

Status RunAppendToCache(RunContext& c) {
  const Tensor& update = c.input(kUpdate);
  Tensor& present = c.output(0);
  const int64_t added = update.dim(2);
  const int64_t room = present.dim(2);
  const int64_t past_room = c.has_input(kPast) ? c.input(kPast).dim(2) : 0;
  const ArrayRef<int64_t> lengths = c.input(kLengths).values<int64_t>();
  for (const int64_t length : lengths) {
    if (length >= 1 && std::max(length, added) <= room && length - added <= past_room) continue;
    return Invalid("a sequence of {} tokens does not fit {} past and {} new ones in a cache of {}",
                   length, past_room, added, room)
        .Fix(
            "give seqlens_k as each sequence's length less 1, and total_sequence_length as the "
            "longest length");
  }
  const int64_t heads = update.dim(1);
  const size_t row = update.dim(3) * SizeOf(update.dtype());
  c.ParallelFor(update.dim(0) * heads, room * update.dim(3), [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      const int64_t kept = std::max<int64_t>(lengths[head / heads] - added, 0);
      std::byte* to = present.raw() + (head * room * row);
      if (kept > 0) std::memcpy(to, c.input(kPast).raw() + (head * past_room * row), kept * row);
      std::copy_n(update.raw() + (head * added * row), added * row, to + (kept * row));
      std::memset(to + ((kept + added) * row), 0, (room - kept - added) * row);
    }
  });
  return OkStatus();
}

REG_OP(AppendToCache)
    .Doc("Writes new keys or values into a cache, after each sequence's length.")
    .INPUT(update, "T")
    .INPUT(lengths, "i64")
    .INPUT(capacity, "Tind")
    .OPTIONAL_INPUT(past, "T")
    .OUTPUT(present, "T")
    .DATATYPE(T, kFloatTypes)
    .DATATYPE(Tind, kIndexTypes)
    .Infer(InferAppendToCache)
    .Kernel(RunAppendToCache);

}  // namespace
}  // namespace openatc
