#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/int/int_gemm_tile.h"

namespace openatc {
namespace {

void PackPanel(const IntMatrix& b, int64_t first_column, int64_t steps, int8_t* panel) {
  std::fill_n(panel, steps * kStepBytes, 0);
  const int64_t columns = std::min(kPanelColumns, b.n - first_column);
  const int flip = b.is_unsigned ? 0x80 : 0;
  const int64_t n_stride = b.n_stride;
  for (int64_t i = 0; i < b.k; ++i) {
    const int8_t* from = b.data + (i * b.k_stride) + (first_column * n_stride);
    int8_t* to = panel + (i / kIntStep * kStepBytes) + (i % kIntStep);
    for (int64_t j = 0; j < columns; ++j) {
      to[j * kIntStep] = static_cast<int8_t>(from[j * n_stride] ^ flip);
    }
  }
}

// A 16-bit sum takes two neighbouring bytes of each step. Since A is never negative, it stays
// between A's largest byte times the total of the negative weights, and times that of the positive.
struct SignedTotals {
  static constexpr int64_t kSums = kStepBytes / 2;

  void Measure(const int8_t* step) {
    for (int64_t i = 0; i < kSums; ++i) {
      const int8_t first = step[2 * i];
      const int8_t second = step[(2 * i) + 1];
      const int positive = std::max<int8_t>(first, 0) + std::max<int8_t>(second, 0);
      totals[i] = static_cast<int16_t>(positive);
      totals[kSums + i] = static_cast<int16_t>(positive - first - second);
    }
  }

  void Join(const SignedTotals& left, const SignedTotals& right) {
    for (size_t i = 0; i < totals.size(); ++i) {
      totals[i] = static_cast<int16_t>(left.totals[i] + right.totals[i]);
    }
  }

  // Only sixteen times -128 exceeds a byte. What passes for 255 then sums to -2^15 at worst.
  uint8_t Magnitude() const {
    int16_t largest = 0;
    for (const int16_t total : totals) largest = std::max(largest, total);
    return static_cast<uint8_t>(std::min<int64_t>(255, DivideUp(largest, kMagnitudeUnit)));
  }

  int32_t ColumnSum(int64_t column) const {
    const int64_t i = 2 * column;
    return totals[i] + totals[i + 1] - totals[kSums + i] - totals[kSums + i + 1];
  }

  std::array<int16_t, 2 * kSums> totals{};
};

// Returns the totals of the whole group.
SignedTotals MeasureGroup(const int8_t* group, int64_t steps, uint8_t* tree) {
  std::array<SignedTotals, kTreeNodes> nodes;
  for (int64_t i = 0; i < steps; ++i) nodes[kGroupSteps + i].Measure(group + (i * kStepBytes));
  for (int64_t i = kGroupSteps - 1; i > 0; --i) nodes[i].Join(nodes[2 * i], nodes[(2 * i) + 1]);
  for (int64_t i = 0; i < kTreeNodes; ++i) tree[i] = nodes[i].Magnitude();
  return nodes[1];
}

}  // namespace

int64_t PackedIntSize(int64_t k, int64_t n) {
  const IntLayout layout(k, n);
  return layout.TreesAt(layout.panels);
}

void PackInts(const IntMatrix& b, int8_t* packed, int32_t* column_sums) {
  const IntLayout layout(b.k, b.n);
  if (column_sums != nullptr) std::fill_n(column_sums, b.n, 0);
  for (int64_t index = 0; index < layout.panels; ++index) {
    const int64_t first_column = index * kPanelColumns;
    int8_t* panel = packed + layout.PanelAt(index);
    PackPanel(b, first_column, layout.steps, panel);
    auto* tree = reinterpret_cast<uint8_t*>(packed + layout.TreesAt(index));
    for (int64_t step = 0; step < layout.steps; step += kGroupSteps, tree += kTreeNodes) {
      const SignedTotals totals = MeasureGroup(panel + (step * kStepBytes),
                                               std::min(kGroupSteps, layout.steps - step), tree);
      if (column_sums == nullptr) continue;
      for (int64_t j = 0; j < std::min(kPanelColumns, b.n - first_column); ++j) {
        int32_t& sum = column_sums[first_column + j];
        sum = static_cast<int32_t>(int64_t{sum} + totals.ColumnSum(j));
      }
    }
  }
}

}  // namespace openatc
