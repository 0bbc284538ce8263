#include "kernels/vector/rotate.h"

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/rotate.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

HWY_INLINE void Turn(Floats cos, Floats sin, Floats& first, Floats& second) {
  const Floats turned = hn::NegMulAdd(sin, second, cos * first);
  second = hn::MulAdd(sin, first, cos * second);
  first = turned;
}

void RotateHalves(int64_t pairs, const float* cos, const float* sin, const float* x, float* y) {
  ForVectors(pairs, [=](int64_t i, auto lanes) HWY_ATTR {
    Floats first = lanes.Load(x + i);
    Floats second = lanes.Load(x + pairs + i);
    Turn(lanes.Load(cos + i), lanes.Load(sin + i), first, second);
    lanes.Store(first, y + i);
    lanes.Store(second, y + pairs + i);
  });
}

HWY_INLINE void TurnNeighbours(Floats cos, Floats sin, const float* x, float* y) {
  Floats first;
  Floats second;
  hn::LoadInterleaved2(FloatTag(), x, first, second);
  Turn(cos, sin, first, second);
  hn::StoreInterleaved2(first, second, FloatTag(), y);
}

void RotateNeighbours(int64_t pairs, const float* cos, const float* sin, const float* x, float* y) {
  int64_t i = 0;
  for (; i + kLanes <= pairs; i += kLanes) {
    TurnNeighbours(LoadFloats(cos + i), LoadFloats(sin + i), x + (2 * i), y + (2 * i));
  }
  if (const int64_t rest = pairs - i; rest > 0) {
    float padded[2 * kLanes] = {};
    std::copy_n(x + (2 * i), 2 * rest, padded);
    TurnNeighbours(LoadFirst(cos + i, rest), LoadFirst(sin + i, rest), padded, padded);
    std::copy_n(padded, 2 * rest, y + (2 * i));
  }
}

void RotatePairs(const Rotation& rotation, const float* cos, const float* sin, const float* x,
                 float* y) {
  for (int64_t row = 0; row < rotation.rows; ++row) {
    const int64_t start = row * rotation.row_stride;
    if (rotation.is_interleaved) {
      RotateNeighbours(rotation.pairs, cos, sin, x + start, y + start);
    } else {
      RotateHalves(rotation.pairs, cos, sin, x + start, y + start);
    }
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void RotatePairs(const Rotation& rotation, const float* cos, const float* sin, const float* x,
                 float* y) {
  SIMD_DISPATCH(RotatePairs)(rotation, cos, sin, x, y);
}

}  // namespace openatc
#endif
