// Says what a file is when it is not the ONNX model that it was taken for.
#pragma once

#include <string_view>

#include "base/status.h"

namespace openatc {

// The error for bytes that did not parse as a model.
Status ExplainNotOnnx(std::string_view bytes);

}  // namespace openatc
