// AppendToCache: the key or value cache of sequences that differ in length, after a step.
//
// `past` is [batch,heads,length,size]. So is `update`, once `update_axes` has brought it into that
// order and `update_heads` (the first and the count) has picked its heads. A sequence has `lengths`
// tokens after the step, and the update holds the last of them; if it is longer, it is a first
// prompt with padding. The result has room for `capacity` tokens or, if that is more, as many as
// `past`. Its unused rows are zero.
//
// A stream makes the result the memory of `past`. Then only the new rows are written.
#include <algorithm>
#include <cstring>

#include "opp/fused_attention/head_layout.h"
#include "opp/recurrent/expect_shape.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kUpdate, kLengths, kCapacity, kPast };

Status InferAppendToCache(InferContext& c) {
  ASSIGN_OR_RETURN(Shape shape, ShapeByHeads(c.shape(kUpdate), c.attrs().Ints("update_axes"),
                                             c.attrs().Ints("update_heads"), true));
  RETURN_IF_ERROR(ExpectOneElement(c, kCapacity, "the total sequence length"));
  shape.Set(2, Dim::Unknown());
  RETURN_IF_ERROR(ExpectShape(c, kPast, shape, "the past cache"));
  RETURN_IF_ERROR(ExpectShape(c, kLengths, {shape[0]}, "the list of sequence lengths"));
  if (const auto capacity = c.ints(kCapacity)) {
    RETURN_IF_ERROR(ExpectNotNegative(*capacity, "the total sequence length"));
    shape.Set(2, Max(capacity->front(), c.has_input(kPast) ? c.shape(kPast)[2] : 0));
  }
  return c.SetShape(0, shape);
}

class AppendToCacheKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const DimsRef axes = c.attrs().Ints("update_axes");
    const DimsRef heads = c.attrs().Ints("update_heads");
    const Dims dims = c.dims(kUpdate);
    const Dims strides = RowMajorStrides(dims);
    const auto element = static_cast<int64_t>(SizeOf(c.dtype(kUpdate)));
    added_ = dims[axes[2]];
    row_bytes_ = dims[3] * element;
    sequence_stride_ = strides[axes[0]] * element;
    head_stride_ = strides[axes[1]] * element;
    row_stride_ = strides[axes[2]] * element;
    first_head_ = heads.empty() ? 0 : heads[0];
    return OkStatus();
  }

  bool Unprepare() override { return true; }

  Status Run(RunContext& c) override {
    Tensor& present = c.output(0);
    const int64_t room = present.dim(2);
    const int64_t past_room = c.has_input(kPast) ? c.input(kPast).dim(2) : 0;
    const ArrayRef<int64_t> lengths = c.input(kLengths).values<int64_t>();
    RETURN_IF_ERROR(CheckLengths(lengths, past_room, room));
    const std::byte* past = c.has_input(kPast) ? c.input(kPast).raw() : nullptr;
    const bool is_in_place = past == present.raw();
    const int64_t heads = present.dim(1);
    const int64_t cost = (is_in_place ? added_ : room) * present.dim(3);
    c.ParallelFor(present.dim(0) * heads, cost, [&](int64_t begin, int64_t end) {
      for (int64_t head = begin; head < end; ++head) {
        const int64_t kept = std::max<int64_t>(lengths[head / heads] - added_, 0);
        std::byte* to = present.raw() + (head * room * row_bytes_);
        const int64_t start =
            (head / heads * sequence_stride_) + ((first_head_ + (head % heads)) * head_stride_);
        for (int64_t row = 0; row < added_; ++row) {
          std::memcpy(to + ((kept + row) * row_bytes_),
                      c.input(kUpdate).raw() + start + (row * row_stride_), row_bytes_);
        }
        if (is_in_place) continue;
        if (kept > 0) std::memcpy(to, past + (head * past_room * row_bytes_), kept * row_bytes_);
        std::memset(to + ((kept + added_) * row_bytes_), 0, (room - kept - added_) * row_bytes_);
      }
    });
    return OkStatus();
  }

 private:
  Status CheckLengths(ArrayRef<int64_t> lengths, int64_t past_room, int64_t room) const {
    for (const int64_t length : lengths) {
      if (length >= 1 && std::max(length, added_) <= room && length - added_ <= past_room) continue;
      return Invalid(
                 "a sequence of {} tokens does not fit {} past and {} new ones in a cache of {}",
                 length, past_room, added_, room)
          .Fix(
              "give seqlens_k as each sequence's length less 1, and total_sequence_length as the "
              "longest length");
    }
    return OkStatus();
  }

  int64_t added_ = 0;
  int64_t first_head_ = 0;
  int64_t row_bytes_ = 0;
  int64_t sequence_stride_ = 0;  // of the update, in bytes, like the next two
  int64_t head_stride_ = 0;
  int64_t row_stride_ = 0;
};

REG_OP(AppendToCache)
    .Doc("Writes new keys or values into a cache, after each sequence's length.")
    .INPUT(update, "T")
    .INPUT(lengths, "i64")
    .INPUT(capacity, "Tind")
    .OPTIONAL_INPUT(past, "T")
    .OUTPUT(present, "T")
    .ATTR(update_axes, ListInt, Dims{0, 1, 2, 3})
    .ATTR(update_heads, ListInt, Dims{})
    .DATATYPE(T, TypeSet{kFloatTypes, DType::kI8, DType::kU8})
    .DATATYPE(Tind, kIndexTypes)
    .Infer(InferAppendToCache)
    .Kernel<AppendToCacheKernel>();

}  // namespace
}  // namespace openatc
