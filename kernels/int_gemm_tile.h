// What the parts of the integer product share: the packed layout and the register tiles.
#pragma once

#include <cstdint>

#include "kernels/int_gemm.h"

namespace openatc {

inline constexpr int64_t kStepBytes = kIntStep * kPanelColumns;
inline constexpr int64_t kPanelsPerSums = IntSums::kStride / kPanelColumns;

// A binary tree over a group of eight steps. Node 1 is all of them, the halves of node i are 2i and
// 2i + 1, and nodes 8 to 15 are single steps.
inline constexpr int64_t kGroupSteps = 8;
inline constexpr int64_t kTreeNodes = 16;
// A node of a tree of magnitudes counts in this unit, rounded up.
inline constexpr int kMagnitudeUnit = 8;

// The panels [N / 16][steps][16][4], and then their trees of magnitudes [N / 16][groups][16].
struct IntLayout {
  IntLayout(int64_t k, int64_t n)
      : steps(DivideUp(k, kIntStep)),
        groups(DivideUp(steps, kGroupSteps)),
        panels(DivideUp(n, kPanelColumns)) {}

  int64_t PanelAt(int64_t panel) const { return panel * steps * kStepBytes; }
  int64_t TreesAt(int64_t panel) const { return PanelAt(panels) + (panel * groups * kTreeNodes); }

  int64_t steps;
  int64_t groups;
  int64_t panels;
};

// The steps of a slice of one panel, sorted by how many in a row may add up in 16 bits.
struct StepRuns {
  static constexpr int64_t kMaxSteps = 2048;
  enum Kind : uint8_t { kEight, kFour, kTwo, kOne, kSaturating, kKinds };

  int count[kKinds];
  // Where each run starts in a row of A.
  uint16_t offsets[kKinds][kMaxSteps];
};

// Up to kTileRows rows of sums, for up to kPanelsPerSums panels.
struct IntStrip {
  const uint8_t* a = nullptr;
  int64_t a_stride = 0;
  int64_t rows = 0;
  int64_t steps = 0;
  const int8_t* b = nullptr;
  int64_t panel_bytes = 0;
  int64_t panels = 0;
  const StepRuns* runs = nullptr;  // one for each panel, if the tiles need them
  int32_t* sums = nullptr;
  bool accumulates = false;
  // As in GemmStrip, for every two steps.
  int64_t prefetch_distance = 0;
  int64_t prefetch_step = 0;
};

// How this CPU multiplies bytes. The last two are set only where tiles need StepRuns.
struct IntTiles {
  void (*multiply)(const IntStrip&) = nullptr;
  // Writes a tree for each group: the largest byte of any row in the node's steps.
  void (*bound_rows)(const uint8_t* a, int64_t stride, int64_t rows, int64_t steps,
                     uint8_t* trees) = nullptr;
  void (*find_runs)(const uint8_t* row_trees, const uint8_t* panel_trees, int64_t steps,
                    StepRuns& runs) = nullptr;
};

// With a four-way dot product: VNNI's where the CPU has it, or else a portable twin.
IntTiles DotProductTiles();
bool HasVnni();
#ifdef __x86_64__
IntTiles Avx2Tiles();
#endif

}  // namespace openatc
