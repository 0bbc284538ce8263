// The shape of an AI CPU kernel's tensor.
#pragma once

#include "cpu_types.h"

namespace aicpu {

class TensorShape {
 public:
  int32_t GetDims() const { return static_cast<int32_t>(dims_.size()); }  // the rank
  // 0 for an axis that is not there.
  int64_t GetDimSize(int32_t axis) const {
    return axis >= 0 && axis < GetDims() ? dims_[static_cast<size_t>(axis)] : 0;
  }
  std::vector<int64_t> GetDimSizes() const { return dims_; }
  void SetDimSizes(const std::vector<int64_t>& dims) {
    dims_ = dims;
    has_set_dims_ = true;
  }
  // 1 for a scalar; -1 while a dim is not known, and for a number that overflows.
  int64_t NumElements() const {
    int64_t count = 1;
    for (const int64_t dim : dims_) {
      if (dim < 0 || __builtin_mul_overflow(count, dim, &count)) return -1;
    }
    return count;
  }

  Format GetFormat() const { return format_; }
  void SetFormat(Format format) { format_ = format; }

  // True for each output whose dims the kernel has to set.
  bool GetUnknownRank() const { return is_unknown_; }
  void SetUnknownRank(bool is_unknown) { is_unknown_ = is_unknown; }

 private:
  friend struct HostAccess;

  std::vector<int64_t> dims_;
  Format format_ = FORMAT_ND;
  bool is_unknown_ = false;
  bool has_set_dims_ = false;
};

}  // namespace aicpu
