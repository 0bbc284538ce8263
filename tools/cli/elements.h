// Single elements of tensors, for the reports of commands that compare them.
#pragma once

#include <cstdint>
#include <string>

#include "graph/data/dense_tensor.h"

namespace openatc {

inline constexpr TypeSet kInexactTypes{kFloatTypes, kTinyFloatTypes};

// A view in which a complex number is a pair of floats on a last axis.
Tensor AsReal(const Tensor& tensor);

std::string ElementText(const Tensor& tensor, int64_t flat_index);
std::string PositionText(DimsRef dims, int64_t flat_index);

}  // namespace openatc
