// MaxUnpool. The indices count in the flattened output.
#include <cstring>

#include "opp/conv/window.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Result<Shape> ImpliedShape(const OperandContext& c) {
  ASSIGN_OR_RETURN(ImageShape image,
                   ImageShape::Of(c.shape(0), ImageLayout::kChannelsFirst, "the input"));
  if (c.attrs().Ints("kernel_shape").empty()) return Invalid("kernel_shape is missing");
  ASSIGN_OR_RETURN(const WindowSpec spec,
                   WindowSpec::Read(c.attrs(), Shape::OfRank(image.sizes.rank()),
                                    WindowSpec::Direction::kTransposed));
  ASSIGN_OR_RETURN(image.sizes, spec.OutputSizes(image.sizes));
  return image.In(ImageLayout::kChannelsFirst);
}

Status InferMaxUnpool(InferContext& c) {
  if (ProvablyDiffer(c.shape(0), c.shape(1))) {
    return Invalid("the input {} and the indices {} differ in shape", c.shape(0), c.shape(1));
  }
  ASSIGN_OR_RETURN(const Shape implied, ImpliedShape(c));
  if (!c.has_input(2)) return c.SetShape(0, implied);
  const auto listed = c.ints(2);
  if (!listed) return c.SetShape(0, Shape::OfRank(implied.rank()));
  const Shape y(*listed);
  if (y.rank() != implied.rank()) {
    return Invalid("output_shape {} does not have the rank of the input {}", y, c.shape(0))
        .Fix("list every axis, also the batch and the channels");
  }
  RETURN_IF_ERROR(ExpectNotNegative(*listed, "output_shape"));
  return c.SetShape(0, y);
}

Status RunMaxUnpool(RunContext& c) {
  const size_t size = SizeOf(c.input(0).dtype());
  Tensor& y = c.output(0);
  std::memset(y.raw(), 0, y.bytes());
  const std::byte* x = c.input(0).raw();
  for (const int64_t index : c.input(1).values<int64_t>()) {
    if (index < 0 || index >= y.size()) {
      return Invalid("index {} is outside the unpooled image {}", index, ToString(y.dims()))
          .Fix("give the shape of the MaxPool's input as output_shape");
    }
    std::memcpy(y.raw() + (index * size), x, size);
    x += size;
  }
  return OkStatus();
}

REG_OP(MaxUnpool)
    .Doc("Puts values back at the indices that MaxPool gave, among zeros.")
    .INPUT(X, "T")
    .INPUT(I, "i64")
    .OPTIONAL_INPUT(output_shape, "i64")
    .OUTPUT(output, "T")
    .With(WindowAttributes)
    .DATATYPE(T, kFloatTypes)
    .Infer(InferMaxUnpool)
    .Kernel(RunMaxUnpool);

}  // namespace
}  // namespace openatc
