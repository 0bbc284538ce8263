// What REGISTER_CUSTOM_OP records.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The parser includes this beside the real protobuf.
#define OPENATC_NO_PROTOBUF_ALIASES
#include "register/register.h"

namespace openatc {

struct ParserPlugin {
  // An input that is not wired, where `attr` has `value` or else where the node is an `origin`.
  struct DroppedInput {
    int32_t index = 0;
    std::string attr;
    bool value = false;
    std::string origin;
  };

  std::string ge_type;
  std::string library;
  domi::FrameworkType framework = domi::ONNX;
  std::vector<std::string> origins;
  domi::ParseParamFunc parse_params;
  domi::ParseParamByOpFunc parse_params_by_operator;
  domi::ParseOpToGraphFunc parse_op_to_graph;
  domi::ParseSubgraphFuncV2 parse_subgraph_post;
  std::vector<DroppedInput> dropped_inputs;
  std::vector<int32_t> input_order;
};

}  // namespace openatc
