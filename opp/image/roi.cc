// Pooling regions of an image to a fixed size.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// No image is this large, and the work grows with a region's size.
constexpr double kMaxCoordinate = 1 << 22;
constexpr int64_t kMaxSamplingRatio = 1 << 12;

Status InferRegions(InferContext& c, int64_t columns, DimsRef pooled) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 4, "the input"));
  const Shape& rois = c.shape(1);
  if (ProvablyDiffer(rois, Shape{rois[0], columns})) {
    return Invalid("rois must have the shape [n,{}], not {}", columns, rois);
  }
  if (pooled.size() != 2 || pooled[0] < 1 || pooled[1] < 1) {
    return Invalid("the pooled size {} is not a height and a width", ToString(pooled));
  }
  return c.SetShape(0, {rois[0], c.shape(0)[1], pooled[0], pooled[1]});
}

// The last four columns of each region are its corners.
Status CheckRegions(const RunContext& c, FunctionRef<int64_t(int64_t)> batch_of) {
  const Tensor& rois = c.input(1);
  for (int64_t roi = 0; roi < rois.dim(0); ++roi) {
    const int64_t batches = c.input(0).dim(0);
    if (batch_of(roi) < 0 || batch_of(roi) >= batches) {
      return Invalid("batch index {} of region {} is out of range [0, {}]", batch_of(roi), roi,
                     batches - 1);
    }
    for (int64_t k = 1; k <= 4; ++k) {
      const double corner = rois.DoubleAt(((roi + 1) * rois.dim(1)) - k);
      if (!(std::fabs(corner * c.attrs().Float("spatial_scale")) <= kMaxCoordinate)) {
        return Invalid("the coordinate {} of region {} is out of range", corner, roi);
      }
    }
  }
  return OkStatus();
}

// The samples of one bin along one axis. Those outside the image count, but have no taps.
template <typename T>
struct BinSamples {
  struct Tap {
    int64_t index;
    T weight;
  };
  std::vector<Tap> taps;
  int64_t count = 0;

  bool has_outside() const { return static_cast<int64_t>(taps.size()) < 2 * count; }
};

template <typename T>
std::vector<BinSamples<T>> SampleAxis(const Attributes& attrs, T first, T last, int64_t size,
                                      int64_t bins) {
  const bool half_pixel = attrs.String("coordinate_transformation_mode") == "half_pixel";
  const T scale = attrs.Float("spatial_scale");
  const T shift = half_pixel ? 0.5 : 0;
  const T start = (first * scale) - shift;
  const T extent = (last * scale) - shift - start;
  const T bin_size = (half_pixel ? extent : std::max<T>(extent, 1)) / bins;
  const int64_t ratio = attrs.Int("sampling_ratio");
  std::vector<BinSamples<T>> result(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    BinSamples<T>& samples = result[bin];
    samples.count = ratio > 0 ? ratio : static_cast<int64_t>(std::max<T>(std::ceil(bin_size), 0));
    for (int64_t i = 0; i < samples.count && size > 0; ++i) {
      T x = start + (bin * bin_size) + ((i + T{0.5}) * bin_size / samples.count);
      if (!(x >= -1 && x <= size)) continue;
      x = std::clamp<T>(x, 0, size - 1);
      const int64_t below = std::min(static_cast<int64_t>(x), size - 1);
      samples.taps.push_back({below, 1 - (x - below)});
      samples.taps.push_back({std::min(below + 1, size - 1), x - below});
    }
  }
  return result;
}

// ONNX takes the maximum of the weighted pixels, not of the interpolated samples.
template <typename T>
T PoolBin(const T* image, int64_t width, const BinSamples<T>& rows, const BinSamples<T>& columns,
          bool takes_max) {
  if (rows.taps.empty() || columns.taps.empty()) return 0;
  T sum = 0;
  T max = rows.has_outside() || columns.has_outside() ? 0 : -std::numeric_limits<T>::infinity();
  for (const auto& row : rows.taps) {
    const T* line = image + (row.index * width);
    if (takes_max) {
      for (const auto& tap : columns.taps)
        max = std::max(max, row.weight * tap.weight * line[tap.index]);
    } else {
      T line_sum = 0;
      for (const auto& tap : columns.taps) line_sum += tap.weight * line[tap.index];
      sum += row.weight * line_sum;
    }
  }
  return takes_max ? max : sum / (rows.count * columns.count);
}

template <typename T>
void AlignRegion(RunContext& c, int64_t roi) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  const T* box = c.input<T>(1) + (4 * roi);
  const auto rows = SampleAxis(c.attrs(), box[1], box[3], x.dim(2), y.dim(2));
  const auto columns = SampleAxis(c.attrs(), box[0], box[2], x.dim(3), y.dim(3));
  const bool takes_max = c.attrs().String("mode") == "max";
  const int64_t area = x.dim(2) * x.dim(3);
  const T* image = x.data<T>() + (c.input(2).IntAt(roi) * x.dim(1) * area);
  T* out = y.data<T>() + (roi * (y.size() / y.dim(0)));
  for (int64_t channel = 0; channel < x.dim(1); ++channel, image += area) {
    for (const auto& row : rows) {
      for (const auto& column : columns) *out++ = PoolBin(image, x.dim(3), row, column, takes_max);
    }
  }
}

Status ForEachRegion(RunContext& c, void (*as_float)(RunContext&, int64_t),
                     void (*as_double)(RunContext&, int64_t)) {
  const Tensor& y = c.output(0);
  const auto pool_region = y.dtype() == DType::kF32 ? as_float : as_double;
  c.ParallelFor(y.dim(0), 16 * y.size() / y.dim(0), [&](int64_t begin, int64_t end) {
    for (int64_t roi = begin; roi < end; ++roi) pool_region(c, roi);
  });
  return OkStatus();
}

Status InferRoiAlign(InferContext& c) {
  const Attributes& attrs = c.attrs();
  RETURN_IF_ERROR(ChoiceIndex(attrs, "mode", {"avg", "max"}).status());
  RETURN_IF_ERROR(
      ChoiceIndex(attrs, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"})
          .status());
  if (attrs.Int("sampling_ratio") > kMaxSamplingRatio) {
    return Invalid("sampling_ratio {} is above {}", attrs.Int("sampling_ratio"), kMaxSamplingRatio);
  }
  if (ProvablyDiffer(c.shape(2), Shape{c.shape(1)[0]})) {
    return Invalid("batch_indices {} must have an entry for each of the rois {}", c.shape(2),
                   c.shape(1));
  }
  return InferRegions(c, 4, {attrs.Int("output_height"), attrs.Int("output_width")});
}

Status RunRoiAlign(RunContext& c) {
  RETURN_IF_ERROR(CheckRegions(c, [&](int64_t roi) { return c.input(2).IntAt(roi); }));
  return ForEachRegion(c, AlignRegion<float>, AlignRegion<double>);
}

REG_OP(RoiAlign)
    .Doc("Pools each region to a fixed size, from bilinear samples.")
    .INPUT(X, "T")
    .INPUT(rois, "T")
    .INPUT(batch_indices, "Tind")
    .OUTPUT(Y, "T")
    .ATTR(coordinate_transformation_mode, String, "half_pixel")
    .ATTR(mode, String, "avg")
    .ATTR(output_height, Int, 1)
    .ATTR(output_width, Int, 1)
    .ATTR(sampling_ratio, Int, 0)
    .ATTR(spatial_scale, Float, 1.0)
    .DATATYPE(T, kFloatTypes)
    .DATATYPE(Tind, kIndexTypes)
    .ViaFloat()
    .Infer(InferRoiAlign)
    .UnboundedWork()
    .Kernel(RunRoiAlign);

// The pixels [begin, end) of each bin along one axis. The region includes its last pixel.
std::vector<std::array<int64_t, 2>> BinBounds(float first, float last, int64_t size, int64_t bins) {
  const int64_t start = std::llround(first);
  const int64_t extent = std::max<int64_t>(std::llround(last) - start + 1, 1);
  const float bin_size = static_cast<float>(extent) / static_cast<float>(bins);
  const auto pixel = [&](float offset) {
    return std::clamp<int64_t>(start + static_cast<int64_t>(offset), 0, size);
  };
  std::vector<std::array<int64_t, 2>> bounds(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    bounds[bin] = {pixel(std::floor(bin * bin_size)), pixel(std::ceil((bin + 1) * bin_size))};
  }
  return bounds;
}

template <typename T>
void MaxPoolRegion(RunContext& c, int64_t roi) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  const T* box = c.input<T>(1) + (5 * roi);
  const float scale = c.attrs().Float("spatial_scale");
  const auto rows = BinBounds(box[2] * scale, box[4] * scale, x.dim(2), y.dim(2));
  const auto columns = BinBounds(box[1] * scale, box[3] * scale, x.dim(3), y.dim(3));
  const int64_t area = x.dim(2) * x.dim(3);
  const T* image = x.data<T>() + (c.input(1).IntAt(5 * roi) * x.dim(1) * area);
  T* out = y.data<T>() + (roi * (y.size() / y.dim(0)));
  for (int64_t channel = 0; channel < x.dim(1); ++channel, image += area) {
    for (const auto [top, bottom] : rows) {
      for (const auto [left, right] : columns) {
        T max = top < bottom && left < right ? -std::numeric_limits<T>::infinity() : 0;
        for (int64_t row = top; row < bottom; ++row) {
          for (int64_t k = left; k < right; ++k) max = std::max(max, image[(row * x.dim(3)) + k]);
        }
        *out++ = max;
      }
    }
  }
}

Status RunMaxRoiPool(RunContext& c) {
  RETURN_IF_ERROR(CheckRegions(c, [&](int64_t roi) { return c.input(1).IntAt(5 * roi); }));
  return ForEachRegion(c, MaxPoolRegion<float>, MaxPoolRegion<double>);
}

REG_OP(MaxRoiPool)
    .Doc("Max-pools each region to a fixed size.")
    .INPUT(X, "T")
    .INPUT(rois, "T")
    .OUTPUT(Y, "T")
    .REQUIRED_ATTR(pooled_shape, ListInt)
    .ATTR(spatial_scale, Float, 1.0)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer([](InferContext& c) { return InferRegions(c, 5, c.attrs().Ints("pooled_shape")); })
    .UnboundedWork()
    .Kernel(RunMaxRoiPool);

}  // namespace
}  // namespace openatc
