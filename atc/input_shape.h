// The --input_shape flag: "image:1,3,224,224;ids:1~8,-1".
#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "om/program.h"
#include "parser/onnx/parser.h"

namespace openatc {

// Changes the shapes of `inputs`, and returns the bounds of the dims that were given a range. What
// it says of a named dim also holds in the inputs that it does not mention.
Result<std::vector<DimBound>> ApplyInputShapes(std::string_view text,
                                               std::vector<ModelInput>& inputs);

}  // namespace openatc
