// The pointwise functions that a kernel can apply to its results before it stores them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace openatc {

// Every kind keeps NaN.
struct Activation {
  enum class Kind : uint8_t {
    kNone,
    kRelu,
    kClip,       // min(max(x, alpha), beta)
    kLeakyRelu,  // alpha * x below zero
    kSigmoid,
    kTanh,
    kHardSigmoid,  // alpha * x + beta, clipped to [0, 1]
    kHardSwish,    // x * (x / 6 + 1 / 2, clipped to [0, 1])
    kSilu,         // x * sigmoid(x)
    kGeluErf,
    kGeluTanh,
  };

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;

  bool operator==(const Activation&) const = default;
};

// The spelling in attributes: "none", "relu", "clip", "leaky_relu", "sigmoid", "tanh",
// "hard_sigmoid", "hard_swish", "silu", "gelu" or "gelu_tanh".
std::string_view ActivationName(Activation::Kind kind);
std::optional<Activation::Kind> ParseActivation(std::string_view name);

// y[i] = activation(x[i]). `y` may be `x`.
void Activate(const Activation& activation, const float* x, float* y, int64_t count);

// The same in place, on `rows` rows that start `stride` floats apart.
void ActivateRows(const Activation& activation, float* y, int64_t rows, int64_t columns,
                  int64_t stride);

}  // namespace openatc
