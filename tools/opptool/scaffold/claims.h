// What --claim says of the operators.
#pragma once

#include <string>
#include <vector>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {

// Each word is "CLAIM,CLAIM" for all operators, or "TYPE:CLAIM,CLAIM" for one. A claim that the
// model contradicts is refused. For channels_last, the operator gets that attribute, and its shape
// rules follow it.
Status AddClaims(const Lines& words, std::vector<OperatorSpec>& ops);

}  // namespace openatc::scaffold
