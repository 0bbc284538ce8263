#include "plugin/resolver.h"

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/quote.h"
#include "base/scratch_process.h"
#include "plugin/catalog.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

using DefsByName = std::map<std::string, const OpDef*, std::less<>>;

// Under ForkSafeMutex<Forms>.
struct Forms {
  DefsByName published;
  std::map<std::pair<const OpDef*, const OpDef*>, OpDef> joined;  // by C++ and Python form
};

Forms& TheForms() {
  static auto* const forms = new Forms;
  return *forms;
}

Status Unregistered(std::string_view name) {
  return Error(Code::kNotFound, "no layer or operator named {} is registered\n{}", Quote(name),
               DescribePackageSearch())
      .Fix(
          "call hbDNNRegisterLayerCreator before the model is loaded, or put a package with the "
          "C++ form on ASCEND_CUSTOM_OPP_PATH. For the Python form, define or import its class "
          "(openatc.load_operators), or give atc its file in --op_register_files");
}

// `cpp`, with the node's declaration and Python's rule after its own.
const OpDef* Join(const OpDef& cpp, const OpDef* python) {
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  const auto [place, is_new] = TheForms().joined.try_emplace({&cpp, python}, cpp);
  OpDef& def = place->second;
  if (!is_new) return &def;
  def.has_other_forms = true;
  def.accepts_unranked = true;
  def.infer_shape = [&cpp, python](InferContext& c) {
    const auto has_rank = [](const Type* type) { return !type || type->shape.has_rank(); };
    if (cpp.infer_shape && (cpp.accepts_unranked || llvm::all_of(InputTypesOf(c), has_rank))) {
      RETURN_IF_ERROR(cpp.infer_shape(c));
    }
    // A C++ form with a rule of its own does not wait for Python.
    const bool has_own_rule = llvm::all_of(c.outputs(), [](const Type& type) {
      return type.dtype != DType::kUndefined && type.shape.has_rank();
    });
    const bool asks_python = !has_own_rule && python != nullptr && !IsScratchProcess();
    return InferDeclaredOutputs(asks_python ? python->declare_outputs : nullptr, c);
  };
  return &def;
}

// It compiles, and no session opens.
const OpDef* MissingForm(std::string_view name) {
  static auto* const missing = new std::map<std::string, OpDef, std::less<>>;
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  const auto refuse = [](const Node& node, DeviceStream*) { return Unregistered(node.op()); };
  const OpDef def{.set = OpSet::kCustom,
                  .name = std::string(name),
                  .package = "the application",
                  .inputs = {{"x", Arity::kDynamic}},
                  .outputs = {{"y", Arity::kDynamic}},
                  .infer_shape = [](InferContext& c) { return InferDeclaredOutputs(nullptr, c); },
                  .kernels = {{.make_state = refuse}},
                  .has_other_forms = true,
                  .accepts_unranked = true,
                  .sizes_outputs = true};
  return &missing->try_emplace(def.name, def).first->second;
}

}  // namespace

Result<const OpDef*> Resolver::Resolve(OpSet set, std::string_view op,
                                       const Attributes& attrs) const {
  if (set == OpSet::kBuiltin) return RequireBuiltIn(op);
  if (DeclaresOutputs(attrs) && FindPythonForm(op) == nullptr) {
    const OpDef* cpp = FindCppForm(op);
    return cpp != nullptr ? cpp : MissingForm(op);
  }
  if (const OpDef* def = Find(op)) return def;
  return Error(Code::kNotFound, "no package defines the operator {}\n{}", Quote(op),
               DescribePackageSearch())
      .Fix("add the package that holds its REG_OP to ASCEND_CUSTOM_OPP_PATH");
}

Status Resolver::Bind(Graph& graph) const {
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) RETURN_IF_ERROR(Bind(*subgraph.graph));
    if (node.def != nullptr) continue;
    const Result<const OpDef*> def = Resolve(node.set(), node.op(), node.attrs);
    if (!def.ok()) return def.status().At(node.Describe());
    node.def = *def;
  }
  return OkStatus();
}

const OpDef* Resolver::Find(std::string_view name) const {
  if (const OpDef* python = FindPythonForm(name)) {
    const OpDef* cpp = prefers_python ? nullptr : FindCppForm(name);
    return cpp != nullptr ? cpp : python;
  }
  const CatalogEntry& entry = EntryOf(name);
  return entry.is_declared && entry.has_kernel() ? &entry.def : nullptr;
}

const OpDef* Resolver::FindCppForm(std::string_view name) const {
  const CatalogEntry& entry = EntryOf(name);
  return entry.has_kernel() && entry.failure.ok() ? Join(entry.def, FindPythonForm(name)) : nullptr;
}

const OpDef* Resolver::FindPythonForm(std::string_view name) const {
  for (const OpDef* def : llvm::reverse(python_operators)) {
    if (def->name == name) return def;
  }
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  const auto found = TheForms().published.find(name);
  return found == TheForms().published.end() ? nullptr : found->second;
}

const CatalogEntry* Resolver::FindOwn(std::string_view name) const {
  if (own_libraries.empty()) return nullptr;
  const CatalogEntry& entry = LookUpOperator(name, own_libraries);
  return entry.has_kernel() ? &entry : nullptr;
}

const CatalogEntry& Resolver::EntryOf(std::string_view name) const {
  const CatalogEntry* own = FindOwn(name);
  return own != nullptr ? *own : LookUpOperator(name);
}

std::vector<const OpDef*> Resolver::List() const {
  std::set<std::string_view> names;
  for (const CatalogEntry* entry : ListCatalog()) names.insert(entry->def.name);
  for (const OpDef* def : ListPythonForms()) names.insert(def->name);
  std::vector<const OpDef*> defs;
  for (const std::string_view name : names) {
    if (const OpDef* def = Find(name)) defs.push_back(def);
  }
  return defs;
}

std::vector<const OpDef*> Resolver::ListPythonForms() const {
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  DefsByName by_name = TheForms().published;
  for (const OpDef* def : python_operators) by_name[def->name] = def;
  const auto defs = llvm::make_second_range(by_name);
  return {defs.begin(), defs.end()};
}

void PublishPythonForm(const OpDef& def) {
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  TheForms().published[def.name] = &def;
}

}  // namespace openatc
