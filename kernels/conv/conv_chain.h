// A convolution with the work around it: gathering its input from several tensors, changes of
// layout, and pointwise convolutions of its result. All that is done a band of rows at a time, so
// the tensors in between never leave the cache.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <cstddef>

#include "kernels/conv/conv.h"

namespace openatc {

inline constexpr int kMaxChainStages = 3;

struct ChainShape {
  struct Stage {
    ConvAlgorithm algorithm;
    ConvShape shape;
  };

  // Only the first may have a planar input, and only the last a planar output.
  llvm::SmallVector<Stage, kMaxChainStages> stages;
  bool gathers = false;  // the input is not one whole tensor, or is scaled or normalised
  bool has_residual = false;
  bool is_scaled = false;  // or normalised
};

// Some neighbouring channels of a channels-last tensor.
struct ChannelRun {
  const float* first;
  int64_t pixel_stride;
  int64_t channels;
};

struct ChainData {
  llvm::ArrayRef<ChannelRun> x;
  const float* scales = nullptr;  // a factor for each input channel of each image
  int64_t scales_stride = 0;      // from one image to the next
  const float* norm = nullptr;    // or else the three arrays of a ColumnNorm, one after another
  llvm::ArrayRef<ConvStage> stages;
  bool has_direct_weights = true;   // as in ConvData, of the first stage
  const float* residual = nullptr;  // of the last stage
  float* y = nullptr;
  std::byte* scratch = nullptr;
};

class ConvChain {
 public:
  // The output is not empty. `threads` is the size of the pool that will be passed.
  ConvChain(ChainShape shape, int threads);

  size_t scratch_bytes() const { return worker_bytes_ * (bands() > 1 ? threads_ : 1); }
  void Run(const ChainData& data, ThreadPool* pool) const;

 private:
  class Band;

  void CutGroups();
  void CutRows();
  int64_t bands() const { return group_bands_ * image_bands_ * row_bands_; }

  ChainShape shape_;
  int threads_;
  // Bands are whole images, or rows of one image along its first axis.
  // Between planes they may also be some of the groups.
  int64_t group_bands_ = 1;
  int64_t band_groups_;
  int64_t image_bands_ = 1;
  int64_t row_bands_ = 1;
  int64_t row_step_ = 1;
  size_t worker_bytes_ = 0;
};

}  // namespace openatc
