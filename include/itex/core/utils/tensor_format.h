// Where an image's or a volume's channels are: last or first.
#pragma once

#include <string>
#include <vector>

#include "itex/core/utils/plugin_tensor.h"

namespace itex {

enum TensorFormat { FORMAT_NHWC, FORMAT_NCHW };

inline bool FormatFromString(const std::string& text, TensorFormat* result) {
  const bool is_last = text == "NHWC" || text == "NDHWC";
  const bool is_first = text == "NCHW" || text == "NCDHW";
  if (is_last || is_first) *result = is_last ? FORMAT_NHWC : FORMAT_NCHW;
  return is_last || is_first;
}

inline std::string ToString(TensorFormat format) { return format == FORMAT_NHWC ? "NHWC" : "NCHW"; }

// `letter` is N, C, H or W, or the number of a spatial axis as a digit.
inline int GetTensorDimIndex(TensorFormat format, char letter, int rank = 4) {
  if (letter == 'N') return 0;
  if (letter == 'C') return format == FORMAT_NHWC ? rank - 1 : 1;
  const int spatial = letter == 'W' ? rank - 3 : letter == 'H' ? rank - 4 : letter - '0';
  ITEX_CHECK(spatial >= 0 && spatial < rank - 2) << "for the axis " << letter << " of " << rank;
  return spatial + (format == FORMAT_NHWC ? 1 : 2);
}
template <int kSpatialAxes>
int GetTensorDimIndex(TensorFormat format, char letter) {
  return GetTensorDimIndex(format, letter, kSpatialAxes + 2);
}

template <typename T>
T GetTensorDim(const std::vector<T>& values, TensorFormat format, char letter) {
  return values.at(GetTensorDimIndex(format, letter, static_cast<int>(values.size())));
}
inline int64_t GetTensorDim(const TensorShape& shape, TensorFormat format, char letter) {
  return GetTensorDim(shape.dim_sizes(), format, letter);
}
inline int64_t GetTensorDim(const Tensor& tensor, TensorFormat format, char letter) {
  return GetTensorDim(tensor.shape(), format, letter);
}

}  // namespace itex
