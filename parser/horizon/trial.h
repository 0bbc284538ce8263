// Runs the Python form of a layer on made-up inputs, to check the outputs that a model declares.
#pragma once

#include <vector>

#include "register/definition/op_def.h"

namespace openatc {

bool CanTry(InputTypes inputs);

// Free dims are tried at two sizes. Where there are none, the results fill in what `outputs` leave
// open.
Status TryLayer(const OpDef& python, const Graph& graph, ArrayRef<Value*> inputs,
                const Attributes& attrs, std::vector<DeclaredOutput>& outputs);

}  // namespace openatc
