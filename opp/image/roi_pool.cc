// Pooling regions of an image to a fixed size, in bins of whole pixels.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "opp/image/regions.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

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

template <void (*kAsFloat)(RunContext&, int64_t), void (*kAsDouble)(RunContext&, int64_t)>
Status PoolRegions(RunContext& c) {
  RETURN_IF_ERROR(CheckRegions(c.input(1), c.input(0).dim(0), c.attrs().Float("spatial_scale")));
  return ForEachRegion(c, kAsFloat, kAsDouble);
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
    .Infer([](InferContext& c) {
      return InferRegions(c, c.shape(1), 5, c.shape(0)[1], c.attrs().Ints("pooled_shape"));
    })
    .UnboundedWork()
    .Kernel(PoolRegions<MaxPoolRegion<float>, MaxPoolRegion<double>>);

// R-FCN rounds the corners first, and scales them afterwards.
std::vector<std::array<int64_t, 2>> SensitiveBinBounds(float first, float last, float scale,
                                                       int64_t size, int64_t bins) {
  const float start = std::round(first) * scale;
  const float end = (std::round(last) + 1) * scale;
  const float bin_size = std::max(end - start, 0.1F) / static_cast<float>(bins);
  const auto pixel = [&](double at) {
    return static_cast<int64_t>(std::fmin(std::fmax(at, 0), size));
  };
  std::vector<std::array<int64_t, 2>> bounds(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    bounds[bin] = {pixel(std::floor((bin * bin_size) + start)),
                   pixel(std::ceil(((bin + 1) * bin_size) + start))};
  }
  return bounds;
}

// Each bin of each output channel reads an input channel of its own.
template <typename T>
void AverageSensitiveRegion(RunContext& c, int64_t roi) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  const T* box = c.input<T>(1) + (5 * roi);
  const float scale = c.attrs().Float("spatial_scale");
  const auto rows = SensitiveBinBounds(box[2], box[4], scale, x.dim(2), y.dim(2));
  const auto columns = SensitiveBinBounds(box[1], box[3], scale, x.dim(3), y.dim(3));
  const int64_t width = x.dim(3);
  const int64_t area = x.dim(2) * width;
  const T* image = x.data<T>() + (c.input(1).IntAt(5 * roi) * x.dim(1) * area);
  T* out = y.data<T>() + (roi * x.dim(1));
  for (int64_t channel = 0; channel < y.dim(1); ++channel) {
    for (const auto [top, bottom] : rows) {
      for (const auto [left, right] : columns) {
        T sum = 0;
        for (int64_t row = top; row < bottom; ++row) {
          for (int64_t k = left; k < right; ++k) sum += image[(row * width) + k];
        }
        *out++ = top < bottom && left < right ? sum / ((bottom - top) * (right - left)) : 0;
        image += area;
      }
    }
  }
}

Status InferPsRoiPool(InferContext& c) {
  const int64_t bins = c.attrs().Int("group_size");
  const int64_t channels = c.attrs().Int("output_dim");
  constexpr int64_t kMaxBins = 1 << 15;
  if (bins < 1 || bins > kMaxBins || channels < 1 || channels > INT32_MAX ||
      ProvablyDiffer(c.shape(0)[1], channels * bins * bins)) {
    return Invalid("the input {} does not suit output_dim {} and group_size {}", c.shape(0),
                   channels, bins)
        .Fix("it needs output_dim * group_size * group_size channels");
  }
  return InferRegions(c, c.shape(1), 5, channels, {bins, bins});
}

REG_OP(PsRoiPool)
    .Doc("R-FCN's position-sensitive average of each region.")
    .INPUT(X, "T")
    .INPUT(rois, "T")
    .OUTPUT(Y, "T")
    .REQUIRED_ATTR(group_size, Int)
    .REQUIRED_ATTR(output_dim, Int)
    .ATTR(spatial_scale, Float, 1.0)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferPsRoiPool)
    .UnboundedWork()
    .Kernel(PoolRegions<AverageSensitiveRegion<float>, AverageSensitiveRegion<double>>);

}  // namespace
}  // namespace openatc
