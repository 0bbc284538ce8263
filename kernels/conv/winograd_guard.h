// Winograd's transforms mix all the pixels of a tile, so each output is rounded at the scale of the
// largest, and one NaN spoils them all. This finds the tiles where that would show, and computes
// them directly.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/winograd_tiling.h"

namespace openatc {

// One thread's share.
class WinogradGuard {
 public:
  // `zeros` is a pixel of padding.
  WinogradGuard(ScratchCursor& scratch, const Tiling& tiling, const float* zeros);

  // Whether each output's own window holds values that are not far below `peak`, the largest in the
  // tile, as TransformWinogradInput measures it.
  bool Admits(const ConvData& data, TilePlace place, float peak) const;

  // The output channels `chunk` of these tiles, with the epilogue.
  void ConvolveDirectly(const ConvData& data, llvm::ArrayRef<TilePlace> tiles,
                        IndexRange chunk) const;

 private:
  // Of the tile's output (i, j).
  bool AdmitsWindow(const ConvData& data, TilePlace place, int64_t i, int64_t j, float peak) const;
  bool Reach(const ConvData& data, std::span<const float* const> pixels, float floor) const;
  void MultiplyBatch(const ConvData& data, int64_t pixels, IndexRange chunk) const;

  const Tiling& t_;
  const float* zeros_;
  const float** windows_;  // [tap][pixel of the batch]
  int64_t* targets_;       // where each pixel of the batch lies in the result
  float* results_;
};

}  // namespace openatc
