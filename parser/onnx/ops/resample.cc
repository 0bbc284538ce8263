// Operators that resize and sample images, or choose regions of them.
#include <algorithm>
#include <cmath>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// The narrowest float type that holds the values of `dtype`, as far as one does.
DType FloatTypeFor(DType dtype) {
  return SizeOf(dtype) > 2 && dtype != DType::kF32 ? DType::kF64 : DType::kF32;
}

// The nearest value of an integer type.
Value* RoundTo(ImportContext& c, Value* x, DType dtype) {
  const bool is_signed = kSignedTypes.Has(dtype);
  const double end = std::ldexp(1.0, BitsOf(dtype) - (is_signed ? 1 : 0));
  Value* low = c.Scalar(x->dtype(), is_signed ? -end : 0);
  Value* high = c.Scalar(x->dtype(), std::floor(std::nextafter(end, 0.0)));
  return c.Cast(c.Op("Clip", {c.Op("Round", {x}), low, high}), dtype);
}

Status EmitResize(ImportContext& c, Value* roi, Value* scales, Value* sizes) {
  const std::string mode = c.TakeString("mode", "nearest");
  c.attrs.Set("mode", mode == "bilinear" ? "linear" : mode);
  Value* x = c.input(0);
  if (mode == "nearest" || !kIntegerTypes.Has(x->dtype())) {
    return c.Emit("Resize", {x, roi, scales, sizes});
  }
  Value* y = c.Op("Resize", {c.Cast(x, FloatTypeFor(x->dtype())), roi, scales, sizes}, c.attrs);
  return c.Return({RoundTo(c, y, x->dtype())});
}

Status Resize(ImportContext& c) {
  return EmitResize(c, c.optional_input(1), c.optional_input(2), c.optional_input(3));
}

Status EmitAsymmetric(ImportContext& c, Value* scales) {
  c.attrs.Set("coordinate_transformation_mode", "asymmetric");
  c.attrs.Set("nearest_mode", "by_direction");
  return EmitResize(c, nullptr, scales, nullptr);
}

Status UpsampleFromInput(ImportContext& c) { return EmitAsymmetric(c, c.input(1)); }

Status UpsampleFromAttributes(ImportContext& c) {
  std::vector<float> scales;
  if (const auto listed = c.Take("scales", AttrKind::kListFloat)) {
    scales = listed->Floats().vec();
  } else {
    scales = {1, 1, c.TakeFloat("height_scale"), c.TakeFloat("width_scale")};
  }
  return EmitAsymmetric(c, c.Constant(Tensor::Of<float>({std::ssize(scales)}, scales)));
}

// Before opset 20 the modes were named for two dimensions.
Status GridSample(ImportContext& c) {
  const std::string mode = c.TakeString("mode", "linear");
  c.attrs.Set("mode", mode == "bilinear" || mode == "bicubic" ? mode.substr(2) : mode);
  const DType dtype = c.input(0)->dtype();
  const DType work = c.input(1)->dtype() == DType::kF64 ? DType::kF64 : FloatTypeFor(dtype);
  if (!kRealTypes.Has(dtype)) return NoKernelFor(dtype);
  Value* y = c.Op("GridSample", {c.Cast(c.input(0), work), c.Cast(c.input(1), work)}, c.attrs);
  return c.Return({c.Cast(y, dtype)});
}

Status RoiAlignWithoutShift(ImportContext& c) {
  if (!c.attrs.Has("coordinate_transformation_mode")) {
    c.attrs.Set("coordinate_transformation_mode", "output_half_pixel");
  }
  return Direct(c);
}

Status DeformConv(ImportContext& c) {
  const int64_t group = c.TakeInt("group", 1);
  const DType dtype = c.input(0)->dtype();
  const auto widened = [&](Value* value) {
    return value != nullptr && kHalfTypes.Has(dtype) ? c.Cast(value, DType::kF32) : value;
  };
  Value* weights = widened(c.input(1));
  Value* columns = c.Op(
      "DeformColumns",
      {widened(c.input(0)), weights, widened(c.input(2)), widened(c.optional_input(4))}, c.attrs);
  Value* axes = c.Op("Shape", {c.Op("Shape", {weights}, {{"start", 2}})});
  Value* pointwise =
      c.Op("Concat", {c.Ints({0, -1}), c.Op("Expand", {c.Int(1), axes})}, {{"axis", 0}});
  Value* y =
      c.Op("Conv", {columns, c.Op("Reshape", {weights, pointwise}), widened(c.optional_input(3))},
           {{"group", group}});
  return c.Return({c.Cast(y, dtype)});
}

const OnnxImporters kRows({
    {"AffineGrid", 20, Direct},
    {"Col2Im", 18, Direct, "Col2Im() -auto_pad -kernel_shape"},
    {"DeformConv", 19, DeformConv,
     "Conv(X:T W:T offset:T B:T? mask:T? -> Y:T) -auto_pad offset_group=1",
     "Convolution whose sampling points are moved by offsets."},
    {"GridSample", 16, GridSample},
    {"ImageDecoder", 20, Direct},
    {"MaxRoiPool", 1, Direct},
    {"NonMaxSuppression", 10, Direct},
    {"Resize", 10, UpsampleFromInput},
    {"Resize", 11, Resize},
    {"RoiAlign", 10, RoiAlignWithoutShift},
    {"RoiAlign", 16, Direct},
    {"Upsample", 1, UpsampleFromAttributes},
    {"Upsample", 9, UpsampleFromInput, "(X:T scales:f32 -> Y:T) mode='nearest'",
     "The older form of Resize."},
});

}  // namespace
}  // namespace openatc
