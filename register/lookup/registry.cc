#include "register/lookup/registry.h"

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "base/quote.h"
#include "openatc/fork_safe.h"
#include "plugin/ge/pinned.h"
#include "plugin/packages.h"
#include "register/definition/declared_outputs.h"
#include "plugin/python/forms.h"

namespace openatc {
namespace {

using Candidates = SmallVector<const OpDef*, 1>;

struct Registry {
  ForkSafe<std::mutex> mutex;
  std::map<std::string, Candidates, std::less<>> sets[2];
};

// Never destroyed: plugins may use it while the process ends.
Registry& TheRegistry() {
  static Registry& registry = *new Registry;
  return registry;
}

// A copy, so that ranking, which takes the packages' lock, happens outside ours.
Candidates CandidatesFor(OpSet set, std::string_view name) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto& ops = registry.sets[static_cast<int>(set)];
  const auto found = ops.find(name);
  return found == ops.end() ? Candidates() : found->second;
}

// Among equal ranks the newest wins. Null if no library is on the search path any more.
const OpDef* BestRanked(const Candidates& candidates) {
  const OpDef* best = nullptr;
  int best_rank = 0;
  for (const OpDef* def : candidates) {
    const std::optional<int> rank = LibraryRank(def->library);
    if (!rank || (best != nullptr && *rank > best_rank)) continue;
    best = def;
    best_rank = *rank;
  }
  return best;
}

const OpDef* RegisteredGeOp(std::string_view name) {
  const PinnedOperator* pinned = PinScope::Find(name);
  return pinned != nullptr ? pinned->def : BestRanked(CandidatesFor(OpSet::kCustom, name));
}

std::string PortsText(const std::vector<PortDef>& ports) {
  constexpr std::string_view kMarks[] = {"", "?", "*"};
  std::string text;
  for (const PortDef& port : ports) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", port.name,
                        kMarks[static_cast<int>(port.arity)]);
  }
  return text;
}

}  // namespace

std::string OpDef::Signature() const {
  std::string attrs_text;
  for (const AttrDef& attr : attrs) {
    attrs_text +=
        fmt::format("{}{}: {}", attrs_text.empty() ? "; " : ", ", attr.name, NameOf(attr.kind));
  }
  return fmt::format("{}({}{}) -> ({})", name, PortsText(inputs), attrs_text, PortsText(outputs));
}

const OpDef& RegisterOp(OpDef def) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  Candidates& candidates = registry.sets[static_cast<int>(def.set)][def.name];
  if (def.set == OpSet::kBuiltin && !candidates.empty()) {
    CheckFailed(("one definition of " + def.name).c_str(), __FILE__, __LINE__);
  }
  return *candidates.emplace_back(new OpDef(std::move(def)));
}

const OpDef* FindOp(OpSet set, std::string_view name) {
  if (set == OpSet::kCustom) return ChooseForm(name, RegisteredGeOp(name));
  const Candidates candidates = CandidatesFor(set, name);
  return candidates.empty() ? nullptr : candidates[0];
}

const OpDef* FindCppForm(std::string_view name) { return CppFormOf(name, RegisteredGeOp(name)); }

Result<const OpDef*> DefOf(OpSet set, std::string_view op, const Attributes& attrs) {
  if (set == OpSet::kCustom && DeclaresOutputs(attrs)) {
    return &ChooseFormForDeclaredNode(op, RegisteredGeOp(op));
  }
  if (const OpDef* def = FindOp(set, op)) return def;
  if (set == OpSet::kBuiltin) {
    return Unsupported("this release has no built-in operator {}", Quote(op))
        .Fix("upgrade OpenATC, or compile the model again with this release");
  }
  return Error(Code::kNotFound, "no package defines the operator {}\n{}", Quote(op),
               DescribePackageSearch())
      .Fix("add the package that holds its REG_OP to ASCEND_CUSTOM_OPP_PATH");
}

Result<const OpDef*> DefOf(const Node& node) { return DefOf(node.set(), node.op(), node.attrs); }

std::vector<const OpDef*> ListOps(OpSet set) {
  std::set<std::string> names;
  {
    Registry& registry = TheRegistry();
    const std::lock_guard lock(registry.mutex);
    for (const auto& entry : registry.sets[static_cast<int>(set)]) names.insert(entry.first);
  }
  if (set == OpSet::kCustom) {
    for (const PythonOperator* op : ListPythonOperators()) names.insert(op->def.name);
  }
  std::vector<const OpDef*> defs;
  for (const std::string& name : names) {
    if (const OpDef* def = FindOp(set, name)) defs.push_back(def);
  }
  return defs;
}

}  // namespace openatc
