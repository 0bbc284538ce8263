// What the compiler can import, for people to read.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace openatc {

struct ListedOperator {
  std::string domain;
  std::string type;
  std::string versions;  // "1, 11, 13"
  std::string source;    // "built in", "expansion", or a plugin's library
  std::string types;     // "T: floats; I: i32, i64"
};

// Sorted by domain and type. Loads the packages on the search path.
Result<std::vector<ListedOperator>> ListOnnxOperators();

}  // namespace openatc
