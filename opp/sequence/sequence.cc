// Sequences of tensors. A sequence's type has the shape that all its items share.
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "opp/sequence/pieces.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status CheckSequence(InferContext& c) {
  if (c.type(0).kind == ValueKind::kSequence && !c.type(0).is_optional) return OkStatus();
  return Invalid("input 0 is {}, not a sequence of tensors", c.type(0))
      .Fix("make the sequence with SequenceConstruct, or unwrap it with OptionalGetElement");
}

void TakesSequence(OpDeclaration& op) {
  op.INPUT(sequence, "").InferType(CheckSequence).AcceptsUnranked().SizesOutputs();
}

int64_t Length(RunContext& c) { return static_cast<int64_t>(c.input_datum(0).num_items()); }

// The position in input `index`, or `fallback`. A negative one counts from the end.
Result<int64_t> Position(RunContext& c, int index, int64_t fallback, int64_t last) {
  const int64_t length = Length(c);
  int64_t position = fallback;
  if (c.has_input(index)) {
    if (c.input(index).size() != 1) {
      return Invalid("the position is {}", c.input(index).TypeText()).Fix("give one number");
    }
    position = c.input(index).IntAt(0);
  }
  if (position < -length || position > last) {
    return Invalid("position {} is out of range for a sequence of {} items", position, length)
        .Fix("check the inputs from which the position and the sequence are computed");
  }
  return position < 0 ? position + length : position;
}

Status InferEmpty(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(c.attrs().Int("dtype")));
  c.output(0) = Type::OfSequence(dtype);
  return OkStatus();
}

Status InferConstruct(InferContext& c) {
  if (c.num_inputs() == 0) return Invalid("it has no inputs").Fix("use SequenceEmpty");
  Shape shape = c.shape(0);
  for (int i = 1; i < c.num_inputs(); ++i) shape = Either(shape, c.shape(i));
  c.output(0) = Type::OfSequence(c.dtype(0), shape);
  return OkStatus();
}

Status RunConstruct(RunContext& c) {
  std::vector<Datum> items(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(items[i], c.input_datum(i).Retained());
  }
  return c.SetOutput(0, Datum::Sequence(std::move(items)));
}

REG_OP(SequenceEmpty)
    .Doc("A sequence of no tensors.")
    .OUTPUT(sequence, "")
    .ATTR(dtype, Int, DType::kF32)
    .InferType(InferEmpty)
    .SizesOutputs()
    .Kernel(RunConstruct);

REG_OP(SequenceConstruct)
    .Doc("A sequence of the inputs.")
    .DYNAMIC_INPUT(items, "T")
    .OUTPUT(sequence, "")
    .DATATYPE(T, kAllTypes)
    .Infer(InferConstruct)
    .AcceptsUnranked()
    .SizesOutputs()
    .Kernel(RunConstruct);

Status InferInsert(InferContext& c) {
  if (c.dtype(1) != c.dtype(0)) {
    return Invalid("cannot insert {} into {}", c.type(1), c.type(0))
        .Fix("cast the tensor, or give SequenceEmpty the right dtype");
  }
  c.output(0) = Type::OfSequence(c.dtype(0), Either(c.shape(0), c.shape(1)));
  return OkStatus();
}

Status RunInsert(RunContext& c) {
  ASSIGN_OR_RETURN(const int64_t position, Position(c, 2, Length(c), Length(c)));
  ASSIGN_OR_RETURN(Datum item, c.input_datum(1).Retained());
  return c.SetOutput(0, c.input_datum(0).WithItem(position, std::move(item)));
}

REG_OP(SequenceInsert)
    .Doc("The sequence with a tensor added at a position, by default the end.")
    .With(TakesSequence)
    .INPUT(item, "T")
    .OPTIONAL_INPUT(position, "I")
    .OUTPUT(longer, "")
    .DATATYPE(T, kAllTypes)
    .DATATYPE(I, kIndexTypes)
    .Infer(InferInsert)
    .Kernel(RunInsert);

Status InferErase(InferContext& c) {
  c.output(0) = c.type(0);
  return OkStatus();
}

Status RunErase(RunContext& c) {
  ASSIGN_OR_RETURN(const int64_t position, Position(c, 1, -1, Length(c) - 1));
  return c.SetOutput(0, c.input_datum(0).WithoutItem(position));
}

REG_OP(SequenceErase)
    .Doc("The sequence without the tensor at a position, by default the last.")
    .With(TakesSequence)
    .OPTIONAL_INPUT(position, "I")
    .OUTPUT(shorter, "")
    .DATATYPE(I, kIndexTypes)
    .Infer(InferErase)
    .Kernel(RunErase);

Status InferAt(InferContext& c) {
  c.output(0) = Type::OfTensor(c.dtype(0), c.shape(0));
  return OkStatus();
}

Status RunAt(RunContext& c) {
  ASSIGN_OR_RETURN(const int64_t position, Position(c, 1, 0, Length(c) - 1));
  return c.SetOutput(0, c.input_datum(0).item(position));
}

REG_OP(SequenceAt)
    .Doc("The tensor at a position of a sequence.")
    .With(TakesSequence)
    .INPUT(position, "I")
    .OUTPUT(item, "")
    .DATATYPE(I, kIndexTypes)
    .Infer(InferAt)
    .Kernel(RunAt);

Status InferLength(InferContext& c) { return c.SetShape(0, Shape()); }

Status RunLength(RunContext& c) {
  *c.output<int64_t>(0) = Length(c);
  return OkStatus();
}

REG_OP(SequenceLength)
    .Doc("The number of tensors in a sequence.")
    .With(TakesSequence)
    .OUTPUT(length, "i64")
    .Infer(InferLength)
    .Kernel(RunLength);

Status InferConcat(InferContext& c) {
  Shape shape = c.shape(0);
  if (shape.has_rank()) {
    const bool stacks = c.attrs().Bool("new_axis");
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), shape.rank() + stacks));
    shape = WithAxis(stacks ? shape : WithoutAxis(shape, axis), axis, Dim::Unknown());
  }
  c.output(0) = Type::OfTensor(c.dtype(0), shape);
  return OkStatus();
}

Status RunConcat(RunContext& c) {
  const std::vector<Datum>& items = c.input_datum(0).items();
  if (items.empty()) return Invalid("the sequence is empty").Fix("give it at least one item");
  const Join join = c.attrs().Bool("new_axis") ? Join::kAlongNewAxis : Join::kAlongAxis;
  return JoinInto(c, 0, items, c.attrs().Int("axis"), join);
}

REG_OP(ConcatFromSequence)
    .Doc("Joins a sequence's tensors along an axis, or stacks them on a new one.")
    .With(TakesSequence)
    .OUTPUT(joined, "")
    .REQUIRED_ATTR(axis, Int)
    .ATTR(new_axis, Int, 0)
    .Infer(InferConcat)
    .Kernel(RunConcat);

Status InferSplit(InferContext& c) {
  Shape shape = c.shape(0);
  if (shape.has_rank()) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), shape.rank()));
    shape.Set(axis, c.has_input(1) ? Dim::Unknown() : 1);
    if (!c.has_input(1) && !c.attrs().Bool("keepdims")) shape = WithoutAxis(shape, axis);
  }
  c.output(0) = Type::OfSequence(c.dtype(0), shape);
  return OkStatus();
}

Status RunSplit(RunContext& c) {
  const Tensor& whole = c.input(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), whole.rank()));
  ASSIGN_OR_RETURN(const Dims lengths,
                   PieceLengths(whole.dim(axis), c.has_input(1) ? &c.input(1) : nullptr));
  const bool drops_axis = !c.has_input(1) && !c.attrs().Bool("keepdims");
  std::vector<Datum> items;
  int64_t begin = 0;
  for (const int64_t length : lengths) {
    ASSIGN_OR_RETURN(const Tensor piece,
                     drops_axis ? StepOf(whole, axis, begin) : PieceOf(whole, axis, begin, length));
    ASSIGN_OR_RETURN(items.emplace_back(), piece.Retained());
    begin += length;
  }
  return c.SetOutput(0, Datum::Sequence(std::move(items)));
}

REG_OP(SplitToSequence)
    .Doc("Cuts a tensor along an axis into a sequence of pieces.")
    .INPUT(input, "T")
    .OPTIONAL_INPUT(split, "I")
    .OUTPUT(sequence, "")
    .ATTR(axis, Int, 0)
    .ATTR(keepdims, Int, 1)
    .DATATYPE(T, kAllTypes)
    .DATATYPE(I, kIndexTypes)
    .Infer(InferSplit)
    .AcceptsUnranked()
    .SizesOutputs()
    .Kernel(RunSplit);

}  // namespace
}  // namespace openatc
