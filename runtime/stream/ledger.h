// The lengths of a stream's caches, in a form that its graph can read and write.
#pragma once

#include <cstdint>
#include <vector>

#include "register/definition/op_def.h"

namespace openatc {

// A page before the run, and one that the run fills in. So a failed run changes no length.
class Ledger {
 public:
  // For a cache that the caller gave: only the next run's mask tells how much of it is padding.
  static constexpr int64_t kUnknown = -1;

  Ledger() = default;
  // Each sequence has `held` rows that are not padding.
  Ledger(int64_t batch, int64_t length, int64_t held);

  int64_t batch() const { return (std::ssize(pages_) / 2) - kFirstSequence; }
  int64_t length() const { return pages_[kLength]; }
  // The rows of a sequence that may be read. They come first.
  int64_t rows(int64_t sequence) const;

  // For one run, in which no cache may pass `capacity`. The tensor points into the ledger.
  Tensor Open(int64_t capacity);
  // What the run wanted to reach, even if it failed for lack of room; otherwise kUnknown.
  int64_t next_length() const { return pages_[(pages_.size() / 2) + kLength]; }
  void Commit();
  void Truncate(int64_t length);

  // AdvanceLedger(ledger, added, lengths?, total?) -> the rows of each sequence after the run.
  // It refuses `lengths` and `total` that contradict the ledger. No file can name this operator.
  static const OpDef& AdvanceOp();

 private:
  enum Entry : uint8_t { kLength, kCapacity, kFirstSequence };
  static Status Advance(RunContext& c);

  std::vector<int64_t> pages_;
  int64_t padded_until_ = 0;  // padding is what a first prompt leaves before this position
};

}  // namespace openatc
