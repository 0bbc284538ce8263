// Between a tensor's format and oneDNN's, whose dims are always in the order N, C, spatial.
#pragma once

#include <algorithm>
#include <dnnl.hpp>
#include <vector>

#include "itex/core/utils/tensor_format.h"

namespace itex {

enum class OneDnnTensorFormat {
  FORMAT_NHWC,
  FORMAT_NCHW,
  FORMAT_NDHWC,
  FORMAT_NCDHW,
  FORMAT_X,
  FORMAT_NC,
  FORMAT_TNC,
  FORMAT_INVALID
};

inline dnnl::memory::format_tag OneDnnTensorFormatToTag(OneDnnTensorFormat format) {
  using Tag = dnnl::memory::format_tag;
  const Tag tags[] = {Tag::nhwc, Tag::nchw, Tag::ndhwc, Tag::ncdhw,
                      Tag::x,    Tag::nc,   Tag::tnc,   Tag::undef};
  return tags[static_cast<int>(format)];
}

inline OneDnnTensorFormat TFDataFormatToOneDnnDataFormat(TensorFormat format, bool is_2d = true) {
  using Own = OneDnnTensorFormat;
  if (format == FORMAT_NHWC) return is_2d ? Own::FORMAT_NHWC : Own::FORMAT_NDHWC;
  return is_2d ? Own::FORMAT_NCHW : Own::FORMAT_NCDHW;
}

inline dnnl::memory::dims OneDnnDimsInNC(dnnl::memory::dims dims, TensorFormat format,
                                         bool is_2d = true) {
  ITEX_CHECK_EQ(dims.size(), is_2d ? 4 : 5);
  if (format == FORMAT_NHWC) std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  return dims;
}

inline dnnl::memory::dims TFShapeToOneDnnDimsInNC(const TensorShape& shape, TensorFormat format,
                                                  bool is_2d = true) {
  return OneDnnDimsInNC(shape.dim_sizes(), format, is_2d);
}

inline TensorShape OneDnnDimsToTFShape(const dnnl::memory::dims& dims) { return TensorShape(dims); }

}  // namespace itex
