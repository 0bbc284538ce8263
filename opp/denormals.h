// Where a product may count denormals as zero, which spares some CPUs a hundred cycles for each.
#pragma once

#include "graph/data/dense_tensor.h"
#include "kernels/vector/activation.h"

namespace openatc {

// Whether the layer's sums start from a bias that drowns any denormal. That is so in a trained
// layer, whose unused channels are where denormals abound. It is not so in a plain sum of tiny
// likelihoods, nor where the bias is an epsilon ahead of a Log. `bias` is null unless constant.
bool MayFlushDenormals(const Tensor* bias, const Activation& activation);

}  // namespace openatc
