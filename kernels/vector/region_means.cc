#include "kernels/vector/region_means.h"

#include <algorithm>
#include <array>
#include <span>

#include "kernels/simd/simd.h"
#include "kernels/vector/transpose.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/region_means.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The bins [first, first + count) of a region, from x[row][column][channels] to y[bin][channels].
void MeansOfBins(const RegionMeans& means, const RegionMeans::Region& region, int64_t first,
                 int64_t count, const float* x, int64_t width, int64_t channels, float* y) {
  const RegionMeans::Tap* taps = means.taps.data();
  const int64_t* rows = &means.bin_starts[region.first_bin];
  const int64_t* columns = rows + means.bin_rows;
  const Floats divisor = Splat(region.divisor);
  int64_t row = first / means.bin_columns;
  int64_t column = first % means.bin_columns;
  for (; count > 0; --count, y += channels) {
    const std::span down(taps + rows[row], taps + rows[row + 1]);
    const std::span across(taps + columns[column], taps + columns[column + 1]);
    ForVectorPairs(channels, [&](int64_t i, int64_t j, auto lanes) HWY_ATTR {
      Floats a = Splat(0.0F);
      Floats b = a;
      for (const RegionMeans::Tap& line : down) {
        const float* pixels = x + (line.index * width * channels);
        Floats line_a = Splat(0.0F);
        Floats line_b = line_a;
        for (const RegionMeans::Tap& tap : across) {
          const float* pixel = pixels + (tap.index * channels);
          line_a = hn::MulAdd(lanes.Load(pixel + i), Splat(tap.weight), line_a);
          line_b = hn::MulAdd(lanes.Load(pixel + j), Splat(tap.weight), line_b);
        }
        a = hn::MulAdd(line_a, Splat(line.weight), a);
        b = hn::MulAdd(line_b, Splat(line.weight), b);
      }
      lanes.Store(a / divisor, y + i);
      if (j != i) lanes.Store(b / divisor, y + j);
    });
    if (++column < means.bin_columns) continue;
    column = 0;
    ++row;
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// So many channels at a time are put last, and then serve every region from the cache.
constexpr int64_t kSlabChannels = 32;
// The results of so many bins at a time get their channels first again.
constexpr int64_t kStripBins = 64;

}  // namespace

void RegionMeans::AddTap(int64_t index, float weight) {
  // Neighbouring samples share pixels.
  const int64_t count = std::ssize(taps);
  for (int64_t i = std::max(bin_starts.back(), count - 2); i < count; ++i) {
    if (taps[i].index != index) continue;
    taps[i].weight += weight;
    return;
  }
  taps.push_back({index, weight});
}

int64_t RegionMeans::ScratchFloats(int64_t channels, int64_t area) {
  return std::min(channels, kSlabChannels) * area;
}

void RegionMeans::Run(const float* x, int64_t channels, int64_t height, int64_t width,
                      float* scratch, ThreadPool& pool) const {
  const auto average = SIMD_DISPATCH(MeansOfBins);
  const int64_t area = height * width;
  const int64_t bins = bin_rows * bin_columns;
  for (int64_t channel = 0; channel < channels; channel += kSlabChannels) {
    const int64_t slab = std::min(kSlabChannels, channels - channel);
    Transpose(x + (channel * area), scratch, sizeof(float), std::array{slab, area},
              std::array<int64_t, 2>{1, 0}, &pool);
    pool.ParallelFor(std::ssize(regions), 128 * bins, [&](int64_t begin, int64_t end) {
      alignas(64) float strip[kStripBins * kSlabChannels];
      for (const Region& region : std::span(regions).subspan(begin, end - begin)) {
        for (int64_t bin = 0; bin < bins; bin += kStripBins) {
          const int64_t count = std::min(kStripBins, bins - bin);
          average(*this, region, bin, count, scratch, width, slab, strip);
          TransposeFloats(strip, count, slab, slab, region.y + (channel * bins) + bin, bins);
        }
      }
    });
  }
}

}  // namespace openatc
#endif
