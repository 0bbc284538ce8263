// Pools over a sliding window. The compiler sets `channels_last` between convolutions.
#include "kernels/conv/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "kernels/conv/separable_pool.h"
#include "kernels/int/int_pool.h"
#include "opp/conv/window.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

ImageLayout LayoutOf(const Attributes& attrs) {
  return attrs.Has("channels_last") && attrs.Bool("channels_last") ? ImageLayout::kChannelsLast
                                                                   : ImageLayout::kChannelsFirst;
}

struct PoolGeometry {
  static Result<PoolGeometry> Read(const OperandContext& c) {
    const int rank = static_cast<int>(c.attrs().Ints("kernel_shape").size());
    if (rank == 0) return Invalid("kernel_shape is missing");
    const Shape x = c.shape(0).has_rank() ? c.shape(0) : Shape::OfRank(rank + 2);
    ASSIGN_OR_RETURN(const ImageShape image, ImageShape::Of(x, LayoutOf(c.attrs()), "the input"));
    ASSIGN_OR_RETURN(const WindowSpec spec,
                     WindowSpec::Read(c.attrs(), Shape::OfRank(image.sizes.rank())));
    return PoolGeometry{image, spec};
  }

  ImageShape image;
  WindowSpec spec;
};

Status InferPool(InferContext& c) {
  const ImageLayout layout = LayoutOf(c.attrs());
  if (layout == ImageLayout::kChannelsLast &&
      (!TypeSet{DType::kF32, DType::kU8}.Has(c.dtype(0)) || c.num_outputs() > 1)) {
    return Unsupported("a channels-last pool takes f32 or u8, and gives no indices");
  }
  if (c.attrs().Has("p") && !(c.attrs().Float("p") > 0)) {
    return Invalid("p is {}, but must be positive", c.attrs().Float("p"));
  }
  ASSIGN_OR_RETURN(PoolGeometry pool, PoolGeometry::Read(c));
  ASSIGN_OR_RETURN(pool.image.sizes, pool.spec.OutputSizes(pool.image.sizes));
  RETURN_IF_ERROR(c.SetShape(0, pool.image.In(layout)));
  return c.SetShape(1, pool.image.In(layout));
}

class PoolKernel : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometry::Read(c));
    window_ = pool.spec.Place(pool.image);
    channels_ = pool.image.channels.value();
    layout_ = LayoutOf(c.attrs());
    if (c.attrs().Has("count_include_pad")) {
      kind_ = c.attrs().Bool("count_include_pad") ? PoolKind::kPaddedAverage : PoolKind::kAverage;
    }
    takes_vectors_ = c.dtype(0) == DType::kF32 && c.num_outputs() == 1 && !c.attrs().Has("p");
    if (!takes_vectors_ || Product(c.output_dims(0)) == 0) return OkStatus();
    if (layout_ == ImageLayout::kChannelsFirst) window_.batch *= std::exchange(channels_, 1);
    separable_ = SeparablePool::Plan(kind_, window_, channels_);
    if (separable_) c.RequestScratch(separable_->ScratchFloats(c.threads()) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (separable_) {
      separable_->Run(c.input<float>(0), c.output<float>(0), c.scratch<float>(), c.pool());
    } else if (takes_vectors_) {
      PoolChannelsLast(kind_, window_, channels_, c.input<float>(0), c.output<float>(0), &c.pool());
    } else if (layout_ == ImageLayout::kChannelsLast) {
      MaxPoolBytes(window_, channels_, c.input<uint8_t>(0), c.output<uint8_t>(0), &c.pool());
    } else {
      return RunChannelsFirst(c);
    }
    return OkStatus();
  }

 protected:
  virtual Status RunChannelsFirst(RunContext& c) const = 0;

  // Calls `reduce(first input element of the plane, output pixel, output element)` for each output.
  void ForEachOutput(RunContext& c, FunctionRef<void(int64_t, int64_t, int64_t)> reduce) const {
    const int64_t pixels = window_.output_pixels();
    const int64_t plane = window_.input_pixels();
    c.ParallelFor(c.output(0).size(), 4 * window_.taps(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) reduce(i / pixels * plane, i % pixels, i);
    });
  }

  const SlidingWindow& window() const { return window_; }
  PoolKind kind() const { return kind_; }

 private:
  SlidingWindow window_;
  int64_t channels_ = 0;
  ImageLayout layout_ = ImageLayout::kChannelsFirst;
  PoolKind kind_ = PoolKind::kMax;
  bool takes_vectors_ = false;
  std::optional<SeparablePool> separable_;
};

class MaxPoolKernel final : public PoolKernel {
  Status RunChannelsFirst(RunContext& c) const override {
    auto* indices = c.output<int64_t>(1);
    const bool is_column_major = c.attrs().Bool("storage_order");
    return Dispatch<float, double, int8_t, uint8_t>(c.input(0).dtype(), [&]<typename T>(T) {
      const T* x = c.input<T>(0);
      T* y = c.output<T>(0);
      ForEachOutput(c, [&](int64_t plane, int64_t pixel, int64_t output) {
        T best = std::numeric_limits<T>::lowest();
        int64_t found = -1;
        ForEachTap(window(), pixel, [&](int64_t input, int64_t /*tap*/) {
          // The first NaN wins.
          if (found >= 0 && (x[plane + input] <= best || std::isnan(best))) return;
          best = x[plane + input];
          found = input;
        });
        y[output] = best;
        if (indices == nullptr) return;
        indices[output] = found < 0 ? -1 : plane + (is_column_major ? ColumnMajor(found) : found);
      });
    });
  }

  int64_t ColumnMajor(int64_t pixel) const {
    int64_t index = 0;
    for (const WindowAxis& axis : llvm::reverse(window().axes)) {
      index = (index * axis.input) + (pixel % axis.input);
      pixel /= axis.input;
    }
    return index;
  }
};

// y = finish(sum of term(x) over the window, output pixel), in double.
class SummingPoolKernel : public PoolKernel {
 protected:
  template <typename Term, typename Finish>
  Status Sum(RunContext& c, const Term& term, const Finish& finish) const {
    return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
      const T* x = c.input<T>(0);
      T* y = c.output<T>(0);
      ForEachOutput(c, [&](int64_t plane, int64_t pixel, int64_t output) {
        double sum = 0;
        ForEachTap(window(), pixel,
                   [&](int64_t input, int64_t /*tap*/) { sum += term(x[plane + input]); });
        y[output] = static_cast<T>(finish(sum, pixel));
      });
    });
  }
};

class AveragePoolKernel final : public SummingPoolKernel {
  Status RunChannelsFirst(RunContext& c) const override {
    const auto divide = [this](double sum, int64_t pixel) {
      for (const WindowAxis& axis : llvm::reverse(window().axes)) {
        sum /= static_cast<double>(PoolDivisor(kind(), axis, pixel % axis.output));
        pixel /= axis.output;
      }
      return sum;
    };
    return Sum(c, [](double x) { return x; }, divide);
  }
};

class LpPoolKernel final : public SummingPoolKernel {
  Status RunChannelsFirst(RunContext& c) const override {
    const double p = c.attrs().Float("p");
    return Sum(
        c, [p](double x) { return p == 2 ? x * x : std::pow(std::fabs(x), p); },
        [p](double sum, int64_t /*pixel*/) { return std::pow(sum, 1 / p); });
  }
};

void Pool(OpDeclaration& op) {
  op.INPUT(X, "T").OUTPUT(Y, "T").With(WindowAttributes).ATTR(ceil_mode, Int, 0);
  op.ViaFloat().AcceptsUnranked().Infer(InferPool);
}

REG_OP(MaxPool)
    .Doc("The maximum of each window, and optionally its index.")
    .With(Pool)
    .OPTIONAL_OUTPUT(Indices, "i64")
    .ATTR(storage_order, Int, 0)
    .ATTR(channels_last, Int, 0)
    .DATATYPE(T, TypeSet{kFloatTypes, DType::kI8, DType::kU8})
    .UnboundedWork()
    .Kernel<MaxPoolKernel>();

REG_OP(AveragePool)
    .Doc("The mean of each window.")
    .With(Pool)
    .ATTR(count_include_pad, Int, 0)
    .ATTR(channels_last, Int, 0)
    .DATATYPE(T, kFloatTypes)
    .UnboundedWork()
    .Continuous()
    .Kernel<AveragePoolKernel>();

REG_OP(LpPool)
    .Doc("The p-norm of each window.")
    .With(Pool)
    .ATTR(p, Float, 2.0)
    .DATATYPE(T, kFloatTypes)
    .UnboundedWork()
    .Continuous()
    .Kernel<LpPoolKernel>();

}  // namespace
}  // namespace openatc
