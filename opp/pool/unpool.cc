// MaxUnpool. The indices count in the image that the window implies; a given output shape then
// extends that image at the end of each axis.
#include <algorithm>
#include <cstring>

#include "opp/conv/window.h"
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
  bool fits = y.rank() == implied.rank();
  for (int i = 0; fits && i < y.rank(); ++i) fits = !ProvablyAtLeast(implied[i], y[i] + 1);
  if (!fits) return Invalid("output_shape {} does not hold the unpooled image {}", y, implied);
  return c.SetShape(0, y);
}

class MaxUnpoolKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const Shape implied, ImpliedShape(c));
    if (!implied.is_static()) return Invalid("the unpooled image is too large");
    implied_ = implied.ToDims();
    strides_ = RowMajorStrides(c.output_dims(0));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    const size_t size = SizeOf(c.input(0).dtype());
    const int64_t limit = Product(implied_);
    std::byte* y = c.output(0).raw();
    std::memset(y, 0, c.output(0).bytes());
    const std::byte* x = c.input(0).raw();
    for (int64_t index : c.input(1).values<int64_t>()) {
      if (index < 0 || index >= limit) {
        return Invalid("index {} is outside the unpooled image {}", index, ToString(implied_));
      }
      int64_t place = 0;
      for (size_t axis = implied_.size(); axis-- > 0; index /= implied_[axis]) {
        place += index % implied_[axis] * strides_[axis];
      }
      std::memcpy(y + (place * size), x, size);
      x += size;
    }
    return OkStatus();
  }

 private:
  Dims implied_;
  Dims strides_;
};

REG_OP(MaxUnpool)
    .Doc("Puts values back at the indices that MaxPool gave, among zeros.")
    .INPUT(X, "T")
    .INPUT(I, "i64")
    .OPTIONAL_INPUT(output_shape, "i64")
    .OUTPUT(output, "T")
    .With(WindowAttributes)
    .DATATYPE(T, kFloatTypes)
    .Infer(InferMaxUnpool)
    .Kernel<MaxUnpoolKernel>();

}  // namespace
}  // namespace openatc
