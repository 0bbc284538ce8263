// A plugin's operator as an OpDef: the adapter onto the one kernel interface.
#pragma once

#include <memory>
#include <string>

#include "plugin/ge/catalog.h"
#include "plugin/guard.h"
#include "register/definition/op_def.h"

namespace openatc {

// Only the ports and attributes.
OpDef DeclareGeOp(const std::string& type, const GePrototype& prototype);

// `pieces` has an implementation.
OpDef MakeCustomOpDef(const std::string& type, GePrototype prototype, const GePieces& pieces);

// What the parts of the adapter share.
struct CustomOp {
  PluginCallback Callback(std::string_view name) const {
    return {name, type, pieces.custom_op->library};
  }
  // Null for a kernel of the public API. This and the node outlive it.
  Result<std::shared_ptr<ge::BaseCustomOp>> Construct(const Node& node) const;

  std::string type;
  GePrototype prototype;
  GePieces pieces;
};

}  // namespace openatc
