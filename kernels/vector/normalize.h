// Normalisation of contiguous rows. The variance comes from a second pass over the differences from
// the mean, so results stay accurate where the mean is far larger than the spread.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"

namespace openatc {

// y = (x + residual - mean) / sqrt(variance + epsilon) * scale + bias, for each row.
struct LayerNormArgs {
  int64_t rows = 0;
  int64_t columns = 0;
  const float* x = nullptr;
  const float* residual = nullptr;  // Shaped as `x`, or null.
  const float* scale = nullptr;     // One for each column, or null.
  const float* bias = nullptr;      // The same.
  float epsilon = 0;
  bool centers = true;  // Otherwise the mean counts as 0, which makes this RMS normalisation.
  float* y = nullptr;   // May be `x` or `residual`.
  // One for each row, or null.
  float* mean = nullptr;
  float* inverse_deviation = nullptr;
};

void LayerNorm(const LayerNormArgs& args, ThreadPool* pool = nullptr);

// Normalises each group of `x`, which is [batch][groups][channels_per_group][area], and then scales
// and shifts each channel.
struct GroupNormArgs {
  int64_t batch = 0;
  int64_t groups = 0;
  int64_t channels_per_group = 0;
  int64_t area = 0;
  const float* x = nullptr;
  const float* scale = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  float* y = nullptr;  // May be `x`.
};

void GroupNorm(const GroupNormArgs& args, ThreadPool* pool = nullptr);

// y = (x - center) * factor + bias, with one center, factor and bias for each channel of `x`, which
// is [outer][channels][inner].
struct ChannelAffineArgs {
  int64_t outer = 0;
  int64_t channels = 0;
  int64_t inner = 0;
  const float* x = nullptr;
  const float* center = nullptr;
  const float* factor = nullptr;
  const float* bias = nullptr;
  float* y = nullptr;  // May be `x`.
};

void ChannelAffine(const ChannelAffineArgs& args, ThreadPool* pool = nullptr);

}  // namespace openatc
