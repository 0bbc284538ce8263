// The loops that move the register tile over a block of C.
#if defined(OPENATC_KERNELS_GEMM_SWEEP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_GEMM_SWEEP_INL_H_
#undef OPENATC_KERNELS_GEMM_SWEEP_INL_H_
#else
#define OPENATC_KERNELS_GEMM_SWEEP_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "kernels/gemm/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Whole tiles, but for the last vector of the sweep's last columns.
template <Words kWords, int kRows, int kVectors, bool kIsFolded = false>
[[gnu::flatten]] HWY_NOINLINE void RunTiles(GemmSweep& s, const GemmBlock& part) {
  using ThisTile = Tile<kWords, kRows, kVectors, kIsFolded>;
  constexpr double kRowBytes = kPanelColumns * sizeof(float);
  const double share_of_a_row = s.next_b_share * kRowBytes;
  const auto row_distance =
      static_cast<int64_t>(share_of_a_row * static_cast<double>(s.a.segments * s.a.run));
  TilePrefetches ahead{
      .next_b = static_cast<uintptr_t>(s.next_b_distance + (part.row * row_distance)),
      .next_b_step = static_cast<int64_t>((2 * kRows * share_of_a_row) + 0.9),
      .upcoming = s.upcoming.address,
      .upcoming_step =
          std::min<int64_t>(kRowBytes, (static_cast<int64_t>(s.upcoming.bytes_per_multiply_add * 4 *
                                                             kRows * ThisTile::kColumns) +
                                        1) /
                                           2)};
  const bool has_own_addend = s.addend != nullptr && s.addend != s.c;
  for (int64_t row = part.row; row < part.row + part.rows; row += kRows) {
    for (int64_t column = part.column; column < part.column + part.columns;
         column += ThisTile::kColumns) {
      ThisTile::PrefetchRows(s.c, ((row + kRows) * s.c_stride) + column, s.c_stride);
      if (has_own_addend) {
        ThisTile::PrefetchRows(s.addend, ((row + kRows) * s.addend_stride) + column,
                               s.addend_stride);
      }
      ThisTile tile(s, row, column);
      tile.Multiply(ahead);
      tile.Finish();
    }
    ahead.next_b += kRows * row_distance;
    ahead.upcoming = s.upcoming.Resume(ahead.upcoming);
  }
  s.upcoming.address = ahead.upcoming;
}

// Even strips, because one of a row or two has too few sums to fill the pipeline.
template <Words kWords, int kVectors = kTileVectors>
HWY_INLINE void RunStrips(GemmSweep& s, GemmBlock part, int64_t vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return RunStrips<kWords, kVectors - 1>(s, part, vectors);
  }
  constexpr int kRows = TileRows(kWords, kVectors);
  static constexpr auto kByRows = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{RunTiles<kWords, kIndex + 1, kVectors>...};
  }(std::make_integer_sequence<int, kRows>());
  const auto rows = static_cast<uint32_t>(part.rows);
  const uint32_t strips = (rows + kRows - 1) / kRows;
  const uint32_t short_rows = rows / strips;
  const auto run = [&](uint32_t height) HWY_ATTR {
    if constexpr (HWY_TARGET == HWY_AVX3 && kVectors > 1 &&
                  (kWords == Words::kFloats || kWords == Words::kBf16)) {
      if (part.columns <= (kVectors * kLanes) - (kLanes / 2) && height + 1 >= kRows) {
        return (height == kRows ? RunTiles<kWords, kRows, kVectors, true>
                                : RunTiles<kWords, kRows - 1, kVectors, true>)(s, part);
      }
    }
    kByRows[height - 1](s, part);
  };
  part.rows = int64_t{rows % strips} * (short_rows + 1);
  if (part.rows > 0) run(short_rows + 1);
  part.row += part.rows;
  part.rows = rows - part.rows;
  run(short_rows);
}

template <Words kWords>
HWY_INLINE void RunRows(GemmSweep& s, GemmBlock part) {
  const auto vectors = static_cast<uint32_t>(DivideUp(part.columns, kLanes));
  if (vectors == 0) return;
  // Rows that one narrower tile holds then read their weights once.
  const bool is_one_strip = kLanes == kPanelColumns && part.rows > TileRows(kWords, kTileVectors) &&
                            s.rows <= TileRows(kWords, kTileVectors - 1);
  const uint32_t widest = is_one_strip ? kTileVectors - 1 : kTileVectors;
  const uint32_t tiles = (vectors + widest - 1) / widest;
  // Tiles of nearly equal width, where each vector is a panel. Elsewhere they must not cross one.
  const bool is_even = kLanes == kPanelColumns;
  const uint32_t narrow = is_even ? vectors / tiles : vectors % kTileVectors;
  const uint32_t wide = is_even ? narrow + 1 : kTileVectors;
  const int64_t end = part.column + part.columns;
  part.columns = (is_even ? vectors % tiles : vectors / wide) * wide * kLanes;
  if (part.columns > 0) RunStrips<kWords>(s, part, wide);
  part.column += part.columns;
  part.columns = end - part.column;
  if (part.columns > 0) RunStrips<kWords>(s, part, narrow);
}

// A tile of one or two rows is wider, to keep eight sums in flight. Returns the columns done.
template <Words kWords, int kRows>
HWY_INLINE int64_t RunFlatTiles(GemmSweep& s) {
  constexpr int kVectors = std::min<int64_t>(8 / kRows, kColumnStep / kLanes);
  const int64_t columns = s.columns - (s.columns % (kVectors * kLanes));
  if (columns > 0) RunTiles<kWords, kRows, kVectors>(s, {0, kRows, 0, columns});
  return columns;
}

// What the tiles leave of the activation.
HWY_INLINE void ActivateRest(const GemmSweep& s, int64_t row, int64_t rows) {
  const Activation& rest = s.activation.rest;
  if (rest.kind == Activation::Kind::kNone) return;
  if (s.places == nullptr)
    return ActivateTile(rest, s.c + (row * s.c_stride), rows, s.columns, s.c_stride);
  for (int64_t i = row; i < row + rows; ++i) {
    ActivateTile(rest, s.c + (s.places[i] * s.c_stride), 1, s.columns, 0);
  }
}

template <Words kWords>
void Sweep(GemmSweep& s) {
  // A chunk is whole tiles of every height, and is still in L1 when it is activated.
  constexpr int64_t kChunkStep = kWords == Words::kPairedFloats ? 10 : 24;
  constexpr int64_t kChunkFloats = 3072;
  int64_t first_column = 0;
  if constexpr (kWords != Words::kPairedFloats && kLanes < kPanelColumns) {
    if (s.rows == 1) first_column = RunFlatTiles<kWords, 1>(s);
    if (s.rows == 2) first_column = RunFlatTiles<kWords, 2>(s);
  }
  int64_t chunk = kChunkStep;
  while (chunk < s.rows && 2 * chunk * s.columns <= kChunkFloats) chunk *= 2;
  for (int64_t row = 0, rows = 0; row < s.rows; row += rows) {
    rows = s.rows - row < chunk + kChunkStep ? s.rows - row : chunk;
    RunRows<kWords>(s, {row, rows, first_column, s.columns - first_column});
    ActivateRest(s, row, rows);
  }
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
