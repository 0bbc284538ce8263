// The sizes at which test.sh tries an operator.
#pragma once

#include <vector>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {

// The dims of each input of the operator's first node. Free ones are small, but leave room for a
// window of any of its attributes, are multiples of them where they can be, and give no empty
// output.
std::vector<Dims> TestSizes(const OperatorSpec& op);

}  // namespace openatc::scaffold
