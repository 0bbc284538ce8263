// Operators that one model takes from libraries of its own, whatever is installed.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "plugin/ge/catalog.h"
#include "register/definition/op_def.h"

namespace openatc {

struct PinnedOperator {
  GePieces pieces;
  const OpDef* def = nullptr;  // null for a kernel that nothing declares; never freed
};

using PinnedOperators = std::map<std::string, PinnedOperator, std::less<>>;

// The operator as these libraries, best first, and then the application define it. It has no
// `custom_op` if none of them has a kernel.
PinnedOperator PinOperator(const std::string& type, ArrayRef<std::string> libraries);

// While it lives, FindOp, DefOf and FindGePieces on this thread give these and no earlier ones.
class PinScope {
 public:
  explicit PinScope(const PinnedOperators& operators);
  ~PinScope();
  PinScope(const PinScope&) = delete;
  PinScope& operator=(const PinScope&) = delete;

  static const PinnedOperator* Find(std::string_view type);  // null if it is not pinned

 private:
  const PinnedOperators* outer_;
};

}  // namespace openatc
