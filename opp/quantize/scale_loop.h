// Matches the elements of a tensor with their scales and zero points: one for all, one for each
// index along an axis, or one for each block along it. Inputs 0, 1 and 2 of the node are the
// tensor, the scale and the optional zero point; its attributes are `axis` and `block_size`.
#pragma once

#include "opp/elementwise/broadcast.h"
#include "register/definition/kernel.h"

namespace openatc {

// The shape rule of such a node.
Status InferScaled(InferContext& c);

class ScaleLoop {
 public:
  // `real` is f32 or f64. Takes the kernel's scratch.
  Status Prepare(PrepareContext& c, DType real);
  // The operands of a span are the tensor as it is, then its scales and zero points as `real`.
  void Run(RunContext& c, BroadcastLoop::Visitor visit) const;

 private:
  // Writes input `index` as `real_`, or zeros if it is absent.
  void Stage(RunContext& c, int index, std::byte* staged) const;

  BroadcastLoop loop_;
  DType real_ = DType::kF32;
  int64_t staged_size_ = 0;
  // Where the last block is short, each index along the axis gets its own copy of its block's
  // values. Then these are the block size, and the tensor's sizes along and after the axis.
  int64_t ragged_block_ = 0;
  int64_t length_ = 0;
  int64_t inner_ = 0;
};

}  // namespace openatc
