// One operator as a model of its own.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "atc/operators/operator_list.h"
#include "om/program.h"

namespace openatc {

struct OperatorCall {
  std::vector<std::optional<Type>> inputs;    // nothing for one that is left out
  Attributes attrs;                           // an element type is ONNX's number
  std::map<std::string, std::string> graphs;  // attributes, each a serialised GraphProto
  int num_outputs = 0;                        // 0 for as many as the operator implies
};

// Those that are not optional, or else all. A dynamic port counts once.
int DefaultOutputCount(const OpDef& def);

// The call as an ONNX node of the newest opset, imported and ready for RunPipeline. The program's
// inputs are those that are not left out.
Result<Program> ImportCall(const Resolver& resolver, const ListedOperator& op,
                           const OperatorCall& call);

}  // namespace openatc
