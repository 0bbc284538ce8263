// The --singleop flag: an offline model for each GE operator in a JSON file.
#pragma once

#include <string>
#include <vector>

#include "atc/compile.h"
#include "graph/attr_value.h"

namespace openatc {

struct SingleOpRequest {
  struct Port {
    bool is_absent() const { return type == ge::DT_UNDEFINED; }

    std::string name;
    std::string dynamic_port;  // that this is an instance of
    ge::DataType type = ge::DT_UNDEFINED;
    ge::Format format = ge::FORMAT_ND;
    std::vector<int64_t> dims;
    std::vector<std::vector<int64_t>> ranges;  // of each free dim, or of each dim
  };

  SingleOp record;                         // without model_inputs
  std::vector<ge::AttrValue> attr_values;  // of record.attrs
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

Result<std::vector<SingleOpRequest>> ReadSingleOpFile(const std::string& path);

// Writes nothing unless all compile. Returns a summary.
Result<std::string> CompileSingleOps(const CompileOptions& options);

}  // namespace openatc
