// Matrix products, convolution, pooling and reductions.
#include <numeric>

#include "parser/ge/lowering.h"

namespace openatc {
namespace {

Value* Permute(Lowering& c, Value* x, const Dims& perm) {
  return c.Op("Transpose", {x}, {{"perm", perm}});
}

Value* LowerMatMul(Lowering& c) {
  return c.Op("Gemm", c.inputs,
              {{"transA", c.attrs.Bool("transpose_x1")}, {"transB", c.attrs.Bool("transpose_x2")}});
}

Value* LowerGemm(Lowering& c) {
  // Doubles hold products of 8-bit integers, and any realistic sum of them, exactly.
  const DType result = c.input(2)->dtype();
  const bool needs_doubles = kIntegerTypes.Has(result) || result == DType::kF64;
  const DType wide = needs_doubles ? DType::kF64 : DType::kF32;
  const auto input = [&](int slot) { return c.Cast(c.input(slot), wide); };
  Value* product =
      c.Op("Gemm", {input(0), input(1)},
           {{"transA", c.attrs.Bool("transpose_a")}, {"transB", c.attrs.Bool("transpose_b")}});
  Value* beta = input(4);
  Value* zero = c.Scalar(wide, 0);
  Value* old = c.Op("Where", {c.Op("Equal", {beta, zero}), zero, c.Op("Mul", {input(2), beta})});
  return c.Cast(c.Op("Add", {c.Op("Mul", {product, input(3)}), old}), result);
}

Value* LowerBatchMatMul(Lowering& c) {
  const auto operand = [&](Value* x, std::string_view adjoint) {
    if (!c.attrs.Bool(adjoint) || c.RankOf(x) < 2) return x;
    Dims perm(c.RankOf(x));
    std::iota(perm.begin(), perm.end(), 0);
    std::swap(perm[perm.size() - 2], perm.back());
    return Permute(c, x, perm);
  };
  return c.Op("MatMul", {operand(c.input(0), "adj_x1"), operand(c.input(1), "adj_x2")});
}

// An image in either of GE's axis orders, and the lists of four numbers that follow that order.
class Image {
 public:
  Image(Lowering& c, ge::Format described) : c_(c) {
    const std::string& format = c.attrs.String("data_format");
    const bool is_described = described == ge::FORMAT_NCHW || described == ge::FORMAT_NHWC;
    is_channels_last_ = is_described ? described == ge::FORMAT_NHWC : format == "NHWC";
    if (format != "NCHW" && format != "NHWC") {
      c.Fail(Invalid("data_format is \"{}\"", format).Fix("make it \"NCHW\" or \"NHWC\""));
    }
  }

  bool is_channels_last() const { return is_channels_last_; }
  Value* Input() {
    return is_channels_last_ ? Permute(c_, c_.input(0), {0, 3, 1, 2}) : c_.input(0);
  }
  Value* Output(Value* y) { return is_channels_last_ ? Permute(c_, y, {0, 2, 3, 1}) : y; }

  Dims Spatial(std::string_view attr) {
    const Dims all = Four(attr);
    const int height = is_channels_last_ ? 1 : 2;
    if (all[0] != 1 || all[is_channels_last_ ? 3 : 1] != 1) {
      c_.Fail(
          Invalid("{} is {}, where the batch and channel entries must be 1", attr, ToString(all))
              .Fix("write it in the order of data_format"));
    }
    return {all[height], all[height + 1]};
  }

  Dims Pads() {
    const Dims pads = Four("pads");
    return {pads[0], pads[2], pads[1], pads[3]};
  }

 private:
  Dims Four(std::string_view attr) {
    const DimsRef values = c_.attrs.Ints(attr);
    if (values.size() == 4) return {values.begin(), values.end()};
    c_.Fail(Invalid("{} is {}", attr, ToString(values)).Fix("give it four numbers"));
    return {1, 1, 1, 1};
  }

  Lowering& c_;
  bool is_channels_last_;
};

Value* LowerConv(Lowering& c) {
  if (c.input(3) != nullptr || c.attrs.Int("offset_x") != 0) {
    return c.Fail(Unsupported("offset_w and offset_x are not supported")
                      .Fix("dequantise the inputs, and convolve in float"));
  }
  Image image(c, c.formats[0]);
  ge::Format format = c.formats[1];
  if (format == ge::FORMAT_ND)
    format = image.is_channels_last() ? ge::FORMAT_HWCN : ge::FORMAT_NCHW;
  Value* filter = c.input(1);
  if (format == ge::FORMAT_HWCN) {
    filter = Permute(c, filter, {3, 2, 0, 1});
  } else if (format == ge::FORMAT_NHWC) {
    filter = Permute(c, filter, {0, 3, 1, 2});
  } else if (format != ge::FORMAT_NCHW) {
    return c.Fail(Unsupported("the filter has format {}", static_cast<int>(format))
                      .Fix("describe it as NCHW, NHWC or HWCN"));
  }
  // Products of 8-bit integers, and any realistic sum of them, are exact in doubles.
  const bool is_quantized = c.input(0)->dtype() == DType::kI8;
  const auto wide = [&](Value* x) { return is_quantized && x ? c.Cast(x, DType::kF64) : x; };
  Value* y = c.Op("Conv", {wide(image.Input()), wide(filter), wide(c.input(2))},
                  {{"strides", image.Spatial("strides")},
                   {"dilations", image.Spatial("dilations")},
                   {"pads", image.Pads()},
                   {"group", c.attrs.Int("groups")}});
  return image.Output(is_quantized ? c.Cast(y, DType::kI32) : y);
}

Value* Pool(Lowering& c, std::string_view op, std::string_view global_op, Attributes window) {
  Image image(c, ge::FORMAT_ND);
  if (c.attrs.Bool("global_pooling")) {
    return c.Op(global_op,
                {c.input(0), c.Ints(image.is_channels_last() ? Dims{1, 2} : Dims{2, 3})});
  }
  window.Set("kernel_shape", image.Spatial("ksize"));
  window.Set("strides", image.Spatial("strides"));
  const std::string& mode = c.attrs.String("padding_mode");
  if (mode == "CALCULATED") {
    window.Set("pads", image.Pads());
    window.Set("ceil_mode", c.attrs.Bool("ceil_mode"));
  } else if (mode == "SAME") {
    window.Set("auto_pad", "SAME_UPPER");
  } else if (mode != "VALID") {
    return c.Fail(Invalid("padding_mode is \"{}\"", mode).Fix("use CALCULATED, SAME or VALID"));
  }
  return image.Output(c.Op(op, {image.Input()}, std::move(window)));
}

Value* LowerSoftmax(Lowering& c) {
  Value* x = c.input(0);
  const DimsRef axes = c.attrs.Ints("axes");
  if (axes.size() <= 1) return c.Op("Softmax", {x}, {{"axis", axes.empty() ? -1 : axes[0]}});
  Value* powers = c.Op("Exp", {c.Op("Sub", {x, c.Op("ReduceMax", {x, c.Ints(axes)})})});
  return c.Op("Div", {powers, c.Op("ReduceSum", {powers, c.Ints(axes)})});
}

Value* Reduce(Lowering& c, std::string_view op) {
  return c.Op(op, {c.input(0), c.IndexList(c.input(1))},
              {{"keepdims", c.attrs.Bool("keep_dims")}, {"noop_with_empty_axes", 1}});
}

Value* LowerArgMax(Lowering& c) {
  const Dims axes = c.ConstantInts(c.input(1), "dimension");
  if (axes.size() != 1) {
    return c.Fail(Invalid("dimension is {}", ToString(axes)).Fix("give it one number"));
  }
  return c.Cast(c.Op("ArgMax", {c.input(0)}, {{"axis", axes[0]}, {"keepdims", 0}}),
                c.TypeAttr("dtype"));
}

const Lowerings kRows({
    {"ArgMaxV2", LowerArgMax},
    {"GEMM", LowerGemm},
    {"MatMul", LowerMatMul},
    {"BatchMatMul", LowerBatchMatMul},
    {"Conv2D", LowerConv},
    {"SoftmaxV2", LowerSoftmax},
    {"ReduceSum", [](Lowering& c) { return Reduce(c, "ReduceSum"); }},
    {"ReduceMean", [](Lowering& c) { return Reduce(c, "ReduceMean"); }},
    {"MaxPoolV3", [](Lowering& c) { return Pool(c, "MaxPool", "ReduceMax", {}); }},
    {"AvgPoolV2",
     [](Lowering& c) {
       const bool counts_padding = !c.attrs.Bool("exclusive");
       return Pool(c, "AveragePool", "ReduceMean", {{"count_include_pad", counts_padding}});
     }},
});

}  // namespace
}  // namespace openatc
