// What the parts of the integer product share: the packed layout and the register tiles.
#pragma once

#include <cstdint>

#include "kernels/int/int_gemm.h"
#include "kernels/simd/vnni.h"

namespace openatc {

inline constexpr int64_t kStepBytes = kIntStep * kPanelColumns;
inline constexpr int64_t kPanelsPerSums = IntSums::kStride / kPanelColumns;

// A binary tree over a group of eight steps. Node 1 is all of them, the halves of node i are 2i and
// 2i + 1, and nodes 8 to 15 are single steps.
inline constexpr int64_t kGroupSteps = 8;
inline constexpr int64_t kGroupBytes = kGroupSteps * kIntStep;  // of a row of A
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

  // Each kind has room for a slice of nothing else, and for a whole group's write past that.
  static constexpr int64_t ListAt(int kind) {
    return (((1 << kind) - 1) * kMaxSteps / kGroupSteps) + (kind * kGroupSteps);
  }
  static constexpr int64_t LengthOf(int kind) { return kind < kOne ? kGroupSteps >> kind : 1; }

  int count[kKinds];
  // Where each run starts in a row of A.
  uint16_t offsets[(3 * kMaxSteps) + (kKinds * kGroupSteps)];
};

// A tile's rows of sums, for up to kPanelsPerSums panels.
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
  // What the sums start from: one row for all, or with a stride the sums themselves.
  const int32_t* start = nullptr;
  int64_t start_stride = 0;
  // As in GemmStrip, for every two steps.
  int64_t prefetch_distance = 0;
  int64_t prefetch_step = 0;
};

struct ByteRows {
  const uint8_t* data = nullptr;
  int64_t stride = 0;
  int64_t count = 0;
  int64_t steps = 0;
};

// What tiles with 16-bit sums need. The smaller the bytes of A, the longer their runs, so the rows
// may be lowered by a floor that they all share, whose own product is then added to each.
// Arrays over the columns of A are read and written up to a whole group, and are 0 past the steps.
struct IntBounds {
  // Writes each column's largest byte, and half of its smallest. Returns whether taking twice those
  // halves off would shrink the bounds by enough to repay it.
  bool (*measure)(const ByteRows& rows, uint8_t* most, uint8_t* half_floor);
  // Takes the floor off `most` and off a copy of the rows. It writes up to a group past the copy.
  void (*lower)(const ByteRows& rows, const uint8_t* half_floor, uint8_t* most, uint8_t* copy,
                int64_t copy_stride);
  // The floor times the strip's panels, over all `steps` of them.
  void (*multiply_floor)(const uint8_t* half_floor, const IntStrip& strip, int32_t* sums);
  // Writes a tree for each group: the largest byte in the node's steps.
  void (*grow_trees)(const uint8_t* most, int64_t steps, uint8_t* trees);
  void (*find_runs)(const uint8_t* row_trees, const uint8_t* panel_trees, int64_t steps,
                    StepRuns& runs);
  // Slower, and finds longer runs: it weighs each weight by its own column's largest byte.
  void (*find_longest_runs)(const uint8_t* most, const int8_t* panel, int64_t steps,
                            StepRuns& runs);
};

// For a block of a product of `m` rows, or 0 if the vector tiles do better.
int64_t AmxIntBytes(int64_t m, int64_t k);

// How this CPU multiplies bytes.
struct IntTiles {
  void (*multiply)(const IntStrip&) = nullptr;
  const IntBounds* bounds = nullptr;  // only where the tiles need StepRuns
  int64_t rows = 6;                   // of a tile; it divides IntSums::kMaxRows
};

// With a four-way dot product: VNNI's where the CPU has it, or else a portable twin.
IntTiles DotProductTiles();
#ifdef __x86_64__
IntTiles Avx2Tiles();
const IntBounds& Avx2Bounds();
// IntGemmPart on the matrix unit, whose scratch holds AmxIntBytes.
void MultiplyOnAmx(const IntGemmArgs& args, const GemmBlock& block, IntEpilogue epilogue);
#elif defined(__aarch64__)
// Only for a CPU with `arm_dot`.
IntTiles ArmDotTiles();
#endif

}  // namespace openatc
