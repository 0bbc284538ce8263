#include "opp/image/regions.h"

#include <cmath>

#include "opp/shape/rules.h"

namespace openatc {
namespace {

// No image is this large, and the work grows with a region's size.
constexpr double kMaxCoordinate = 1 << 22;

}  // namespace

Status InferRegions(InferContext& c, const Shape& rois, int64_t columns, Dim channels,
                    DimsRef pooled) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 4, "the input"));
  if (ProvablyDiffer(rois, Shape{rois[0], columns})) {
    return Invalid("rois must have the shape [n,{}], not {}", columns, rois);
  }
  if (pooled.size() != 2 || pooled[0] < 1 || pooled[1] < 1) {
    return Invalid("the pooled size {} is not a height and a width", ToString(pooled));
  }
  return c.SetShape(0, {rois[0], channels, pooled[0], pooled[1]});
}

Status CheckRegions(const Tensor& rois, int64_t batches, double scale,
                    const Tensor* batch_indices) {
  for (int64_t roi = 0; roi < rois.dim(0); ++roi) {
    const int64_t batch =
        batch_indices != nullptr ? batch_indices->IntAt(roi) : rois.IntAt(roi * rois.dim(1));
    if (batch < 0 || batch >= batches) {
      return Invalid("batch index {} of region {} is out of range [0, {}]", batch, roi,
                     batches - 1);
    }
    for (int64_t k = 1; k <= 4; ++k) {
      const double corner = rois.DoubleAt(((roi + 1) * rois.dim(1)) - k);
      if (!(std::fabs(corner * scale) <= kMaxCoordinate)) {
        return Invalid("the coordinate {} of region {} is out of range", corner, roi);
      }
    }
  }
  return OkStatus();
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

}  // namespace openatc
