#include "kernels/conv/winograd_guard.h"

#include <algorithm>
#include <array>
#include <utility>

namespace openatc {
namespace {

// So an output's rounding is at most this many times what it has among values of its own size.
constexpr float kMaxRatio = 16;
// Beyond this a transform could overflow where the direct sum does not.
constexpr float kMaxPeak = 0x1p64F;
constexpr int64_t kBatchPixels = 48;

}  // namespace

WinogradGuard::WinogradGuard(ScratchCursor& scratch, const Tiling& tiling, const float* zeros)
    : t_(tiling),
      zeros_(zeros),
      windows_(scratch.Take<const float*>(t_.taps * kBatchPixels)),
      targets_(scratch.Take<int64_t>(kBatchPixels)),
      results_(scratch.Take<float>(kBatchPixels * t_.chunk)) {}

bool WinogradGuard::Admits(const ConvData& data, TilePlace place, float peak) const {
  if (!(peak <= kMaxPeak)) return false;
  const float* channel_weights = data.packed_weights + t_.channel_weights_offset();
  const auto reach = [&](std::span<const float* const> pixels) {
    return PixelsReach(pixels, channel_weights, t_.inputs, peak / kMaxRatio);
  };
  const auto window_reaches = [&](int64_t i, int64_t j) {
    for (int64_t tap = 0; tap < t_.sheets.kernel; ++tap) {
      const float* sheet = t_.SheetAt(data.x, place, tap);
      for (int64_t down = 0; down < t_.rows.axis.kernel; ++down) {
        for (int64_t across = 0; across < t_.columns.axis.kernel; ++across) {
          if (reach(std::array{t_.InputAt(sheet, place, i + down, j + across, zeros_)}))
            return true;
        }
      }
    }
    return false;
  };
  const float* middle = t_.SheetAt(data.x, place, t_.sheets.kernel / 2);
  const int64_t height = t_.rows.OutputsInside(place.row);
  const int64_t width = t_.columns.OutputsInside(place.column);
  // One pixel lies in all the windows of two by two outputs, and mostly settles them.
  std::array<const float*, 4> shared{};
  size_t count = 0;
  for (int64_t top = 0; top < height; top += 2) {
    for (int64_t left = 0; left < width; left += 2) {
      shared[count++] = t_.InputAt(middle, place, t_.tile.height == 1 ? 0 : top + 1,
                                   t_.tile.width == 1 ? 0 : left + 1, zeros_);
    }
  }
  if (reach({shared.data(), count})) return true;
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      if (!reach({&shared[(i / 2 * DivideUp(width, 2)) + (j / 2)], 1}) && !window_reaches(i, j))
        return false;
    }
  }
  return true;
}

void WinogradGuard::ConvolveDirectly(const ConvData& data, llvm::ArrayRef<TilePlace> tiles,
                                     IndexRange chunk) const {
  const int64_t kernel_width = t_.columns.axis.kernel;
  const int64_t sheet_taps = t_.rows.axis.kernel * kernel_width;
  int64_t pixels = 0;
  for (const TilePlace place : tiles) {
    for (int64_t i = 0; i < t_.rows.OutputsInside(place.row); ++i) {
      for (int64_t j = 0; j < t_.columns.OutputsInside(place.column); ++j) {
        for (int64_t tap = 0; tap < t_.taps; ++tap) {
          windows_[(tap * kBatchPixels) + pixels] =
              t_.InputAt(t_.SheetAt(data.x, place, tap / sheet_taps), place,
                         i + (tap % sheet_taps / kernel_width), j + (tap % kernel_width), zeros_);
        }
        targets_[pixels++] = t_.OutputAt(place, i, j) + chunk.begin;
        if (pixels == kBatchPixels) MultiplyBatch(data, std::exchange(pixels, 0), chunk);
      }
    }
  }
  if (pixels > 0) MultiplyBatch(data, pixels, chunk);
}

void WinogradGuard::MultiplyBatch(const ConvData& data, int64_t pixels, IndexRange chunk) const {
  for (int64_t i = 0; data.residual != nullptr && i < pixels; ++i) {
    std::copy_n(data.residual + targets_[i], chunk.size(), results_ + (i * t_.chunk));
  }
  const int64_t depth = t_.taps * t_.inputs;
  GemmIndirect(
      {.m = pixels,
       .n = chunk.size(),
       .k = depth,
       .packed_b = data.packed_weights + t_.direct_offset() + (chunk.begin * depth),
       .c = results_,
       .c_stride = t_.chunk,
       .bias = data.bias != nullptr ? data.bias + chunk.begin : nullptr,
       .residual = data.residual != nullptr ? results_ : nullptr,
       .residual_stride = t_.chunk,
       .activation = data.activation},
      {.table = windows_, .table_stride = kBatchPixels, .segments = t_.taps, .run = t_.inputs});
  for (int64_t i = 0; i < pixels; ++i) {
    std::copy_n(results_ + (i * t_.chunk), chunk.size(), data.y + targets_[i]);
  }
}

}  // namespace openatc
