// Checks what a caller passes against what the model was compiled for.
#pragma once

#include <string>

#include "base/status.h"
#include "graph/data/datum.h"
#include "om/program.h"

namespace openatc {

// The compiler has relied on all of this: types, ranks, fixed dims, and equal sizes for equal
// names.
Status CheckInputs(const Program& program, ArrayRef<Datum> inputs);

// `"ids": i64[batch,length], "mask": i64[batch,length]`
std::string DescribeInputs(const Graph& graph);

}  // namespace openatc
