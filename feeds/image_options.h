// How a user wants image files turned into inputs, and the text of each choice.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/status.h"

namespace openatc {

// How an image is fitted to an input.
struct ImageFit {
  bool crops = false;        // keeps the proportions, and takes the middle
  int64_t shorter_side = 0;  // before the crop; 0 for the least that covers the input
  int64_t height = 0;        // this and the next stand in for free dims of the input, unless 0
  int64_t width = 0;
};

struct ImageOptions {
  bool empty() const { return !fit && !is_bgr && mean.empty() && scale.empty(); }

  std::optional<ImageFit> fit;
  std::optional<bool> is_bgr;
  std::vector<double> mean;  // this and the next: one number, or one for each channel
  std::vector<double> scale;
};

// "0.5" or "1/255".
Result<double> ParseNumber(llvm::StringRef text);
Result<ImageFit> ParseImageFit(llvm::StringRef text);
Result<bool> ParseIsBgr(llvm::StringRef text);

}  // namespace openatc
