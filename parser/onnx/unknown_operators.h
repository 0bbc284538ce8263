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
};

Status ReportUnknownOperators(const std::vector<UnknownOperator>& unknown);

}  // namespace openatc
