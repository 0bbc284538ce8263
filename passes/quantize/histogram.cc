#include "passes/quantize/histogram.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace openatc {
namespace {

// Spiky distributions would otherwise be cut down to their first spikes.
constexpr double kMaxClippedShare = 1e-3;
constexpr int64_t kBinsPerCandidate = 16;

// Of `counts` as `levels` equal steps over the first `kept` bins give them, from the same with the
// rest clipped into the last kept bin.
double Divergence(ArrayRef<int64_t> counts, int64_t kept, int64_t levels) {
  const auto sum = [](ArrayRef<int64_t> bins) {
    return static_cast<double>(std::accumulate(bins.begin(), bins.end(), int64_t{0}));
  };
  const double inside = sum(counts.take_front(kept));
  const double clipped = sum(counts.drop_front(kept));
  double divergence = 0;
  for (int64_t level = 0; level < levels; ++level) {
    const int64_t begin = kept * level / levels;
    const ArrayRef<int64_t> step = counts.slice(begin, (kept * (level + 1) / levels) - begin);
    const auto occupied = static_cast<double>(std::ssize(step) - llvm::count(step, 0));
    // An empty step that receives the clipped values counts as holding a fraction of one.
    const double spread = (occupied > 0 ? sum(step) / occupied : 1e-4) / inside;
    for (int64_t bin = begin; bin < begin + std::ssize(step); ++bin) {
      const double count = static_cast<double>(counts[bin]) + (bin == kept - 1 ? clipped : 0);
      const double share = count / (inside + clipped);
      if (count > 0) divergence += share * std::log(share / spread);
    }
  }
  return divergence;
}

// How many bins, from the first, hold no more than `allowed` values.
template <typename Bins>
int64_t SpareBins(const Bins& bins, double allowed) {
  int64_t spare = 0;
  for (const int64_t count : bins) {
    if ((allowed -= static_cast<double>(count)) < 0) break;
    ++spare;
  }
  return spare;
}

}  // namespace

bool Histogram::Add(ArrayRef<float> values) {
  ValueRange seen = extremes_;
  for (const float value : values) {
    if (!std::isfinite(value)) return false;
    seen = {std::min(seen.low, value), std::max(seen.high, value)};
  }
  extremes_ = seen;
  count_ += std::ssize(values);
  const double largest = std::max(-seen.low, seen.high);
  if (largest == 0) return true;
  if (limit_ == 0) limit_ = std::ldexp(1.0, std::ilogb(largest) + 1);
  while (largest >= limit_) DoubleLimit();

  const double per_width = 1 / bin_width();
  for (const float value : values) {
    const auto step = static_cast<int64_t>(std::abs(value) * per_width);
    bins_[value < 0 ? kBinsPerSign - 1 - step : kBinsPerSign + step] += value != 0 ? 1 : 0;
  }
  return true;
}

void Histogram::DoubleLimit() {
  std::vector<int64_t> merged(bins_.size());
  for (size_t i = 0; i < bins_.size(); ++i) merged[(kBinsPerSign + i) / 2] += bins_[i];
  bins_ = std::move(merged);
  limit_ *= 2;
}

ValueRange Histogram::Within(double low, double high) const {
  return {static_cast<float>(std::clamp<double>(low, extremes_.low, 0)),
          static_cast<float>(std::clamp<double>(high, 0, extremes_.high))};
}

ValueRange Histogram::Percentile(double percent) const {
  const double allowed = static_cast<double>(count_) * (100 - percent) / 100;
  const auto reach = [&](const auto& bins) {
    return limit_ - (static_cast<double>(SpareBins(bins, allowed)) * bin_width());
  };
  const ValueRange range = Within(-reach(bins_), reach(llvm::reverse(bins_)));
  // In a tensor of almost only zeros, the few others are all that it has to say.
  return range.low == range.high ? extremes_ : range;
}

ValueRange Histogram::LeastDivergence() const {
  std::vector<int64_t> magnitudes(kBinsPerSign);
  double total = 0;
  for (int64_t i = 0; i < kBinsPerSign; ++i) {
    magnitudes[i] = bins_[kBinsPerSign + i] + bins_[kBinsPerSign - 1 - i];
    total += static_cast<double>(magnitudes[i]);
  }
  const int64_t levels = extremes_.low < 0 && extremes_.high > 0 ? 128 : 256;
  const auto without = [&](double values) {
    return kBinsPerSign - SpareBins(llvm::reverse(magnitudes), values);
  };
  const int64_t fewest = std::max(levels, without(total * kMaxClippedShare));
  int64_t best = without(0);
  double least = std::numeric_limits<double>::infinity();
  for (int64_t kept = best; kept >= fewest; kept -= kBinsPerCandidate) {
    if (const double divergence = Divergence(magnitudes, kept, levels); divergence < least) {
      least = divergence;
      best = kept;
    }
  }
  const double threshold = static_cast<double>(best) * bin_width();
  return Within(-threshold, threshold);
}

}  // namespace openatc
