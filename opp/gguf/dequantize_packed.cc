// DequantizePacked.
#include "opp/elementwise/convert.h"
#include "opp/gguf/formats.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferOutputType(InferContext& c) {
  ASSIGN_OR_RETURN(c.output(0).dtype, DTypeNumbered(c.attrs().Int("output_dtype")));
  if (kFloatTypes.Has(c.output(0).dtype)) return OkStatus();
  return Invalid("output_dtype cannot be {}", c.output(0).dtype)
      .Fix(fmt::format("set it to one of {}", kFloatTypes));
}

Status InferDequantizePacked(InferContext& c) {
  ASSIGN_OR_RETURN(const GgufFormat* format, GgufFormatNamed(c.attrs().String("format")));
  const DimsRef dims = c.attrs().Ints("shape");
  ASSIGN_OR_RETURN(const int64_t elements, ByteSize(DType::kU8, dims));
  if (dims.empty() || dims.back() % format->elements != 0) {
    return Invalid("shape {} does not end with whole blocks of {}", ToString(dims), format->name)
        .Fix(fmt::format("make its last size a multiple of {}", format->elements));
  }
  const int64_t bytes = elements / format->elements * format->bytes;
  if (ProvablyDiffer(c.shape(0), Shape{bytes})) {
    return Invalid("shape {} in {} takes a list of {} bytes, but x is {}", ToString(dims),
                   format->name, bytes, c.type(0))
        .Fix("give the format and the shape with which the tensor was quantised");
  }
  return c.SetShape(0, Shape(dims));
}

Status RunDequantizePacked(RunContext& c) {
  ASSIGN_OR_RETURN(const GgufFormat* format, GgufFormatNamed(c.attrs().String("format")));
  Tensor& y = c.output(0);
  const size_t decoded_bytes = format->elements * SizeOf(y.dtype());
  c.ParallelFor(y.size() / format->elements, format->elements, [&](int64_t begin, int64_t end) {
    float values[kMaxGgufBlockElements];
    for (int64_t block = begin; block < end; ++block) {
      format->decode(c.input<uint8_t>(0) + (block * format->bytes), values);
      ConvertElements(DType::kF32, values, y.dtype(), y.raw() + (block * decoded_bytes),
                      format->elements);
    }
  });
  return OkStatus();
}

REG_OP(DequantizePacked)
    .Doc("Decodes a tensor from the bytes of one of GGUF's block formats.")
    .INPUT(x, "u8")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(format, String)
    .REQUIRED_ATTR(shape, ListInt)
    .ATTR(output_dtype, Int, DType::kF32)
    .DATATYPE(T, kFloatTypes)
    .InferType(InferOutputType)
    .Infer(InferDequantizePacked)
    .Kernel(RunDequantizePacked);

}  // namespace
}  // namespace openatc
