// What the type lists of REG_OP say. They reach the library as text, which may make no sense.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/types.h"
#include "register/definition/op_def.h"

namespace openatc {

// Text that is neither a list nor a symbol stays as the port's `type`, and restricts nothing.
void ReadPortTypes(std::string_view text, PortDef& port, OpDef& def);
void DeclareSymbol(const std::string& symbol, const std::vector<ge::DataType>& types, OpDef& def);

struct TypedInput {
  const PortDef* port;
  DType dtype;
};

// Those that are present.
Result<std::vector<TypedInput>> TypedInputsOf(const OperandContext& c);

// The output's type where its list has one entry, or is a symbol that the inputs bind. Otherwise
// kUndefined.
DType ImpliedType(const OpDef& def, const PortDef& output, ArrayRef<TypedInput> inputs);

// Refuses a type that its port's list leaves out, or that differs from another of its symbol.
Status CheckInputTypes(const Node& node);

}  // namespace openatc
