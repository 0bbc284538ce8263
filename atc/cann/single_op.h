// The --singleop flag: an offline model for each GE operator in a JSON file.
#pragma once

#include <optional>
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
    std::vector<std::vector<int64_t>> ranges;      // of each free dim, or of each dim
    std::optional<std::vector<uint8_t>> constant;  // the only value that the model is for
  };

  SingleOp record;  // without model_inputs and constants
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

Result<std::vector<SingleOpRequest>> ReadSingleOpFile(const std::string& path);

// The packages must have been loaded.
Result<Program> BuildSingleOp(const SingleOpRequest& request, const CompileOptions& options);

// Writes nothing unless all compile. Returns a summary.
Result<std::string> CompileSingleOps(const CompileOptions& options);

}  // namespace openatc
