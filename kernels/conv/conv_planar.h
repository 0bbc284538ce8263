// Convolution with pixels in the lanes, for layers whose channels would leave them empty, and for
// tensors whose channels are planes. It reads the weights of kDirect, kDepthwise and kGrouped.
#pragma once

#include <array>
#include <span>

#include "kernels/conv/conv.h"

namespace openatc {

bool PixelLanesSupport(ConvAlgorithm algorithm, const ConvShape& shape);

// Whether the input needs no staging, at most sizes.
inline bool PixelLanesReadInPlace(const ConvShape& shape) {
  return shape.is_x_planar && shape.window.IsPointwise();
}

// Some outputs of each group, whose own window may be the end of the convolution's.
struct PlanarFilter {
  const float* weights;  // packed, with a row for each term of that window
  int64_t column;        // of the first group
  int64_t group_columns;
  IndexRange outputs;
  std::array<int64_t, 3> first_taps = {};  // on the last three axes
};
inline constexpr size_t kMaxPlanarFilters = 16;

// The one filter of a convolution that is stored for `algorithm`.
PlanarFilter WholeFilter(ConvAlgorithm algorithm, const ConvShape& shape, const float* weights);

// As ConvScratchBytes and Convolve, without a residual. The filters give every output once.
size_t PixelLanesScratchBytes(const ConvShape& shape, size_t filters, int threads);
void ConvolveInPixelLanes(const ConvShape& shape, std::span<const PlanarFilter> filters,
                          const ConvData& data, ThreadPool* pool);

// Whether each staged row ends where the next begins, so that a vector may hold pixels of both.
inline bool PixelLanesJoinRows(const WindowAxis& down, const WindowAxis& across) {
  return !across.Overlaps() && (down.stride == 1 || !down.Overlaps());
}

}  // namespace openatc
