#include "kernels/conv/winograd_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/winograd_tiling.h"

namespace openatc {
namespace {

// What tap `tap` of a piece adds to point `point`: Lagrange's weight times a power of the point.
float TapFactor(int outputs, int point, int tap) {
  if (point == TilePoints(outputs) - 1) return outputs == 1 || tap == kPieceTaps - 1 ? 1 : 0;
  constexpr std::array<double, 5> kSmall = {0, 1, -1};
  constexpr std::array<double, 5> kLarge = {0, kInnerPoint, -kInnerPoint, kOuterPoint,
                                            -kOuterPoint};
  const std::array<double, 5>& points = outputs == 2 ? kSmall : kLarge;
  double factor = 1;
  for (int i = 0; i < tap; ++i) factor *= points[point];
  for (int other = 0; other <= outputs; ++other) {
    if (other != point) factor /= points[point] - points[other];
  }
  return static_cast<float>(factor);
}

// Transforms the weights of one input channel and one piece, for a panel of output channels.
class WeightTransform {
 public:
  explicit WeightTransform(const Tiling& tiling) : t_(tiling) {
    for (int tap = 0; tap < kPieceTaps; ++tap) {
      for (int i = 0; i < TilePoints(t_.tile.height); ++i)
        rows_[i][tap] = TapFactor(t_.tile.height, i, tap);
      for (int j = 0; j < TilePoints(t_.tile.width); ++j)
        columns_[j][tap] = TapFactor(t_.tile.width, j, tap);
    }
  }

  // The points' panels follow each other.
  void Run(const float* filter, int64_t outputs, int64_t piece, float* packed) const {
    const int64_t height = t_.rows.axis.kernel;
    const int64_t width = t_.columns.axis.kernel;
    const int64_t line = piece / t_.columns.pieces;
    const float* sheet = filter + (line / t_.rows.pieces * height * width);
    const int64_t top = line % t_.rows.pieces * kPieceTaps;
    const int64_t left = piece % t_.columns.pieces * kPieceTaps;
    std::array<Taps, kPieceTaps> by_column{};
    for (int64_t j = 0; j < std::min(kPieceTaps, width - left); ++j) {
      for (int64_t i = 0; i < std::min(kPieceTaps, height - top); ++i) {
        const float* tap = sheet + ((top + i) * width) + left + j;
        for (int64_t n = 0; n < outputs; ++n) by_column[j][i][n] = tap[n * t_.inputs * t_.taps];
      }
    }
    for (int i = 0; i < TilePoints(t_.tile.height); ++i) {
      const Taps row = {Combine(rows_[i], by_column[0]), Combine(rows_[i], by_column[1]),
                        Combine(rows_[i], by_column[2])};
      for (int j = 0; j < TilePoints(t_.tile.width); ++j, packed += PackedSize(t_.depth, 1)) {
        const Panel point = Combine(columns_[j], row);
        std::copy(point.begin(), point.end(), packed);
      }
    }
  }

 private:
  using Panel = std::array<float, kPanelColumns>;
  using Taps = std::array<Panel, kPieceTaps>;
  using Factors = std::array<float, kPieceTaps>;

  static Panel Combine(const Factors& factors, const Taps& taps) {
    Panel sum;
    for (int n = 0; n < kPanelColumns; ++n) {
      sum[n] = (factors[0] * taps[0][n]) + (factors[1] * taps[1][n]) + (factors[2] * taps[2][n]);
    }
    return sum;
  }

  const Tiling& t_;
  std::array<Factors, TilePoints(4)> rows_{};
  std::array<Factors, TilePoints(4)> columns_{};
};

}  // namespace

void WeighChannels(const float* weights, int64_t outputs, int64_t inputs, int64_t taps,
                   float* shares) {
  std::fill_n(shares, inputs, 0.0F);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) shares[input] += std::fabs(*weights++);
    }
  }
  const float largest = *std::max_element(shares, shares + inputs);
  for (int64_t i = 0; i < inputs; ++i)
    shares[i] = std::fmax(shares[i] / largest, kMinChannelWeight);
}

void PackWinogradWeights(const ConvShape& shape, WinogradTile tile, const float* weights,
                         float* packed) {
  const Tiling t(shape, tile);
  PackFilters(weights, t.outputs, t.inputs, t.taps, packed + t.direct_offset());
  std::fill(packed + t.channel_weights_offset(), packed + t.packed_size(), 0.0F);
  WeighChannels(weights, t.outputs, t.inputs, t.taps, packed + t.channel_weights_offset());
  const WeightTransform transform(t);
  const int64_t panel_size = PackedSize(t.depth, 1);
  std::vector<float> panels(tile.points() * panel_size);
  for (int64_t column = 0; column < t.outputs; column += kPanelColumns) {
    for (int64_t k = 0; k < t.depth; ++k) {
      transform.Run(weights + (((column * t.inputs) + (k % t.inputs)) * t.taps),
                    std::min(kPanelColumns, t.outputs - column), k / t.inputs,
                    &panels[k * kPanelColumns]);
    }
    for (int point = 0; point < tile.points(); ++point) {
      const float* panel = &panels[point * panel_size];
      float* to = packed + (point * t.point_weights()) + (column * t.weight_rows());
      if (tile.is_bf16) {
        NarrowPanels(panel, t.depth, kPanelColumns, to);
      } else {
        std::copy_n(panel, panel_size, to);
      }
    }
  }
}

}  // namespace openatc
