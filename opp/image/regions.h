// What the operators that pool regions of an image share.
#pragma once

#include <cstdint>

#include "base/status.h"
#include "register/definition/kernel.h"

namespace openatc {

// Gives output 0 the shape [regions,channels,pooled...], if `rois` have this many columns.
Status InferRegions(InferContext& c, const Shape& rois, int64_t columns, Dim channels,
                    DimsRef pooled);

// The last four columns of each region are its corners, which `scale` turns into pixels. Without
// `batch_indices`, the first column is the image.
Status CheckRegions(const Tensor& rois, int64_t batches, double scale,
                    const Tensor* batch_indices = nullptr);

// Output 0 has a part for each region.
Status ForEachRegion(RunContext& c, void (*as_float)(RunContext&, int64_t),
                     void (*as_double)(RunContext&, int64_t));

}  // namespace openatc
