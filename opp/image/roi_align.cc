// Pooling regions of an image to a fixed size, from bilinear samples.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "opp/image/regions.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr int64_t kMaxSamplingRatio = 1 << 12;

// ONNX takes the maximum of the weighted pixels, and mmdetection that of the interpolated samples.
enum class Pooling : uint8_t { kAverage, kMaxOfPixels, kMaxOfSamples };

struct Alignment {
  float scale;
  bool half_pixel;
  int64_t sampling_ratio;
  Pooling pooling;
};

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
std::vector<BinSamples<T>> SampleAxis(const Alignment& how, T first, T last, int64_t size,
                                      int64_t bins) {
  const T scale = how.scale;
  const T shift = how.half_pixel ? 0.5 : 0;
  const T start = (first * scale) - shift;
  const T extent = (last * scale) - shift - start;
  const T bin_size = (how.half_pixel ? extent : std::max<T>(extent, 1)) / bins;
  const int64_t ratio = how.sampling_ratio;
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

template <typename T>
T AverageOfBin(const T* image, int64_t width, const BinSamples<T>& rows,
               const BinSamples<T>& columns) {
  T sum = 0;
  for (const auto& row : rows.taps) {
    const T* line = image + (row.index * width);
    T line_sum = 0;
    for (const auto& tap : columns.taps) line_sum += tap.weight * line[tap.index];
    sum += row.weight * line_sum;
  }
  return sum / (rows.count * columns.count);
}

template <typename T>
T PoolBin(const T* image, int64_t width, const BinSamples<T>& rows, const BinSamples<T>& columns,
          Pooling pooling) {
  if (rows.taps.empty() || columns.taps.empty()) return 0;
  if (pooling == Pooling::kAverage) return AverageOfBin(image, width, rows, columns);
  T max = rows.has_outside() || columns.has_outside() ? 0 : -std::numeric_limits<T>::infinity();
  // A sample is two taps along each axis.
  for (size_t i = 0; i < rows.taps.size(); i += 2) {
    for (size_t j = 0; j < columns.taps.size(); j += 2) {
      const auto pixel = [&](size_t down, size_t across) {
        const auto& row = rows.taps[i + down];
        const auto& column = columns.taps[j + across];
        return row.weight * column.weight * image[(row.index * width) + column.index];
      };
      max = pooling == Pooling::kMaxOfPixels
                ? std::max({max, pixel(0, 0), pixel(0, 1), pixel(1, 0), pixel(1, 1)})
                : std::max(max, pixel(0, 0) + pixel(0, 1) + pixel(1, 0) + pixel(1, 1));
    }
  }
  return max;
}

// Fills part `roi` of `y` from the corners `box` in image `batch` of `x`.
template <typename T>
void Align(const Tensor& x, int64_t batch, const T* box, const Alignment& how, Tensor& y,
           int64_t roi) {
  const auto rows = SampleAxis(how, box[1], box[3], x.dim(2), y.dim(2));
  const auto columns = SampleAxis(how, box[0], box[2], x.dim(3), y.dim(3));
  const int64_t width = x.dim(3);
  const int64_t area = x.dim(2) * width;
  const T* image = x.data<T>() + (batch * x.dim(1) * area);
  T* out = y.data<T>() + (roi * (y.size() / y.dim(0)));
  for (int64_t channel = 0; channel < x.dim(1); ++channel, image += area) {
    for (const auto& row : rows) {
      for (const auto& column : columns) *out++ = PoolBin(image, width, row, column, how.pooling);
    }
  }
}

Status CheckSamplingRatio(const Attributes& attrs, std::string_view name) {
  if (attrs.Int(name) <= kMaxSamplingRatio) return OkStatus();
  return Invalid("{} {} is above {}", name, attrs.Int(name), kMaxSamplingRatio);
}

template <typename T>
void AlignRegion(RunContext& c, int64_t roi) {
  const Attributes& attrs = c.attrs();
  const Alignment how{attrs.Float("spatial_scale"),
                      attrs.String("coordinate_transformation_mode") == "half_pixel",
                      attrs.Int("sampling_ratio"),
                      attrs.String("mode") == "max" ? Pooling::kMaxOfPixels : Pooling::kAverage};
  Align(c.input(0), c.input(2).IntAt(roi), c.input<T>(1) + (4 * roi), how, c.output(0), roi);
}

Status InferRoiAlign(InferContext& c) {
  const Attributes& attrs = c.attrs();
  RETURN_IF_ERROR(ChoiceIndex(attrs, "mode", {"avg", "max"}).status());
  RETURN_IF_ERROR(
      ChoiceIndex(attrs, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"})
          .status());
  RETURN_IF_ERROR(CheckSamplingRatio(attrs, "sampling_ratio"));
  if (ProvablyDiffer(c.shape(2), Shape{c.shape(1)[0]})) {
    return Invalid("batch_indices {} must have an entry for each of the rois {}", c.shape(2),
                   c.shape(1));
  }
  return InferRegions(c, c.shape(1), 4, c.shape(0)[1],
                      {attrs.Int("output_height"), attrs.Int("output_width")});
}

Status RunRoiAlign(RunContext& c) {
  RETURN_IF_ERROR(
      CheckRegions(c.input(1), c.input(0).dim(0), c.attrs().Float("spatial_scale"), &c.input(2)));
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

Status InferRoiExtractor(InferContext& c) {
  const Attributes& attrs = c.attrs();
  const int levels = c.num_inputs() - 1;
  RETURN_IF_ERROR(ChoiceIndex(attrs, "pool_mode", {"avg", "max"}).status());
  RETURN_IF_ERROR(CheckSamplingRatio(attrs, "sample_num"));
  if (levels < 1 || attrs.Floats("spatial_scale").size() < levels) {
    return Invalid("it has {} feature maps, and {} values of spatial_scale", levels,
                   attrs.Floats("spatial_scale").size())
        .Fix("give the maps, finest first, and then the rois; each map needs a scale");
  }
  if (attrs.Int("finest_scale") < 1) {
    return Invalid("finest_scale is {}", attrs.Int("finest_scale")).Fix("give 1 or more");
  }
  const Shape& finest = c.shape(0);
  for (int level = 1; level < levels; ++level) {
    if (ProvablyDiffer(c.shape(level), finest.Slice(0, 2).Append(Shape::OfRank(2)))) {
      return Invalid("the feature maps {} and {} differ in batch or channels", finest,
                     c.shape(level));
    }
  }
  return InferRegions(c, c.shape(levels), 5, finest[1],
                      {attrs.Int("pooled_height"), attrs.Int("pooled_width")});
}

// A region of under twice `finest_scale` reads the first map, one of under four times the second.
template <typename T>
void ExtractRegion(RunContext& c, int64_t roi) {
  const Attributes& attrs = c.attrs();
  const int levels = c.num_inputs() - 1;
  const T* row = c.input<T>(levels) + (5 * roi);
  std::array<T, 4> box = {row[1], row[2], row[3], row[4]};
  const T size = std::sqrt((box[2] - box[0]) * (box[3] - box[1]));
  const T octaves = std::log2((size / attrs.Int("finest_scale")) + T{1e-6F});
  int level = 0;
  while (level + 1 < levels && octaves >= level + 1) ++level;
  if (const T factor = attrs.Float("roi_scale_factor"); factor > 0) {
    for (const int axis : {0, 1}) {
      const T centre = (box[axis] + box[axis + 2]) / 2;
      const T half = (box[axis + 2] - box[axis]) * factor / 2;
      box[axis] = centre - half;
      box[axis + 2] = centre + half;
    }
  }
  const Alignment how{
      attrs.Floats("spatial_scale")[level], attrs.Bool("aligned"), attrs.Int("sample_num"),
      attrs.String("pool_mode") == "max" ? Pooling::kMaxOfSamples : Pooling::kAverage};
  Align(c.input(level), c.input(levels).IntAt(5 * roi), box.data(), how, c.output(0), roi);
}

Status RunRoiExtractor(RunContext& c) {
  const double growth = std::max(c.attrs().Float("roi_scale_factor"), 1.0F);
  const int levels = c.num_inputs() - 1;
  for (const float scale : c.attrs().Floats("spatial_scale").take_front(levels)) {
    RETURN_IF_ERROR(CheckRegions(c.input(levels), c.input(0).dim(0), scale * growth));
  }
  return ForEachRegion(c, ExtractRegion<float>, ExtractRegion<double>);
}

REG_OP(RoiExtractor)
    .Doc("RoiAlign on a pyramid of feature maps, where a region's size chooses the map.")
    .DYNAMIC_INPUT(features, "T")
    .INPUT(rois, "T")
    .OUTPUT(y, "T")
    .ATTR(aligned, Int, 1)
    .ATTR(finest_scale, Int, 56)
    .ATTR(pool_mode, String, "avg")
    .ATTR(pooled_height, Int, 7)
    .ATTR(pooled_width, Int, 7)
    .ATTR(roi_scale_factor, Float, 0.0)
    .ATTR(sample_num, Int, 0)
    .ATTR(spatial_scale, ListFloat, std::vector<float>{0.25, 0.125, 0.0625, 0.03125})
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferRoiExtractor)
    .UnboundedWork()
    .Kernel(RunRoiExtractor);

}  // namespace
}  // namespace openatc
