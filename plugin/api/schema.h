// An operator that was declared through openatc/kernel_c.h.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "openatc/kernel_c.h"
#include "plugin/ge/handles.h"

namespace openatc {

// To parser plugins and graphs it is a prototype like any other.
struct ApiSchema {
  struct PortType {
    std::string symbol;
    uint64_t dtypes = 0;
    std::string count;  // the attribute that gives a dynamic port's number of values
  };

  static Result<ApiSchema> Of(const openatc_schema& given);

  std::string doc;
  GePrototype prototype;
  std::vector<PortType> input_types;
  std::vector<PortType> output_types;
  int (*infer)(openatc_context*, void*) = nullptr;
  void* user = nullptr;
  uint64_t flags = 0;
};

// Bit N stands for the openatc_dtype N, and 0 for all.
TypeSet TypesIn(uint64_t dtypes);

// Shares a node's values out among the dynamic ports that have a count, and sets the counts that
// were left out.
Status FitCountedPorts(const ApiSchema& schema, GeSide side, size_t num_values, ge::Operator& op);

// Gives `def` the schema's types and rule. Registered schemas and library names are never freed.
void AttachApiSchema(const ApiSchema& schema, const std::string& library, OpDef& def);

}  // namespace openatc
