// Finds the weights whose results a rewrite must keep to the bit: those that count, mask or pick.
#pragma once

#include <limits>
#include <string_view>

#include "graph/data/dense_tensor.h"
#include "kernels/gemm/gemm.h"

namespace openatc {

// The weights of one output. They are coarse if they are integers, or such few multiples of one
// power of two that their products with bytes add up without rounding, as 1/4, 1/2, 1/4 do.
class WeightGrid {
 public:
  void Add(const float* weights, int64_t count, int64_t stride = 1);
  bool is_fine() const { return is_fine_; }  // zeros alone are neither
  bool is_coarse() const { return total_ != 0 && !is_fine_; }

 private:
  double total_ = 0;
  double unit_ = std::numeric_limits<double>::infinity();  // divides every weight
  bool is_fine_ = false;
};

bool HasCoarseColumn(const StridedMatrix& weights);

// Whether each scale, taken alone, turns integer sums into floats without rounding.
bool AreCoarseScales(const Tensor& scales);

// Such a factor changes no rounding, wherever it is applied.
bool IsPowerOfTwo(double factor);
bool ArePowersOfTwo(const Tensor& factors);

// Whether a second addend takes away a large first one. Models do that to round, as in
// (x + 12582912) - 12582912, so the two do not cancel.
bool UndoesOffset(double offset, double sum);

// For Rewriter::Skip.
inline constexpr std::string_view kExactSums = "the sums may be exact, and would not stay so";
inline constexpr std::string_view kUndoesOffset = "the addend takes away a large bias";

}  // namespace openatc
