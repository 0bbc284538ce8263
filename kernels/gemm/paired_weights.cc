#include "kernels/gemm/paired_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kernels/gemm/float_tiles.h"

namespace openatc {
namespace {

constexpr int64_t kMinDepth = 96;
// A smaller gain is lost while another thread shares the core, and does not repay the rounding.
constexpr double kMostCost = 0.935;

// Scaling keeps every bit of a weight between these.
constexpr float kMaxWeight = 0x1p20F;
constexpr float kMinExactWeight = 0x1p-90F;
// Beside the layer's largest weight, this is faint.
constexpr float kFaint = 0x1p-14F;
// Beside the root mean square of a column, this is as good as zero.
constexpr float kNegligible = 0x1p-13F;

template <typename T>
using Panel = std::array<T, kPanelColumns>;

// Calls `visit(k, j, weight)` for the rows [first, first + rows) of a panel.
template <typename Visit>
void ForEachWeight(const float* panel, int64_t first, int64_t rows, const Visit& visit) {
  for (int64_t k = first; k < first + rows; ++k) {
    for (int j = 0; j < kPanelColumns; ++j) visit(k, j, panel[(k * kPanelColumns) + j]);
  }
}

// Of a slice of one panel: what each column is divided by, or 0 for a column of zeros.
Panel<float> ColumnScales(const float* panel, int64_t first, int64_t rows) {
  Panel<double> squares{};
  ForEachWeight(panel, first, rows, [&](int64_t, int j, double w) { squares[j] += w * w; });
  Panel<float> scales{};
  for (int j = 0; j < kPanelColumns; ++j) {
    if (squares[j] == 0) continue;
    const double size = std::sqrt(squares[j] / static_cast<double>(rows));
    const double power = std::ldexp(1.0, std::ilogb(size));
    scales[j] = std::max(static_cast<float>(power / kPairedSize), kMinExactWeight);
  }
  return scales;
}

// The largest magnitudes of a matrix.
struct Peaks {
  Peaks(const PairedShape& shape, const float* panels)
      : columns(DivideUp(shape.n, kPanelColumns)), rows(shape.k) {
    for (int64_t i = 0; i < std::ssize(columns); ++i) {
      Panel<float> own{};
      ForEachWeight(panels + (i * PackedSize(shape.k, 1)), 0, shape.k,
                    [&](int64_t k, int j, float w) {
                      own[j] = std::max(own[j], std::fabs(w));
                      rows[k][j] = std::max(rows[k][j], std::fabs(w));
                      are_moderate &= std::fabs(w) <= kMaxWeight;
                    });
      columns[i] = own;
      layer = std::max(layer, std::ranges::max(own));
    }
  }

  // Training leaves some columns to decay, and each of their weights at its own pace.
  bool HasDecayed(int64_t panel, int j) const { return columns[panel][j] < kFaint * layer; }

  std::vector<Panel<float>> columns;
  std::vector<Panel<float>> rows;
  float layer = 0;
  bool are_moderate = true;
};

// `row_shares` are negative for rows that count for nothing.
bool SliceSuits(const float* panel, const DepthSlice& slice, const Panel<bool>& has_decayed,
                const std::vector<float>& row_shares) {
  Panel<float> zero = ColumnScales(panel, slice.first, slice.depth());
  Panel<bool> is_empty{};
  for (int j = 0; j < kPanelColumns; ++j) {
    is_empty[j] = zero[j] == 0;
    zero[j] *= has_decayed[j] ? 0 : kPairedSize * kNegligible;
  }
  Panel<int32_t> zeros{};
  Panel<int32_t> positives{};
  Panel<int32_t> negatives{};
  ForEachWeight(panel, slice.first, slice.depth(), [&](int64_t k, int j, float w) {
    const float least = zero[j] * std::fabs(row_shares[k]);
    zeros[j] += row_shares[k] > 0 && std::fabs(w) <= least;
    positives[j] += w > least;
    negatives[j] += w < -least;
  });
  for (int j = 0; j < kPanelColumns; ++j) {
    if (is_empty[j]) continue;
    if (positives[j] == 0 || negatives[j] == 0 || zeros[j] > kMaxPairedZeros) return false;
  }
  return true;
}

}  // namespace

double PairedCost(int64_t k, int64_t n) {
  // The tile, the scaling of a row's values, and the unscaling of its sums.
  return 0.81 + (17 / static_cast<double>(std::max<int64_t>(n, 1))) +
         (8 / static_cast<double>(std::clamp<int64_t>(k, 1, kPairedSliceDepth)));
}

bool PairingPays(const PairedShape& shape) {
  return shape.k >= kMinDepth && PairedCost(shape.k, shape.n) < kMostCost &&
         shape.run % kPairedStep == 0;
}

bool SuitsPairing(const PairedShape& shape, const float* panels) {
  const Peaks peaks(shape, panels);
  if (!peaks.are_moderate || peaks.layer == 0) return false;
  // The run weighs each input by its row, so a row that is faint throughout has no zeros.
  std::vector<float> row_shares(shape.k);
  for (int64_t k = 0; k < shape.k; ++k) {
    const float share = std::ranges::max(peaks.rows[k]) / peaks.layer;
    row_shares[k] = share >= kFaint ? share : -1;
  }
  const DepthSlices slices = shape.slices();
  for (int64_t i = 0; i < std::ssize(peaks.columns); ++i) {
    Panel<bool> has_decayed{};
    for (int j = 0; j < kPanelColumns; ++j) has_decayed[j] = peaks.HasDecayed(i, j);
    for (int64_t index = 0; index < slices.count(); ++index) {
      if (!SliceSuits(panels + (i * PackedSize(shape.k, 1)), slices[index], has_decayed,
                      row_shares)) {
        return false;
      }
    }
  }
  return true;
}

void PairPanels(const PairedShape& shape, const float* panels, float* paired) {
  const DepthSlices slices = shape.slices();
  const Peaks peaks(shape, panels);
  std::vector<Panel<float>> row_squares(shape.k);
  float living = 0;
  for (int64_t column = 0; column < shape.n; column += kPanelColumns) {
    const float* from = panels + (column * shape.k);
    float* to = paired + (column * shape.k);
    Panel<float> counts{};
    for (int j = 0; j < kPanelColumns; ++j) {
      living += counts[j] = peaks.HasDecayed(column / kPanelColumns, j) ? 0 : 1;
    }
    for (int64_t index = 0; index < slices.count(); ++index) {
      const DepthSlice slice = slices[index];
      const Panel<float> scales = ColumnScales(from, slice.first, slice.depth());
      Panel<float> factors{};
      std::ranges::transform(scales, factors.begin(), [](float x) { return x > 0 ? 1 / x : 0; });
      ForEachWeight(from, slice.first, slice.depth(), [&](int64_t k, int j, float w) {
        const float scaled = to[(k * kPanelColumns) + j] = w * factors[j];
        row_squares[k][j] += counts[j] * scaled * scaled;
      });
      Panel<double> terms{};
      const int64_t end = slice.first + (slice.depth() / kPairedGroup * kPairedGroup);
      for (int64_t k = slice.first; k < end; k += 2) {
        ForEachWeight(to, k, 1, [&](int64_t, int j, double w) {
          terms[j] -= PairSign(k - slice.first) * w * to[((k + 1) * kPanelColumns) + j];
        });
      }
      float* tail = paired + PackedSize(shape.k, shape.n) + (index * shape.slice_stride()) + column;
      std::ranges::copy(scales, tail);
      std::ranges::copy(terms, tail + (shape.slice_stride() / 2));
    }
  }
  for (int64_t k = 0; k < shape.k; ++k) {
    float squares = 0;
    for (const float part : row_squares[k]) squares += part;
    paired[shape.size() - shape.k + k] = std::sqrt(squares / living) / kPairedSize;
  }
}

bool PairsRows(int64_t m) { return m >= kMinPairedRows && ActivePairedTiles().are_faster; }

GemmArgs::Pairing PairingOfTail(const PairedShape& shape, const float* tail, int64_t m) {
  return {.columns = tail,
          .slice_stride = shape.slice_stride(),
          .row_weights = tail + shape.tail_size() - shape.k,
          .is_used = PairsRows(m)};
}

}  // namespace openatc
