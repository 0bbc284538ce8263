// Chooses among the ways to convolve, from shapes alone.
#pragma once

#include "kernels/conv/conv.h"

namespace openatc {

// The fastest algorithm for a forward convolution, by a model that is the same on every machine.
// A rectified input has many zeros.
ConvAlgorithm ChooseConvAlgorithm(const ConvShape& shape, bool allow_winograd,
                                  bool allow_bf16 = false, bool is_rectified = false);
ConvAlgorithm ChooseTransposedAlgorithm(const ConvShape& shape);

// For the instruction set in use. It counts the changes of layout that either way needs.
bool PixelLanesAreFaster(ConvAlgorithm algorithm, const ConvShape& shape);
// Of the faster way on a nominal core, with those changes.
double NominalConvCycles(ConvAlgorithm algorithm, const ConvShape& shape);

}  // namespace openatc
