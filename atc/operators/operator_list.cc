#include "atc/operators/operator_list.h"

#include <map>
#include <utility>

#include "base/quote.h"
#include "base/suggest.h"
#include "parser/onnx/signatures.h"
#include "parser/plugin/schema_mapping.h"
#include "plugin/catalog.h"
#include "plugin/origin.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

ListedOperator OfImporter(const OriginKey& key) {
  // Another vendor's operator may have one of ONNX's names, with other ports.
  const bool is_standard = key.domain.starts_with(kOnnxDomain);
  const OpDef* ours = is_standard ? FindBuiltIn(key.type) : nullptr;
  ListedOperator op{.source = ours ? OperatorSource::kBuiltIn : OperatorSource::kExpansion,
                    .domain = key.domain,
                    .def = ours ? *ours : OpDef{.name = key.type}};
  op.has_signature = ApplyOnnxSignature(key.domain, op.def) || ours != nullptr;
  return op;
}

// Its callbacks may give the node any ports and attributes.
ListedOperator OfParserPlugin(const OriginMapping& mapping) {
  return {.source = OperatorSource::kParserPlugin,
          .domain = mapping.key.domain,
          .def = {.name = mapping.key.type, .library = mapping.library},
          .has_signature = false,
          .target = mapping.target};
}

ListedOperator OfCustom(const Resolver& resolver, const OpDef& def) {
  ListedOperator op{.source = OperatorSource::kCustom,
                    .domain = std::string(kDirectDomain),
                    .versions = {1},
                    .def = def,
                    .shadowed = resolver.EntryOf(def.name).shadowed};
  // The number of a port's values is filled in where a node leaves it out.
  for (const PortDef& port : llvm::concat<const PortDef>(def.inputs, def.outputs)) {
    for (AttrDef& attr : op.def.attrs) attr.is_required &= attr.name != port.count;
  }
  const OpDef* python = resolver.FindPythonForm(def.name);
  if (python == nullptr || python == &def) return op;
  op.shadowed.push_back(python->library);
  // The class declares what a bare kernel or a layer does not, and nodes are checked against it.
  op.def = *python;
  op.def.library = def.library;
  op.def.kernels = def.kernels;
  return op;
}

// Mappings come by version and then by rank, so the first of a version hides the other plugins.
void AddMappings(ArrayRef<const OriginMapping*> mappings, std::vector<ListedOperator>& list) {
  std::map<std::string, ListedOperator> by_library;
  const OriginMapping* winner = nullptr;
  for (const OriginMapping* mapping : mappings) {
    const bool is_plugin = mapping->plugin != nullptr;
    const std::string source = is_plugin ? "plugin " + mapping->library : "";
    if (winner != nullptr && winner->key.version == mapping->key.version && is_plugin) {
      std::vector<std::string>& hidden = by_library["plugin " + winner->library].shadowed;
      if (mapping->library != winner->library && !llvm::is_contained(hidden, mapping->library)) {
        hidden.push_back(mapping->library);
      }
      continue;
    }
    if (is_plugin) winner = mapping;
    if (!by_library.contains(source)) {
      by_library[source] = is_plugin ? OfParserPlugin(*mapping) : OfImporter(mapping->key);
    }
    by_library[source].versions.push_back(mapping->key.version);
  }
  for (auto& [source, op] : by_library) {
    if (op.is_loaded() && by_library.contains(""))
      op.shadowed.emplace_back("the built-in importer");
    list.push_back(std::move(op));
  }
}

}  // namespace

int ListedOperator::Precedence() const {
  if (is_loaded()) return source == OperatorSource::kCustom ? 0 : 1;
  return domain == kOnnxDomain ? 2 : 3;
}

std::string ListedOperator::SourceText() const {
  if (!is_loaded()) return source == OperatorSource::kBuiltIn ? "built in" : "expansion";
  return def.library.empty() ? "the application" : def.library;
}

Result<std::vector<ListedOperator>> ListAllOperators(const Resolver& resolver) {
  SurveyPackages(resolver);
  std::map<std::pair<std::string, std::string>, std::vector<const OriginMapping*>> by_name;
  for (const OriginMapping* mapping : ListOrigins(Framework::kOnnx)) {
    by_name[{mapping->key.domain, mapping->key.type}].push_back(mapping);
  }
  std::vector<ListedOperator> list;
  for (const auto& [name, mappings] : by_name) AddMappings(mappings, list);
  for (ListedOperator& op : list) {
    const OpDef* runs = op.target.empty() ? nullptr : resolver.Find(op.target);
    if (runs != nullptr) op.def.kernels = runs->kernels;
  }
  for (const OpDef* def : resolver.List()) list.push_back(OfCustom(resolver, *def));
  return list;
}

std::vector<const ListedOperator*> OperatorsNamed(const std::vector<ListedOperator>& operators,
                                                  std::string_view name) {
  std::vector<const ListedOperator*> named;
  for (const ListedOperator& op : operators) {
    if (op.def.name == name || op.FullName() == name) named.push_back(&op);
  }
  llvm::stable_sort(named, [](auto* a, auto* b) { return a->Precedence() < b->Precedence(); });
  return named;
}

Result<ListedOperator> FindOperator(const Resolver& resolver, std::string_view name) {
  ASSIGN_OR_RETURN(const std::vector<ListedOperator> operators, ListAllOperators(resolver));
  const std::vector<const ListedOperator*> named = OperatorsNamed(operators, name);
  if (!named.empty()) return *named[0];
  std::vector<std::string> names;
  names.reserve(operators.size());
  const bool has_domain = name.find("::") != std::string_view::npos;
  for (const ListedOperator& op : operators)
    names.push_back(has_domain ? op.FullName() : op.def.name);
  const std::optional<std::string> nearest = NearestName(name, names);
  return Error(Code::kNotFound, "there is no operator {}\n{}", Quote(name), DescribePackageSearch())
      .Fix(nearest ? fmt::format("did you mean {}?", *nearest)
                   : "put its package on ASCEND_CUSTOM_OPP_PATH; opptool list shows what there is");
}

}  // namespace openatc
