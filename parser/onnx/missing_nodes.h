// What a model shows of the operators that nothing imports.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/type.h"
#include "plugin/origin.h"
#include "plugin/resolver.h"

namespace openatc {

struct MissingNode {
  struct Input {
    std::string name;  // empty if the node leaves it out
    Type type;         // without an element type where that is not known
    std::optional<Tensor> constant;
  };

  OriginKey key;
  std::string name;
  std::vector<Input> inputs;
  std::vector<Type> outputs;  // as the model declares them, if it does
  Attributes attrs;
  bool has_graphs = false;  // or types, among its attributes
};

// Subgraphs and called functions included. A node comes once for each time that it is imported.
Result<std::vector<MissingNode>> FindMissingNodes(const std::string& path,
                                                  const Resolver& resolver);

}  // namespace openatc
