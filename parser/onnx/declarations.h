// What an ONNX file declares, as it is written there, and a copy that declares its inputs
// otherwise.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

struct DeclaredDim {
  int64_t size = -1;  // negative if it is free
  std::string name;
  std::string denotation;
};

struct DeclaredPort {
  std::string name;
  std::string type;  // in ONNX's spelling, such as "seq(tensor(float))"; empty if there is none
  std::optional<std::vector<DeclaredDim>> shape;  // of a tensor, optional or not, that has a rank
};

struct Declarations {
  std::vector<DeclaredPort> inputs;       // those without an initializer
  std::vector<DeclaredPort> overridable;  // those with one, which IR version 4 made a default
  std::vector<DeclaredPort> outputs;
  std::set<std::string> external_data;  // locations
  bool has_model_version = false;
};

Result<Declarations> ReadDeclarations(std::string_view model_bytes);

// The model without the initializers named in `fed`, and with these shapes for those inputs.
Result<std::string> RedeclareInputs(std::string_view model_bytes, const std::set<std::string>& fed,
                                    const std::map<std::string, std::vector<DeclaredDim>>& shapes);

}  // namespace openatc
