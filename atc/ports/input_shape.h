// The --input_shape flag: "image:1,3,224,224;ids:1~8,-1".
#pragma once

#include <vector>

#include "atc/options/options.h"
#include "base/status.h"
#include "om/program.h"
#include "parser/onnx/parser.h"

namespace openatc {

struct InputAxis {
  bool operator==(const InputAxis&) const = default;

  size_t input = 0;
  int axis = 0;
};

struct ShapeEdits {
  std::vector<DimBound> bounds;  // of the dims that were given a range
  std::vector<InputAxis> freed;  // the dims given as -1, in the order of the flag
};

// Changes the shapes of `inputs`. What it says of a named dim also holds in the inputs that it does
// not mention.
Result<ShapeEdits> ApplyInputShapes(ArrayRef<InputShape> shapes, std::vector<ModelInput>& inputs);

}  // namespace openatc
