// GE's built-in operators, as formulas over ours. include/ops says what each one means.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "graph/types.h"
#include "register/nodes/builder.h"

namespace openatc {

// The inputs and attributes fit the operator's prototype. Failures are kept in status().
class Lowering : public Builder {
 public:
  using Builder::Builder;

  // Null for an optional input that is absent.
  Value* input(int slot) const { return slot < inputs.size() ? inputs[slot] : nullptr; }
  // Each of these fails, and gives 0 or nothing, where the answer is not known at compile time.
  int RankOf(Value* value);
  Dims ConstantInts(Value* value, std::string_view port);
  DType TypeAttr(std::string_view name);

  // As a list of i64.
  Value* IndexList(Value* value);
  // A vector, shaped to broadcast along the channels of `x`.
  Value* AlongChannels(Value* vector, Value* x, bool is_channels_last);

  Attributes attrs;
  std::vector<Value*> inputs;
  std::vector<ge::Format> formats;  // of each input, as it is described
  int num_outputs = 0;
  std::vector<Value*> more_outputs;  // after the first, which a rule returns
};

using LoweringRule = Value* (*)(Lowering&);

struct Lowerings {
  struct Row {
    std::string_view type;
    LoweringRule rule;
  };
  explicit Lowerings(std::initializer_list<Row> rows);
};

// Null if there is none. Data and the operators with subgraphs are part of converting a graph.
LoweringRule FindLowering(std::string_view type);

}  // namespace openatc
