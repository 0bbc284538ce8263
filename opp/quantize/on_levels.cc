// The operators that the compiler puts between integer convolutions, so that tensors stay bytes.
#include "kernels/int/int_pool.h"
#include "kernels/int/levels.h"
#include "opp/conv/window.h"
#include "opp/elementwise/broadcast.h"
#include "opp/quantize/level_attrs.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr TypeSet kEitherByte{DType::kI8, DType::kU8};

Status InferMappedType(InferContext& c) {
  const Tensor& table = c.attrs().Get("table").AsTensor();
  if (!kEitherByte.Has(table.dtype()) || table.size() != kHighestLevel + 1) {
    return Invalid("the table is {}, but must have 256 bytes", table.TypeText());
  }
  c.output(0).dtype = table.dtype();
  return OkStatus();
}

Status RunMapBytes(RunContext& c) {
  const auto* table = c.attrs().Get("table").AsTensor().raw<uint8_t>();
  c.ParallelFor(c.input(0).size(), /*cost=*/1, [&](int64_t begin, int64_t end) {
    MapBytes(c.input(0).raw<uint8_t>() + begin, table, c.output(0).raw<uint8_t>() + begin,
             end - begin);
  });
  return OkStatus();
}

REG_OP(MapBytes)
    .Doc("Looks each byte up in a table of 256, by its bits.")
    .INPUT(x, "T1")
    .OUTPUT(y, "T2")
    .REQUIRED_ATTR(table, Tensor)
    .DATATYPE(T1, kEitherByte)
    .DATATYPE(T2, kEitherByte)
    .Elementwise()
    .InPlace({0})
    .InferType(InferMappedType)
    .Infer(SameShape)
    .Kernel(RunMapBytes);

Status InferBinary(InferContext& c) {
  RETURN_IF_ERROR(BinaryLevelsOf(c.attrs()).status());
  return BroadcastShape(c);
}

template <auto kCombine>
class BinaryKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(levels_, BinaryLevelsOf(c.attrs()));
    loop_ = BroadcastLoop(c.output_dims(0), {{c.dims(0), 1}, {c.dims(1), 1}});
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    auto* y = c.output<uint8_t>(0);
    loop_.Run({c.input(0).raw(), c.input(1).raw()}, c.pool(), /*cost=*/1,
              [&](const BroadcastSpan& span) {
                kCombine(span.operand<uint8_t>(0), span.operand<uint8_t>(1), levels_,
                         y + span.offset, span.size);
              });
    return OkStatus();
  }

 private:
  BinaryQuantization levels_;
  BroadcastLoop loop_;
};

void Binary(OpDeclaration& op) {
  op.INPUT(a, "u8").INPUT(b, "u8").OUTPUT(y, "u8").With(BinaryLevelAttrs);
  op.Elementwise().InPlace({0, 1}).Infer(InferBinary);
}

REG_OP(QuantizedAdd)
    .Doc("Dequantises two tensors of bytes, adds them and quantises the sum.")
    .With(Binary)
    .Kernel<BinaryKernel<AddLevels>>();

REG_OP(QuantizedMul)
    .Doc("Dequantises two tensors of bytes, multiplies them and quantises the product.")
    .With(Binary)
    .Kernel<BinaryKernel<MultiplyLevels>>();

Status InferQuantizeImage(InferContext& c) {
  RETURN_IF_ERROR(OutputLevelsOf(c.attrs()).status());
  ASSIGN_OR_RETURN(const ImageShape image,
                   ImageShape::Of(c.shape(0), ImageLayout::kChannelsFirst, "the input"));
  return c.SetShape(0, image.In(ImageLayout::kChannelsLast));
}

class QuantizeImageKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(levels_, OutputLevelsOf(c.attrs()));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    constexpr int64_t kTaskPixels = 1024;
    const Tensor& x = c.input(0);
    const int64_t channels = x.dim(1);
    const int64_t pixels = Product(x.dims().drop_front(2));
    const int64_t tasks = (pixels + kTaskPixels - 1) / kTaskPixels;
    c.ParallelFor(x.dim(0) * tasks, kTaskPixels * channels, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image = task / tasks * channels * pixels;
        const int64_t first = task % tasks * kTaskPixels;
        QuantizePlanes(x.data<float>() + image + first, channels, pixels, levels_,
                       c.output<uint8_t>(0) + image + (first * channels),
                       std::min(kTaskPixels, pixels - first));
      }
    });
    return OkStatus();
  }

 private:
  Quantization levels_;
};

REG_OP(QuantizeImage)
    .Doc("Quantises an image to bytes, and moves its channels last.")
    .INPUT(x, "f32")
    .OUTPUT(y, "u8")
    .With(OutputLevelAttrs)
    .Infer(InferQuantizeImage)
    .Kernel<QuantizeImageKernel>();

// Without a kernel_shape the window is the whole image.
struct Averaging {
  static Result<Averaging> Read(const OperandContext& c) {
    Averaging pool;
    ASSIGN_OR_RETURN(pool.from, InputLevelsOf(c.attrs(), "x"));
    ASSIGN_OR_RETURN(pool.to, OutputLevelsOf(c.attrs()));
    ASSIGN_OR_RETURN(pool.image,
                     ImageShape::Of(c.shape(0), ImageLayout::kChannelsLast, "the input"));
    if (c.attrs().Ints("kernel_shape").empty()) return pool;
    ASSIGN_OR_RETURN(pool.spec,
                     WindowSpec::Read(c.attrs(), Shape::OfRank(pool.image.sizes.rank())));
    return pool;
  }

  SlidingWindow Place() const {
    if (spec) return spec->Place(image);
    SlidingWindow window;
    window.batch = image.batch.value();
    const int64_t pixels = Product(image.sizes.ToDims());
    window.axes.push_back({.input = pixels, .kernel = pixels});
    return window;
  }

  Quantization from;
  Quantization to;
  ImageShape image;
  std::optional<WindowSpec> spec;
};

Status InferAveragePool(InferContext& c) {
  ASSIGN_OR_RETURN(Averaging pool, Averaging::Read(c));
  if (pool.spec) {
    ASSIGN_OR_RETURN(pool.image.sizes, pool.spec->OutputSizes(pool.image.sizes));
  } else {
    for (int i = 0; i < pool.image.sizes.rank(); ++i) pool.image.sizes.Set(i, 1);
  }
  return c.SetShape(0, pool.image.In(ImageLayout::kChannelsLast));
}

class AveragePoolKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(pool_, Averaging::Read(c));
    window_ = pool_.Place();
    kind_ = c.attrs().Bool("count_include_pad") ? PoolKind::kPaddedAverage : PoolKind::kAverage;
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    AveragePoolBytes(kind_, window_, c.input(0).dim(-1), c.input<uint8_t>(0), pool_.from,
                     c.output<uint8_t>(0), pool_.to, &c.pool());
    return OkStatus();
  }

 private:
  Averaging pool_;
  SlidingWindow window_;
  PoolKind kind_ = PoolKind::kAverage;
};

REG_OP(QuantizedAveragePool)
    .Doc("A channels-last average of quantised bytes, over a window or the whole image.")
    .INPUT(x, "u8")
    .OUTPUT(y, "u8")
    .With(WindowAttributes)
    .ATTR(ceil_mode, Int, 0)
    .ATTR(count_include_pad, Int, 0)
    .With([](OpDeclaration& op) { InputLevelAttrs(op, "x"); })
    .With(OutputLevelAttrs)
    .Infer(InferAveragePool)
    .UnboundedWork()
    .Kernel<AveragePoolKernel>();

}  // namespace
}  // namespace openatc
