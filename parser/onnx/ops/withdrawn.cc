// Operators that ONNX had on trial until opset 10. Old converters wrote them, as for Windows ML.
#include <vector>

#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

// The widened input, with the ways to scale it and to give it back.
struct Formula {
  Value* Number(float value) const { return c.Scalar(x->dtype(), value); }
  Value* Times(Value* y, float factor) const { return c.Op("Mul", {y, Number(factor)}); }
  Status Return(Value* y) const {
    RefuseTheRest(c, 1);
    return c.Return(c.Cast(y, c.input(0)->dtype()));
  }

  ImportContext& c;
  Value* x = Widened(c, c.input(0));
};

Status Affine(ImportContext& c) {
  const Formula f{c};
  return f.Return(
      c.Op("Add", {f.Times(f.x, c.TakeFloat("alpha", 1)), f.Number(c.TakeFloat("beta", 0))}));
}

Status Scale(ImportContext& c) {
  const Formula f{c};
  return f.Return(f.Times(f.x, c.TakeFloat("scale", 1)));
}

Status Stretched(ImportContext& c, std::string_view op) {
  const Formula f{c};
  Value* y = c.Op(op, {f.Times(f.x, c.TakeFloat("beta"))});
  return f.Return(f.Times(y, c.TakeFloat("alpha")));
}

Status ScaledTanh(ImportContext& c) { return Stretched(c, "Tanh"); }
Status ParametricSoftplus(ImportContext& c) { return Stretched(c, "Softplus"); }

Status ImageScaler(ImportContext& c) {
  const Formula f{c};
  ExpectDims(c, f.x, Shape::OfRank(4), "input");
  Value* y = f.Times(f.x, c.TakeFloat("scale", 1));
  const auto bias = c.Take("bias", AttrKind::kListFloat);
  if (!bias || bias->Floats().empty()) return f.Return(y);
  const int64_t channels = std::ssize(bias->Floats());
  const Dim any = Dim::Unknown();
  ExpectDims(c, f.x, {any, channels, any, any}, "input");
  Value* addend = c.Constant(Tensor::Of<float>({channels, 1, 1}, bias->Floats()));
  return f.Return(c.Op("Add", {y, c.Cast(addend, y->dtype())}));
}

// The borders are left, top, right and bottom. A `scale` is the height and width to keep.
Status Crop(ImportContext& c) {
  const Dims border = c.TakeInts("border").value_or(Dims());
  const Dims size = c.TakeInts("scale").value_or(Dims());
  RefuseTheRest(c, 1);
  const auto is_size = [](int64_t value) { return value >= 0 && value <= INT32_MAX; };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) || !llvm::all_of(border, is_size) ||
      !llvm::all_of(size, is_size)) {
    return Invalid("border is {} and scale is {}", ToString(border), ToString(size))
        .Fix("give the left, top, right and bottom borders, and perhaps a height and a width");
  }
  Value* x = c.input(0);
  ExpectDims(c, x, Shape::OfRank(4), "input");
  Value* starts = c.Ints({border[1], border[0]});
  Value* image = c.Op("Shape", {x}, {{"start", 2}});
  Value* kept = !size.empty()
                    ? c.Ints(size)
                    : c.Op("Sub", {image, c.Ints({border[1] + border[3], border[0] + border[2]})});
  // A Split refuses a window that is not inside the image, which a Slice would cut short.
  for (const int64_t axis : {0, 1}) {
    const auto along = [&](Value* pair) { return c.Op("Gather", {pair, c.Ints({axis})}); };
    Value* rest = c.Op("Sub", {image, c.Op("Add", {starts, kept})});
    Value* sizes = Join(c, {along(starts), along(kept), along(rest)}, 0);
    x = c.MultiOp("Split", {x, sizes}, 3, {{"axis", axis + 2}})[1];
  }
  return c.Return(x);
}

Status DynamicSlice(ImportContext& c) { return c.Emit("Slice", c.inputs); }

const OnnxImporters kRows(
    {
        {"Affine", 1, Affine, "(X:T -> Y:T) alpha=1.0 beta=0.0", "alpha * x + beta."},
        {"Crop", 1, Crop, "(input:T -> output:T) border:ListInt! scale:ListInt",
         "Cuts the borders off images."},
        {"DynamicSlice", 1, DynamicSlice, "(data:T starts:Tind ends:Tind axes:Tind? -> output:T)",
         "Slice, without steps."},
        {"ImageScaler", 1, ImageScaler, "(input:T -> output:T) bias:ListFloat scale=1.0",
         "Scales images, and adds a bias for each channel."},
        {"ParametricSoftplus", 1, ParametricSoftplus, "(X:T -> Y:T) alpha:Float! beta:Float!",
         "alpha * softplus(beta * x)."},
        {"Scale", 1, Scale, "(input:T -> output:T) scale=1.0", "scale * x."},
        {"ScaledTanh", 1, ScaledTanh, "(input:T -> output:T) alpha:Float! beta:Float!",
         "alpha * tanh(beta * x)."},
    },
    kOnnxDomain, /*are_withdrawn=*/true);

// This one became a standard operator in opset 9, with other attributes.
Status FirstMeanVarianceNormalization(ImportContext& c) {
  const Formula f{c};
  Value* first = c.Int(c.TakeInt("across_channels", 0) != 0 ? 1 : 2);
  Value* rank = c.Op("Size", {c.Op("Shape", {f.x})});
  Value* axes = Join(c, {c.Ints({0}), c.Op("Range", {first, rank, c.Int(1)})}, 0);
  Value* centered = c.Op("Sub", {f.x, c.Op("ReduceMean", {f.x, axes})});
  if (c.TakeInt("normalize_variance", 1) == 0) return f.Return(centered);
  Value* variance = c.Op("ReduceMean", {c.Op("Mul", {centered, centered}), axes});
  return f.Return(c.Op("Div", {centered, c.Op("Sqrt", {variance})}));
}

const OnnxImporters kForerunner({{"MeanVarianceNormalization", 1, FirstMeanVarianceNormalization}});

}  // namespace
}  // namespace openatc
