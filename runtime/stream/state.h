// What a stream holds between runs.
#pragma once

#include <memory>
#include <vector>

#include "graph/data/datum.h"
#include "runtime/stream/layout.h"
#include "runtime/stream/ledger.h"

namespace openatc {

// Caches are either plain tensors like all other state, or lie in one block with spare rows.
//
// A copy shares the memory, and serves to try a change out: a run writes only past the rows that
// the state has. So a function that fails may leave anything in its copy.
class StreamState {
 public:
  explicit StreamState(const StreamLayout& layout) : layout_(&layout) {}

  bool is_started() const { return !values_.empty(); }
  bool has_past() const { return has_past_; }
  int64_t length() const { return length_; }
  int64_t capacity() const { return has_room_ ? capacity_ : 0; }
  Ledger& ledger() { return ledger_; }  // while there is capacity

  // Zeros that suit `inputs`, which are in the model's order and may have some of the state.
  Status Start(ArrayRef<Datum> inputs);
  // Copies of the state that `inputs` have.
  Status Take(ArrayRef<Datum> inputs);
  // Keeps only the block, for the next caches.
  void Reset();
  Status Truncate(int64_t length);
  Result<StreamState> Clone() const;

  // Moves the caches into a block for at least `least` positions, and if it is new for `wanted`.
  // The state stays as it is if this fails.
  Status MakeRoom(int64_t least, int64_t wanted);
  Status DropRoom();

  // The slot as the model's input. Of a cache in the block, only type and dims may be read.
  Datum Outline(size_t slot) const;
  const Datum& value(size_t slot) const { return values_[slot]; }
  // A copy, as the model would give it.
  Result<Datum> Read(size_t slot) const;

  // After a run. `renewed` has the slots that it Renews.
  void Commit(MutableArrayRef<Datum> renewed, bool had_past, int64_t length);
  // The most rows that one of `values`, for the slots that a run Renews, has on its growing axis.
  int64_t LongestOf(ArrayRef<Datum> values, bool had_past) const;

 private:
  bool IsInBlock(size_t slot) const { return has_room_ && layout_->slots[slot].is_cache(); }
  Result<Ledger> LedgerOfPlainCaches() const;
  Result<size_t> BlockBytes(int64_t capacity) const;
  Status MoveCaches(int64_t capacity, bool may_reuse_block);

  const StreamLayout* layout_;
  std::vector<Datum> values_;  // by slot
  int64_t length_ = 0;
  bool has_past_ = false;
  bool is_given_ = false;  // a cache has come from the caller since the last run

  bool has_room_ = false;
  int64_t capacity_ = 0;
  Ledger ledger_;
  std::shared_ptr<void> block_;  // without room, it is spare
  size_t block_bytes_ = 0;
};

}  // namespace openatc
