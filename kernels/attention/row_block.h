// The unit of attention's work: some queries, of any of the heads that share one head of keys.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/attention/attention.h"

namespace openatc {

class Lookahead;

inline constexpr int64_t kMaxBlockRows = 64;
// The keys whose scores exist at once for a full block. A few rows may take more in that room.
inline constexpr int64_t kKeyBlock = 96;

struct QueryRow {
  const float* q;
  float* y;
  const bool* keep;
  const float* mask;
  const float* cyclic_mask;
  // The keys that its window and its sequence's length leave.
  int64_t begin;
  int64_t end;
};

// The state of a softmax that has seen some keys: each has had the weight e^(score - largest).
struct RunningSoftmax {
  float largest;
  float sum;
};

// Some consecutive keys or values.
struct KeyRows {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

struct RowBlock {
  // Floats stay where they are, and halves are widened into `room`.
  KeyRows Keys(int64_t first, int64_t keys, float* room) const {
    return Read(args->k, args->half_k, first, keys, args->depth, room);
  }
  KeyRows Values(int64_t first, int64_t keys, float* room) const {
    return Read(args->v, args->half_v, first, keys, args->value_depth, room);
  }
  KeyRows Read(const HeadArray<const float>& floats, const HeadArray<const uint16_t>& halves,
               int64_t first, int64_t keys, int64_t columns, float* room) const;

  const AttentionArgs* args;
  int64_t batch;
  int64_t key_head;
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

// A block of keys or of values.
constexpr int64_t KeyBlockFloats(const AttentionArgs& args) {
  return kKeyBlock * std::max(args.depth, args.value_depth);
}

// The `room` of a block of keys, with which the scratch starts.
constexpr int64_t WidenedFloats(const AttentionArgs& args) {
  return args.widen != nullptr ? KeyBlockFloats(args) : 0;
}

// In floats, for either function below.
constexpr int64_t RowBlockScratch(const AttentionArgs& args) {
  return WidenedFloats(args) + (kMaxBlockRows * (args.depth + kKeyBlock + args.value_depth)) +
         KeyBlockFloats(args);
}

// For many rows, which fill the lanes. Writes each row's result, and returns a bit for each that
// is not finite.
uint64_t AttendWide(RowBlock& block, Lookahead& ahead, float* scratch);

// For a few rows, with features in the lanes. Leaves the weighted means of the values in `means`,
// as count x value_depth. With `fills_outside`, keys outside a row's window score `fill`.
void AttendNarrow(RowBlock& block, bool fills_outside, float* scratch, float* means);

}  // namespace openatc
