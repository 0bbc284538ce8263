#include "kernels/conv/winograd_guard.h"

#include <algorithm>
#include <array>
#include <utility>

namespace openatc {
namespace {

// So an output's rounding is at most this many times what it has among values of its own size.
constexpr float kMaxRatio = 16;
// A lone outlier may lie under a weight of next to nothing, so a second pixel must be this near.
constexpr float kMaxSecondRatio = 256;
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
  const float* middle = t_.SheetAt(data.x, place, t_.sheets.kernel / 2);
  const int64_t height = t_.rows.OutputsInside(place.row);
  const int64_t width = t_.columns.OutputsInside(place.column);
  // The second and third pixels of an axis lie in the windows of two neighbouring outputs.
  const auto shared_pixel = [&](int64_t top, int64_t left, int64_t step) {
    return t_.InputAt(middle, place, top + std::min(step, t_.rows.axis.kernel - 1),
                      left + std::min(step, t_.columns.axis.kernel - 1), zeros_);
  };
  // Those mostly settle the tile.
  std::array<const float*, 4> shared{};
  size_t count = 0;
  for (int64_t top = 0; top < height; top += 2) {
    for (int64_t left = 0; left < width; left += 2) shared[count++] = shared_pixel(top, left, 1);
  }
  if (count > 1 && Reach(data, {shared.data(), count}, peak / kMaxRatio)) return true;
  for (int64_t top = 0; top < height; top += 2) {
    for (int64_t left = 0; left < width; left += 2) {
      const std::array first = {shared_pixel(top, left, 1)};
      const std::array second = {shared_pixel(top, left, 2)};
      if (first != second && Reach(data, first, peak / kMaxRatio) &&
          Reach(data, second, peak / kMaxSecondRatio))
        continue;
      for (int64_t i = top; i < std::min(height, top + 2); ++i) {
        for (int64_t j = left; j < std::min(width, left + 2); ++j) {
          if (!AdmitsWindow(data, place, i, j, peak)) return false;
        }
      }
    }
  }
  return true;
}

bool WinogradGuard::AdmitsWindow(const ConvData& data, TilePlace place, int64_t i, int64_t j,
                                 float peak) const {
  bool has_first = false;
  bool has_second = false;
  for (int64_t tap = 0; tap < t_.sheets.kernel; ++tap) {
    const float* sheet = t_.SheetAt(data.x, place, tap);
    for (int64_t down = 0; down < t_.rows.axis.kernel; ++down) {
      for (int64_t across = 0; across < t_.columns.axis.kernel; ++across) {
        const std::array pixel = {t_.InputAt(sheet, place, i + down, j + across, zeros_)};
        if (!has_first && Reach(data, pixel, peak / kMaxRatio)) {
          has_first = true;
        } else if (!has_second) {
          has_second = Reach(data, pixel, peak / kMaxSecondRatio);
        }
        if (has_first && has_second) return true;
      }
    }
  }
  return false;
}

bool WinogradGuard::Reach(const ConvData& data, std::span<const float* const> pixels,
                          float floor) const {
  return PixelsReach(pixels, data.packed_weights + t_.channel_weights_offset(), t_.inputs, floor);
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
