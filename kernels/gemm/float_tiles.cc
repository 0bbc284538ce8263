#include "kernels/gemm/float_tiles.h"

#include "kernels/simd/amx.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/float_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

const FloatTiles& TargetsFloatTiles() {
  // CPUs with AVX-512 have at least 1 MiB of L2, and others may have half of that.
  static const FloatTiles kTiles{.lanes = kLanes,
                                 .rows = TileRows(Words::kFloats, kTileVectors),
                                 .task_rows = HWY_TARGET == HWY_AVX3 ? 240 : 216,
                                 .slice_depth = 384,
                                 .block_floats = 384 * kColumnStep,
                                 .multiply = Sweep<Words::kFloats>,
                                 .bf16 = TargetsBf16Tiles(),
                                 .paired = TargetsPairedTiles()};
  return kTiles;
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

const FloatTiles& ActiveFloatTiles() {
  const FloatTiles& vector_tiles = SIMD_DISPATCH(TargetsFloatTiles)();
#ifdef __x86_64__
  if (HasAmx()) {
    static const FloatTiles kTiles = [&] {
      FloatTiles tiles = vector_tiles;
      tiles.bf16 = AmxBf16Tiles();
      tiles.paired = AmxSplitTiles();
      return tiles;
    }();
    return kTiles;
  }
#endif
  return vector_tiles;
}

}  // namespace openatc
#endif
