// An operator that was declared through openatc/kernel_c.h.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "openatc/kernel_c.h"
#include "register/ge/handles.h"

namespace openatc {

// To parser plugins and graphs it is a prototype like any other.
struct ApiSchema {
  struct PortType {
    std::string symbol;
    uint64_t dtypes = 0;
  };

  static Result<ApiSchema> Of(const openatc_schema& given);

  std::string doc;
  GePrototype prototype;
  std::vector<PortType> input_types;
  std::vector<PortType> output_types;
  int (*infer)(openatc_context*, void*) = nullptr;
  void* user = nullptr;
};

// Gives `def` the schema's types and rule. Registered schemas and library names are never freed.
void AttachApiSchema(const ApiSchema& schema, const std::string& library, OpDef& def);

}  // namespace openatc
