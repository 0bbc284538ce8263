// One report of all the operators of a model that nothing imports.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "register/origin.h"

namespace openatc {

struct UnknownOperator {
  OriginKey key;
  std::string first_node;
  int num_nodes = 0;
  int first_line = 0;  // in a model that is text
};

Status ReportUnknownOperators(const std::vector<UnknownOperator>& unknown);

}  // namespace openatc
