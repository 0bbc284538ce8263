// Values that may hold nothing. A plain value passes for an optional that holds it.
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferOptional(InferContext& c) {
  Type type = c.type(0);
  if (!c.has_input(0)) {
    ASSIGN_OR_RETURN(type.dtype, DTypeNumbered(c.attrs().Int("dtype")));
    type.kind = c.attrs().Bool("is_sequence") ? ValueKind::kSequence : ValueKind::kTensor;
  }
  type.is_optional = true;
  c.output(0) = type;
  return OkStatus();
}

Status RunOptional(RunContext& c) {
  return c.SetOutput(0, c.has_input(0) ? c.input_datum(0) : Datum());
}

// The attributes say what an empty one would hold.
REG_OP(Optional)
    .Doc("Wraps a value as an optional, or makes an empty one.")
    .OPTIONAL_INPUT(value, "")
    .OUTPUT(optional, "")
    .ATTR(dtype, Int, DType::kF32)
    .ATTR(is_sequence, Int, 0)
    .InferType(InferOptional)
    .SizesOutputs()
    .Kernel(RunOptional);

Status InferHasElement(InferContext& c) { return c.SetShape(0, Shape()); }

Status RunHasElement(RunContext& c) {
  *c.output<bool>(0) = c.has_input(0) && !c.input_datum(0).is_none();
  return OkStatus();
}

REG_OP(OptionalHasElement)
    .Doc("Whether an optional holds a value.")
    .OPTIONAL_INPUT(optional, "")
    .OUTPUT(has_element, "bool")
    .Infer(InferHasElement)
    .AcceptsUnranked()
    .Kernel(RunHasElement);

Status InferGetElement(InferContext& c) {
  c.output(0) = c.type(0);
  c.output(0).is_optional = false;
  return OkStatus();
}

Status RunGetElement(RunContext& c) {
  if (c.input_datum(0).is_none()) {
    return Invalid("the optional is empty")
        .Fix("feed it a value, or test it with OptionalHasElement");
  }
  return c.SetOutput(0, c.input_datum(0));
}

REG_OP(OptionalGetElement)
    .Doc("The value that an optional holds.")
    .INPUT(optional, "")
    .OUTPUT(value, "")
    .InferType(InferGetElement)
    .SizesOutputs()
    .Kernel(RunGetElement);

}  // namespace
}  // namespace openatc
