// The unit of attention's work: some queries, of any of the heads that share one head of keys.
#pragma once

#include <cstdint>

#include "kernels/attention/attention.h"

namespace openatc {

inline constexpr int64_t kMaxBlockRows = 64;
// The most keys whose scores exist at once.
inline constexpr int64_t kKeyBlock = 96;

struct QueryRow {
  const float* q;
  float* y;
  const bool* keep;
  const float* mask;
  // The keys that its window and its sequence's length leave.
  int64_t begin;
  int64_t end;
};

// The state of a softmax that has seen some keys: each has had the weight e^(score - largest).
struct RunningSoftmax {
  float largest;
  float sum;
};

struct RowBlock {
  const AttentionArgs* args;
  const float* k;
  const float* v;
  // The keys to go over.
  int64_t begin;
  int64_t end;
  // The queries are multiplied by the one, and their products by the other.
  float query_scale;
  float score_scale;
  float least_power;  // A weight under 2^least_power counts as 0.
  int64_t count;
  QueryRow rows[kMaxBlockRows];
  RunningSoftmax softmax[kMaxBlockRows];
};

// In floats, for either function below.
constexpr int64_t RowBlockScratch(const AttentionArgs& args) {
  return kMaxBlockRows * (args.depth + kKeyBlock + args.value_depth);
}

// For many rows, which fill the lanes. Writes each row's result, and returns a bit for each that
// is not finite.
uint64_t AttendWide(RowBlock& block, float* scratch);

struct NarrowOptions {
  float weight_scale = 1;
  bool fills_outside_window = false;
};

// For a few rows, with features in the lanes. Leaves the weighted sums of the values in `sums`, as
// count x value_depth, still to be divided.
void AttendNarrow(RowBlock& block, const NarrowOptions& options, float* scratch, float* sums);

}  // namespace openatc
