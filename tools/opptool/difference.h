// How far tensors are from the expected ones.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/data/dense_tensor.h"
#include "tools/opptool/command.h"

namespace openatc::opptool {

// Floats agree within atol + rtol * |expected|, and a NaN with a NaN. All else must be equal.
struct Comparison {
  // Reads --rtol and --atol.
  static Result<Comparison> Of(const Arguments& arguments);

  // Says how close they are. The error's cause says where they are not, on a line for each of the
  // first few elements.
  Result<std::string> Run(const std::vector<Tensor>& actual,
                          const std::vector<Tensor>& expected) const;

  std::optional<double> rtol;
  std::optional<double> atol;
  std::string_view actual_name = "found";
  std::string_view expected_name = "expected";
  bool allows_other_width = false;  // NumPy computes in float64 and int64
};

}  // namespace openatc::opptool
