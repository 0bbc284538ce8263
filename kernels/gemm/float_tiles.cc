#include "kernels/gemm/float_tiles.h"

#include "kernels/simd/amx.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/float_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

const FloatTiles& TargetsFloatTiles() {
  // CPUs with AVX-512 have at least 1 MiB of L2, and others may have half of that.
  static const FloatTiles kTiles{.lanes = kLanes,
                                 .rows = TileRows(Words::kFloats, kTileVectors),
                                 .task_rows = HWY_TARGET == HWY_AVX3 ? 240 : 216,
                                 .block_floats = (HWY_TARGET == HWY_AVX3 ? 192 : 384) * kColumnStep,
                                 .multiply = Sweep<Words::kFloats>};
  return kTiles;
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

const FloatTiles& ActiveFloatTiles() { return SIMD_DISPATCH(TargetsFloatTiles)(); }

Bf16Tiles ActiveBf16Tiles() {
#ifdef __x86_64__
  if (HasAmx()) return AmxBf16Tiles();
#endif
  return SIMD_DISPATCH(TargetsBf16Tiles)();
}

PairedTiles ActivePairedTiles() {
#ifdef __x86_64__
  if (HasAmx()) return AmxSplitTiles();
#endif
  return SIMD_DISPATCH(TargetsPairedTiles)();
}

SparseTiles ActiveSparseTiles(bool is_bf16) {
  return is_bf16 && HasAmx() ? SparseTiles() : SIMD_DISPATCH(TargetsSparseTiles)(is_bf16);
}

}  // namespace openatc
#endif
