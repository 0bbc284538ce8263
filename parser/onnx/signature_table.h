// The rows behind signatures.h. Tests compare them with ONNX's own definitions.
#pragma once

#include <string_view>

#include "graph/shapes/shape.h"

namespace openatc {

// A port is "name:type", and then ? if it is optional or * if it is dynamic. An attribute is
// "name=default", or "name:Kind" and then ! if it is required. Graph attributes are left out.
struct OnnxSignature {
  std::string_view name;
  std::string_view doc;  // empty where our operator of that name has the text
  std::string_view inputs;
  std::string_view outputs;
  std::string_view attrs;
};

ArrayRef<OnnxSignature> OnnxSignatures(std::string_view domain);

}  // namespace openatc
