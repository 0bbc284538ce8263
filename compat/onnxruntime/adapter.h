// The OrtCustomOp of one name, as a schema and a kernel of the public API.
#pragma once

#include <string>
#include <vector>

#include "compat/onnxruntime/overload.h"

namespace openatc::onnxruntime {

void RegisterOperator(const std::string& name, const std::vector<Overload>& overloads);

}  // namespace openatc::onnxruntime
