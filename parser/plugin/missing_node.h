// What a model shows of one use of an operator that nothing implements.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/type.h"
#include "plugin/origin.h"

namespace openatc {

class ImportContext;

struct MissingNode {
  struct Input {
    std::string name;                    // empty if the node leaves it out
    Type type;                           // without an element type where that is not known
    Shape declared = Shape::Unranked();  // in the exporter's words
    std::optional<Tensor> constant;
  };

  OriginKey key;
  std::string name;
  std::vector<Input> inputs;
  std::vector<Type> outputs;  // as the model declares them, if it does
  Attributes attrs;
  std::vector<std::string> flags;  // the attributes that are written as true or false
  bool has_graphs = false;         // or types, among its attributes
  bool is_custom_layer = false;    // Horizon's, which needs no parser plugin; its kind is the type
};

// Gives the node's inputs the types and values that they have in `c`.
void DescribeInputs(const ImportContext& c, MissingNode& node);

// Gives `c` outputs of these types, as far as they are known, so that those of later nodes can be
// inferred.
Status AddStandIn(ArrayRef<Type> types, ImportContext& c);

}  // namespace openatc
