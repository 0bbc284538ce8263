// All that an offline model holds.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/ir.h"

namespace openatc {

// A custom operator that the model needs, as it was defined when the model was compiled.
struct CustomOpRecord {
  std::string name;
  std::string signature;
  std::string package;  // the names of its package folder and library, without their location
};

// The values that a named input dim may take, both ends included.
struct DimBound {
  std::string name;
  int64_t min = 0;
  int64_t max = 0;
};

struct Program {
  // A file keeps the types of each graph's inputs and outputs, and of every node's outputs.
  // Constants share the ownership of the memory that they point into.
  std::unique_ptr<Graph> graph;
  std::vector<CustomOpRecord> custom_ops;
  std::vector<DimBound> dim_bounds;
  bool strict_math = false;  // denormals are not flushed
};

}  // namespace openatc
