// The ports and attributes of the ONNX operators that no built-in operator of their name shows.
#pragma once

#include <string_view>

#include "register/definition/op_def.h"

namespace openatc {

// Gives `def` those of the newest opset, if the operator of its name is an expansion, or has other
// ports or attributes than ours. Otherwise returns false.
bool ApplyOnnxSignature(std::string_view domain, OpDef& def);

}  // namespace openatc
