// A block whose expanded image never leaves L1. It is made and filtered a line at a time, for a
// chunk of its channels and a part of its width.
#pragma once

#include <cstdint>

#include "kernels/conv/chunk_tiles.h"
#include "kernels/conv/conv_block.h"
#include "kernels/conv/conv_methods.h"

namespace openatc {

// One thread's scratch.
class ChunkWorker {
 public:
  // By the layers alone, and then for this input and CPU too.
  static bool Suits(const ConvShape& expand, const ConvShape& depthwise);
  static bool Supports(const ConvBlockShape& shape);

  ChunkWorker(ScratchCursor& scratch, const ConvBlockShape& shape);

  // Some output rows of one image.
  void Run(const ConvBlockData& data, int64_t image, IndexRange rows);

 private:
  // Some output columns, and the input columns that they read.
  struct Part {
    IndexRange outputs;
    int64_t first_input;  // which may lie in the padding
    IndexRange inputs;    // within the image
  };
  // Some output rows, whose filtered lines stay in L2.
  struct Band {
    IndexRange outputs;
    IndexRange inputs;  // that no band before has expanded
    const float* x;     // those rows, as the expansion reads them
    float* filtered;
  };

  Part PartAt(int64_t index) const;
  IndexRange InputRowsOf(IndexRange outputs) const;
  const float* Staged(const float* image, IndexRange rows) const;
  void ClearPadding(const Part& part, float* ring) const;
  void RunChunk(const ConvBlockData& data, const Band& band, const Part& part, int64_t channel,
                float* ring) const;

  const ConvBlockShape& shape_;
  WindowAxis rows_;
  WindowAxis columns_;
  int64_t inputs_;
  int64_t channels_;
  ChunkTiles tiles_;
  bool is_bf16_;
  int64_t ring_rows_;
  int64_t parts_;
  int64_t line_floats_;  // of a ring
  int64_t band_rows_;
  int64_t x_pixel_;  // in words, as the expansion reads them
  int64_t x_line_;
  float* staged_;
  float* rings_;
  float* strip_;
  std::byte* product_scratch_;

  bool filters_to_words_ = false;
  int64_t filtered_stride_ = 0;
};

}  // namespace openatc
