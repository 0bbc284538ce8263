#include "register/lookup/registry.h"

#include <map>
#include <string>
#include <utility>

#include "base/quote.h"

namespace openatc {
namespace {

// Never destroyed: plugins may use it while the process ends.
auto& BuiltIns() {
  static auto* const by_name = new std::map<std::string, OpDef, std::less<>>;
  return *by_name;
}

}  // namespace

void RegisterBuiltIn(OpDef def) {
  const std::string name = def.name;
  if (!BuiltIns().emplace(name, std::move(def)).second) {
    CheckFailed(("one definition of " + name).c_str(), __FILE__, __LINE__);
  }
}

const OpDef* FindBuiltIn(std::string_view name) {
  const auto found = BuiltIns().find(name);
  return found == BuiltIns().end() ? nullptr : &found->second;
}

Result<const OpDef*> RequireBuiltIn(std::string_view name) {
  if (const OpDef* def = FindBuiltIn(name)) return def;
  return Unsupported("this release has no built-in operator {}", Quote(name))
      .Fix("upgrade OpenATC, or compile the model again with this release");
}

std::vector<const OpDef*> ListBuiltIns() {
  std::vector<const OpDef*> defs;
  for (const auto& [name, def] : BuiltIns()) defs.push_back(&def);
  return defs;
}

}  // namespace openatc
