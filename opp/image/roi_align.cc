// Pooling regions of an image to a fixed size, from bilinear samples.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "kernels/vector/region_means.h"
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

// A region, and the input and the image in it that the region reads.
template <typename T>
struct Placed {
  int input;
  int64_t image;
  std::array<T, 4> box;
  Alignment how;
};

// Where a region's samples lie along one axis.
template <typename T>
class AxisSamples {
 public:
  AxisSamples(const Alignment& how, T first, T last, int64_t size, int64_t bins) : size_(size) {
    const T scale = how.scale;
    const T shift = how.half_pixel ? 0.5 : 0;
    start_ = (first * scale) - shift;
    const T extent = (last * scale) - shift - start_;
    bin_size_ = (how.half_pixel ? extent : std::max<T>(extent, 1)) / bins;
    count_ = how.sampling_ratio > 0 ? how.sampling_ratio
                                    : static_cast<int64_t>(std::max<T>(std::ceil(bin_size_), 0));
  }

  int64_t count() const { return count_; }  // in each bin

  // Calls add(index, weight) twice for each sample that is inside the image.
  template <typename Add>
  void ForEachTap(int64_t bin, Add add) const {
    for (int64_t i = 0; i < count_ && size_ > 0; ++i) {
      T x = start_ + (bin * bin_size_) + ((i + T{0.5}) * bin_size_ / count_);
      if (!(x >= -1 && x <= size_)) continue;
      x = std::clamp<T>(x, 0, size_ - 1);
      const int64_t below = std::min(static_cast<int64_t>(x), size_ - 1);
      add(below, 1 - (x - below));
      add(std::min(below + 1, size_ - 1), x - below);
    }
  }

 private:
  int64_t size_;
  T start_;
  T bin_size_;
  int64_t count_;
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
  const AxisSamples<T> samples(how, first, last, size, bins);
  std::vector<BinSamples<T>> result(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    result[bin].count = samples.count();
    samples.ForEachTap(
        bin, [&](int64_t index, T weight) { result[bin].taps.push_back({index, weight}); });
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

template <typename T, Placed<T> (*kPlace)(RunContext&, int64_t)>
void Align(RunContext& c, int64_t roi) {
  const auto [input, batch, box, how] = kPlace(c, roi);
  const Tensor& x = c.input(input);
  Tensor& y = c.output(0);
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

void AddRegion(const Placed<float>& region, const Tensor& x, float* y, RegionMeans& means) {
  const auto& box = region.box;
  const AxisSamples<float> rows(region.how, box[1], box[3], x.dim(2), means.bin_rows);
  const AxisSamples<float> columns(region.how, box[0], box[2], x.dim(3), means.bin_columns);
  means.AddRegion(static_cast<float>(std::max<int64_t>(1, rows.count() * columns.count())), y);
  for (const auto& [axis, bins] : {std::pair(rows, means.bin_rows), {columns, means.bin_columns}}) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      axis.ForEachTap(bin, [&](int64_t index, float weight) { means.AddTap(index, weight); });
      means.EndBin();
    }
  }
}

// The first `Source::Maps` inputs are feature maps, and Source::Place finds a region in them.
template <typename Source>
class AlignKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    takes_vectors_ = c.dtype(0) == DType::kF32 && c.attrs().String(Source::kMode) == "avg";
    int64_t floats = 0;
    for (int i = 0; takes_vectors_ && i < Source::Maps(c.num_inputs()); ++i) {
      const Dims x = c.dims(i);
      if (Product(x) != 0) floats = std::max(floats, RegionMeans::ScratchFloats(x[1], x[2] * x[3]));
    }
    c.RequestScratch(floats * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    RETURN_IF_ERROR(Source::Check(c));
    if (!takes_vectors_) {
      return ForEachRegion(c, kAlignFloats, Align<double, Source::template Place<double>>);
    }
    std::map<std::pair<int, int64_t>, std::vector<int64_t>> by_image;
    for (int64_t roi = 0; roi < c.output(0).dim(0); ++roi) {
      const Placed<float> region = Source::template Place<float>(c, roi);
      by_image[{region.input, region.image}].push_back(roi);
    }
    for (const auto& [where, rois] : by_image) Average(c, c.input(where.first), where.second, rois);
    return OkStatus();
  }

 private:
  static constexpr auto kAlignFloats = Align<float, Source::template Place<float>>;
  // Putting the channels of so many pixels last costs about as much as one plain bin.
  static constexpr int64_t kPixelsPerBin = 64;
  // The taps of so many regions are listed at once.
  static constexpr size_t kMostRegions = 2048;

  static void Average(RunContext& c, const Tensor& x, int64_t image, ArrayRef<int64_t> rois) {
    Tensor& y = c.output(0);
    const int64_t area = x.dim(2) * x.dim(3);
    const int64_t bins = y.dim(2) * y.dim(3);
    if (std::ssize(rois) * bins < area / kPixelsPerBin) {
      c.ParallelFor(std::ssize(rois), 16 * y.dim(1) * bins, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) kAlignFloats(c, rois[i]);
      });
      return;
    }
    for (size_t first = 0; first < rois.size(); first += kMostRegions) {
      RegionMeans means(y.dim(2), y.dim(3));
      for (const int64_t roi : rois.drop_front(first).take_front(kMostRegions)) {
        AddRegion(Source::template Place<float>(c, roi), x,
                  y.data<float>() + (roi * y.dim(1) * bins), means);
      }
      means.Run(x.data<float>() + (image * x.dim(1) * area), x.dim(1), x.dim(2), x.dim(3),
                c.scratch<float>(), c.pool());
    }
  }

  bool takes_vectors_ = false;
};

Status CheckSamplingRatio(const Attributes& attrs, std::string_view name) {
  if (attrs.Int(name) <= kMaxSamplingRatio) return OkStatus();
  return Invalid("{} {} is above {}", name, attrs.Int(name), kMaxSamplingRatio);
}

struct OneMap {
  static constexpr std::string_view kMode = "mode";
  static int Maps(int /*inputs*/) { return 1; }

  static Status Check(RunContext& c) {
    return CheckRegions(c.input(1), c.input(0).dim(0), c.attrs().Float("spatial_scale"),
                        &c.input(2));
  }

  template <typename T>
  static Placed<T> Place(RunContext& c, int64_t roi) {
    const Attributes& attrs = c.attrs();
    const Alignment how{attrs.Float("spatial_scale"),
                        attrs.String("coordinate_transformation_mode") == "half_pixel",
                        attrs.Int("sampling_ratio"),
                        attrs.String("mode") == "max" ? Pooling::kMaxOfPixels : Pooling::kAverage};
    const T* box = c.input<T>(1) + (4 * roi);
    return {0, c.input(2).IntAt(roi), {box[0], box[1], box[2], box[3]}, how};
  }
};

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
    .Kernel<AlignKernel<OneMap>>();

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

struct Pyramid {
  static constexpr std::string_view kMode = "pool_mode";
  static int Maps(int inputs) { return inputs - 1; }

  // A region of under twice `finest_scale` reads the first map, one of under four times the second.
  template <typename T>
  static Placed<T> Place(RunContext& c, int64_t roi) {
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
    return {level, c.input(levels).IntAt(5 * roi), box, how};
  }

  static Status Check(RunContext& c) {
    const double growth = std::max(c.attrs().Float("roi_scale_factor"), 1.0F);
    const int levels = c.num_inputs() - 1;
    for (const float scale : c.attrs().Floats("spatial_scale").take_front(levels)) {
      RETURN_IF_ERROR(CheckRegions(c.input(levels), c.input(0).dim(0), scale * growth));
    }
    return OkStatus();
  }
};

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
    .Kernel<AlignKernel<Pyramid>>();

}  // namespace
}  // namespace openatc
