#include "kernels/vector/activation.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/activation.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

[[gnu::flatten]] void ActivateBlock(const Activation& activation, const float* x, float* y,
                                    int64_t rows, int64_t columns, int64_t stride) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  WithActivation(activation, [=](auto function) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      MapRow(x + (row * stride), y + (row * stride), columns, function);
    }
  });
}

}  // namespace

void ActivateTile(const Activation& activation, float* y, int64_t rows, int64_t columns,
                  int64_t stride) {
  if (activation.kind == Activation::Kind::kNone) return;
  ActivateBlock(activation, y, y, rows, columns, stride);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// In the order of Activation::Kind.
constexpr std::array<std::string_view, 11> kNames = {
    "none",         "relu",       "clip", "leaky_relu", "sigmoid",  "tanh",
    "hard_sigmoid", "hard_swish", "silu", "gelu",       "gelu_tanh"};

}  // namespace

std::string_view ActivationName(Activation::Kind kind) { return kNames[static_cast<size_t>(kind)]; }

std::optional<Activation::Kind> ParseActivation(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Activation::Kind>(found - kNames.begin());
}

void Activate(const Activation& activation, const float* x, float* y, int64_t count) {
  SIMD_DISPATCH(ActivateBlock)(activation, x, y, 1, count, 0);
}

void ActivateRows(const Activation& activation, float* y, int64_t rows, int64_t columns,
                  int64_t stride) {
  SIMD_DISPATCH(ActivateTile)(activation, y, rows, columns, stride);
}

}  // namespace openatc
#endif
