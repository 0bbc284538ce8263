// Resize, as one pass for each axis that changes.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "graph/data/scalar.h"
#include "kernels/vector/resampler.h"
#include "opp/image/resize_axis.h"
#include "opp/index/lookup.h"
#include "opp/movement/strided_copy.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr int kRoi = 1;
constexpr int kScales = 2;
constexpr int kSizes = 3;

// An empty tensor stands for an absent one.
bool IsGiven(const OperandContext& c, int input) {
  return c.has_input(input) && c.shape(input).NumElements() != 0;
}

Result<Dims> ResizedAxes(const OperandContext& c) {
  return AxesOrAll(OptionalInts(c.attrs(), "axes"), c.shape(0).rank());
}

Status ExpectCount(const OperandContext& c, int input, size_t count, std::string_view what) {
  if (!ProvablyDiffer(c.shape(input).NumElements(), static_cast<int64_t>(count))) return OkStatus();
  return Invalid("{} must have {} entries for the input {}, but has shape {}", what, count,
                 c.shape(0), c.shape(input));
}

Result<Dim> ScaledSize(Dim size, float scale) {
  if (!(scale > 0 && scale < 0x1p31F)) return Invalid("the scale {} is out of range", scale);
  constexpr int64_t kDenominator = 1024;
  const float numerator = scale * kDenominator;
  if (numerator == std::floor(numerator)) {
    return FloorDiv(size * static_cast<int64_t>(numerator), kDenominator);
  }
  if (!size.is_constant()) return Dim::Unknown();
  // In float, as ONNX's own rule has it: 10 * 0.7 is then 7.
  const float scaled = static_cast<float>(size.value()) * scale;
  return scaled < 0x1p62F ? Dim(static_cast<int64_t>(scaled)) : Dim::Unknown();
}

// The one scale of all axes, where the aspect ratio is kept. No input size is 0.
ResizeScale CommonScale(DimsRef x, DimsRef axes, DimsRef sizes, ResizeOptions::Aspect aspect) {
  ResizeScale best;
  for (size_t i = 0; i < axes.size(); ++i) {
    const ResizeScale scale{static_cast<double>(sizes[i]), static_cast<double>(x[axes[i]])};
    const bool wants_least = aspect == ResizeOptions::Aspect::kNotLarger;
    if (i == 0 || (scale.value() < best.value()) == wants_least) best = scale;
  }
  return best;
}

using Sizes = std::optional<DimList>;

Result<Sizes> SizesFromScales(InferContext& c, DimsRef axes) {
  RETURN_IF_ERROR(ExpectCount(c, kScales, axes.size(), "scales"));
  const Tensor* scales = c.constant(kScales);
  if (scales == nullptr) return Sizes();
  DimList sizes(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    ASSIGN_OR_RETURN(sizes[i], ScaledSize(c.shape(0)[axes[i]], scales->data<float>()[i]));
  }
  return sizes;
}

Result<Sizes> SizesFromLimits(InferContext& c, DimsRef axes, ResizeOptions::Aspect aspect) {
  RETURN_IF_ERROR(ExpectCount(c, kSizes, axes.size(), "sizes"));
  Sizes sizes = c.ints(kSizes);
  if (!sizes) return sizes;
  RETURN_IF_ERROR(ExpectNotNegative(*sizes, "sizes"));
  if (aspect == ResizeOptions::Aspect::kStretch) return sizes;
  if (!c.shape(0).is_static() || !Shape(*sizes).is_static()) return Sizes();
  const Dims x = c.shape(0).ToDims();
  if (llvm::any_of(axes, [&](int64_t axis) { return x[axis] == 0; })) {
    return Invalid("the input {} has no aspect ratio to keep", c.shape(0));
  }
  const ResizeScale scale = CommonScale(x, axes, Shape(*sizes).ToDims(), aspect);
  for (size_t i = 0; i < axes.size(); ++i) {
    (*sizes)[i] =
        std::llround(static_cast<double>(x[axes[i]]) * scale.numerator / scale.denominator);
  }
  return sizes;
}

Status InferResize(InferContext& c) {
  ASSIGN_OR_RETURN(const ResizeOptions options, ResizeOptions::Of(c.attrs()));
  if (options.interpolation != Interpolation::kNearest && !kFloatTypes.Has(c.dtype(0))) {
    return Invalid("cannot interpolate between values of {}", c.dtype(0))
        .Fix("use the mode nearest");
  }
  ASSIGN_OR_RETURN(const Dims axes, ResizedAxes(c));
  if (options.transform == ResizeOptions::Transform::kCropAndResize && IsGiven(c, kRoi)) {
    RETURN_IF_ERROR(ExpectCount(c, kRoi, 2 * axes.size(), "roi"));
    c.constant(kRoi);  // the tables depend on it
  }
  const bool by_scales = IsGiven(c, kScales);
  Sizes sizes;
  if (by_scales != IsGiven(c, kSizes)) {
    ASSIGN_OR_RETURN(
        sizes, by_scales ? SizesFromScales(c, axes) : SizesFromLimits(c, axes, options.aspect));
  } else if (!by_scales || (c.shape(kScales).is_static() && c.shape(kSizes).is_static())) {
    return Invalid("exactly one of scales and sizes must be given");
  }
  Shape y = c.shape(0);
  for (size_t i = 0; i < axes.size(); ++i) y.Set(axes[i], sizes ? (*sizes)[i] : Dim::Unknown());
  if (c.shape(0).NumElements() == 0 && ProvablyAtLeast(y.NumElements(), 1)) {
    return Invalid("cannot resize the empty {} to {}", c.shape(0), y);
  }
  return c.SetShape(0, y);
}

struct Pass {
  int axis;
  ResizeAxis mapping;
  // Of the pass's input.
  int64_t outer = 0;
  int64_t inner = 0;
  // Without a Resampler, one of these is in use.
  std::vector<int64_t> nearest;
  ResampleTable<double> table;
};

// Shrinking comes first and enlarging last, which keeps the tensors in between small. Within each,
// the inner axes get the smaller tensors, since their passes move short runs.
bool RunsEarlier(const Pass& a, const Pass& b) {
  const auto order = [](const Pass& pass) {
    const bool grows = pass.mapping.output_size > pass.mapping.input_size;
    return std::pair(grows, grows ? -pass.axis : pass.axis);
  };
  return order(a) < order(b);
}

Result<std::vector<Pass>> ListPasses(const PrepareContext& c, const ResizeOptions& options) {
  ASSIGN_OR_RETURN(const Dims axes, ResizedAxes(c));
  const Dims x = c.dims(0);
  const Dims y = c.output_dims(0);
  std::vector<Pass> passes;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizeAxis mapping{.options = options, .input_size = x[axes[i]], .output_size = y[axes[i]]};
    if (IsGiven(c, kScales)) {
      mapping.scale = {c.constant(kScales)->data<float>()[i], 1};
    } else if (options.aspect == ResizeOptions::Aspect::kStretch) {
      mapping.scale = {static_cast<double>(y[axes[i]]), static_cast<double>(x[axes[i]])};
    } else {
      mapping.scale = CommonScale(x, axes, c.constant(kSizes)->ToInts(), options.aspect);
    }
    if (options.transform == ResizeOptions::Transform::kCropAndResize && IsGiven(c, kRoi)) {
      mapping.roi_start = c.constant(kRoi)->DoubleAt(static_cast<int64_t>(i));
      mapping.roi_end = c.constant(kRoi)->DoubleAt(static_cast<int64_t>(i + axes.size()));
    }
    if (!mapping.IsIdentity()) passes.push_back({static_cast<int>(axes[i]), mapping});
  }
  std::sort(passes.begin(), passes.end(), RunsEarlier);
  return passes;
}

Resampler MakeResampler(ArrayRef<Pass> passes) {
  std::vector<ResamplePass> planned;
  for (const Pass& pass : passes) {
    const ResizeAxis& axis = pass.mapping;
    planned.push_back(
        {pass.outer, pass.inner,
         axis.options.interpolation == Interpolation::kNearest
             ? ResampleTable<float>{axis.input_size, axis.output_size, 1, axis.NearestPositions()}
             : axis.Table<float>()});
  }
  const auto is_inside_first = [&](const Pass& pass) { return pass.axis >= passes[0].axis; };
  return {std::move(planned), llvm::all_of(passes, is_inside_first)};
}

class ResizeKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const ResizeOptions options, ResizeOptions::Of(c.attrs()));
    // The tables grow with the output, so refuse an absurd one first.
    RETURN_IF_ERROR(ByteSize(c.dtype(0), c.output_dims(0)).status());
    ASSIGN_OR_RETURN(passes_, ListPasses(c, options));
    Dims dims = c.dims(0);
    for (Pass& pass : passes_) {
      if (&pass != passes_.data()) {
        const size_t bytes = Product(dims) * SizeOf(c.dtype(0));
        buffer_bytes_ = std::max<size_t>(buffer_bytes_, llvm::alignTo(bytes, kTensorAlignment));
      }
      pass.outer = Product(DimsRef(dims).take_front(pass.axis));
      pass.inner = Product(DimsRef(dims).drop_front(pass.axis + 1));
      dims[pass.axis] = pass.mapping.output_size;
      PlanExtrapolation(pass, c.output_dims(0));
    }
    if (kRealTypes.Has(c.dtype(0))) {
      WriteDouble(c.dtype(0), outside_value_.data(), 0, c.attrs().Float("extrapolation_value"));
    }
    if (SizeOf(c.dtype(0)) == sizeof(float) && !passes_.empty() && Product(dims) != 0) {
      resampler_ = MakeResampler(passes_);
      c.RequestScratch(resampler_->ScratchFloats(c.threads()) * sizeof(float));
      return OkStatus();
    }
    for (Pass& pass : passes_) {
      if (options.interpolation == Interpolation::kNearest) {
        pass.nearest = pass.mapping.NearestPositions();
      } else {
        pass.table = pass.mapping.Table<double>();
      }
    }
    c.RequestScratch(buffer_bytes_ * (passes_.size() > 2 ? 2 : 1));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    Tensor& y = c.output(0);
    if (resampler_) {
      resampler_->Run(reinterpret_cast<const float*>(c.input(0).raw()),
                      reinterpret_cast<float*>(y.raw()), c.scratch<float>(), c.pool());
    } else {
      RunPasses(c);
    }
    for (const StridedCopy& fill : fills_) fill.Run(outside_value_.data(), y, c.pool());
    return OkStatus();
  }

 private:
  void RunPasses(RunContext& c) const {
    Tensor& y = c.output(0);
    if (passes_.empty()) CopyTensor(c.input(0), y, c.pool());
    const std::byte* from = c.input(0).raw();
    for (size_t i = 0; i < passes_.size(); ++i) {
      std::byte* to = i + 1 == passes_.size() ? y.raw() : c.scratch() + (i % 2 * buffer_bytes_);
      RunPass(passes_[i], y.dtype(), from, to, c.pool());
      from = to;
    }
  }

  static void RunPass(const Pass& pass, DType dtype, const void* from, void* to, ThreadPool& pool) {
    if (!pass.nearest.empty()) {
      const BlockLayout layout{pass.outer, pass.mapping.input_size, pass.inner * SizeOf(dtype)};
      GatherBlocks(static_cast<const std::byte*>(from), layout, pass.nearest,
                   static_cast<std::byte*>(to), pool);
    } else {
      Resample(static_cast<const double*>(from), static_cast<double*>(to), pass.outer, pass.inner,
               pass.table, pool);
    }
  }

  // One fill for each run of outputs that lie outside the input.
  void PlanExtrapolation(const Pass& pass, const Dims& y) {
    for (int64_t i = 0; i < y[pass.axis]; ++i) {
      if (!pass.mapping.IsOutside(i)) continue;
      if (i == 0 || !pass.mapping.IsOutside(i - 1)) {
        fills_.push_back({y, Window::Repeated(y.size()), Window::Dense(y).Shifted(pass.axis, i)});
        fills_.back().dims[pass.axis] = 0;
      }
      ++fills_.back().dims[pass.axis];
    }
  }

  std::vector<Pass> passes_;
  std::optional<Resampler> resampler_;
  size_t buffer_bytes_ = 0;
  std::vector<StridedCopy> fills_;
  std::array<uint64_t, 2> outside_value_{};
};

// Only floats can be interpolated; the importer converts integers.
REG_OP(Resize)
    .Doc("Scales axes by nearest, linear or cubic interpolation.")
    .INPUT(X, "T1")
    .OPTIONAL_INPUT(roi, "T2")
    .OPTIONAL_INPUT(scales, "f32")
    .OPTIONAL_INPUT(sizes, "i64")
    .OUTPUT(Y, "T1")
    .ATTR(antialias, Int, 0)
    .OPTIONAL_ATTR(axes, ListInt)
    .ATTR(coordinate_transformation_mode, String, "half_pixel")
    .ATTR(cubic_coeff_a, Float, -0.75)
    .ATTR(exclude_outside, Int, 0)
    .ATTR(extrapolation_value, Float, 0.0)
    .ATTR(keep_aspect_ratio_policy, String, "stretch")
    .ATTR(mode, String, "nearest")
    .ATTR(nearest_mode, String, "round_prefer_floor")
    .DATATYPE(T1, kAllTypes)
    .DATATYPE(T2, kFloatTypes)
    .ViaFloat()
    .Infer(InferResize)
    .Continuous()
    .Kernel<ResizeKernel>();

}  // namespace
}  // namespace openatc
