#include "parser/onnx/unknown_operators.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cstddef>
#include <map>

#include "base/error_number.h"
#include "base/printable.h"
#include "base/quote.h"
#include "base/shell_quote.h"
#include "base/suggest.h"
#include "plugin/catalog.h"

namespace openatc {
namespace {

using Mappings = std::vector<const OriginMapping*>;

constexpr size_t kMaxNearMatches = 3;

bool IsSameOperator(const OriginKey& a, const OriginKey& b) {
  return a.domain == b.domain && a.type == b.type;
}

std::vector<std::string> RegisteredVersions(const OriginKey& key, const Mappings& mappings) {
  std::vector<std::string> versions;
  for (const OriginMapping* mapping : mappings) {
    if (!IsSameOperator(mapping->key, key)) continue;
    const std::string version =
        fmt::format("{}{}", mapping->key.version, mapping->plugin ? "" : " and later");
    if (!llvm::is_contained(versions, version)) versions.push_back(version);
  }
  return versions;
}

// The same type in another domain, and types that differ by a slip of the pen. Closest first.
std::vector<std::string> NearMatches(const OriginKey& key, const Mappings& mappings) {
  const std::string type = llvm::StringRef(key.type).lower();
  std::multimap<size_t, std::string> by_distance;
  const OriginKey* previous = &key;
  for (const OriginMapping* mapping : mappings) {
    const OriginKey& other = mapping->key;
    if (IsSameOperator(other, key) || IsSameOperator(other, *previous)) continue;
    previous = &other;
    const size_t distance =
        llvm::StringRef(type).edit_distance(llvm::StringRef(other.type).lower());
    if (distance <= 1 + type.size() / 5) by_distance.emplace(distance, other.ToString());
  }
  std::vector<std::string> matches;
  for (const auto& [distance, origin] : by_distance) {
    if (matches.size() < kMaxNearMatches) matches.push_back(origin);
  }
  return matches;
}

// Kernels that no parser plugin leads to, and whose names have the node's type in them, or are in
// it.
std::string UnmappedKernels(const OriginKey& key, const Mappings& mappings) {
  std::string lines;
  for (const CatalogEntry* entry : ListCatalog()) {
    if (!entry->has_kernel() || entry->def.maps_by_name) continue;
    const std::string& type = entry->def.name;
    const auto leads_there = [&](const OriginMapping* mapping) { return mapping->target == type; };
    const bool is_alike = llvm::StringRef(type).contains_insensitive(key.type) ||
                          llvm::StringRef(key.type).contains_insensitive(type);
    if (!is_alike || llvm::any_of(mappings, leads_there)) continue;
    lines += fmt::format("      {} has a kernel in {}, but no parser plugin{}\n", type,
                         entry->def.package, !entry->is_declared ? " and no REG_OP prototype" : "");
  }
  return lines;
}

// Schemas and classes that the node would have reached under another name, or in another domain.
std::string NearSchemas(const Resolver& resolver, const OriginKey& key) {
  constexpr std::string_view kOnlyIfFree = "this node only in a domain where the name is free";
  if (const OpDef* python = resolver.FindPythonForm(key.type);
      python != nullptr && key.framework == Framework::kOnnx) {
    return fmt::format("      the class at {} takes {}\n", python->place, kOnlyIfFree);
  }
  std::vector<std::string> names;
  for (const CatalogEntry* entry : ListCatalog()) {
    if (entry->has_kernel() && entry->def.maps_by_name) names.push_back(entry->def.name);
  }
  const std::optional<std::string> name = NearestName(key.type, names);
  if (!name) return "";
  return fmt::format("      the schema {} in {} takes {}\n", *name,
                     PackageLabel(LookUpOperator(*name).def.rule_libraries[0]),
                     *name == key.type ? kOnlyIfFree : "only nodes of exactly that name");
}

std::string Detail(std::string_view label, const std::vector<std::string>& items) {
  return items.empty() ? "" : fmt::format("      {}: {}\n", label, llvm::join(items, ", "));
}

// ONNX Runtime's highest level of optimisation writes these, for the machine that it runs on.
bool HasPrivateLayout(const UnknownOperator& op) {
  const OriginKey& key = op.key;
  return key.domain == "com.microsoft.nchwc" || key.domain == "com.ms.internal.nhwc" ||
         (key.domain == "com.microsoft" && key.type.starts_with("Nhwc"));
}

std::string OnnxRemedy(const std::vector<UnknownOperator>& unknown, const std::string& path) {
  if (llvm::any_of(unknown, HasPrivateLayout)) {
    return "ONNX Runtime saved this graph in its private layouts for one machine. Compile the "
           "original model, or save it again at the extended level "
           "(graph_optimization_level = ORT_ENABLE_EXTENDED, or opt_level=2 in its optimizer)";
  }
  return fmt::format(
      "put a package whose parser plugin has each of these strings as an OriginOpType on "
      "ASCEND_CUSTOM_OPP_PATH, or export the model with standard operators. To start such a "
      "package, {}run:\n    opptool new --model={} custom_ops",
      path.empty() ? "save the model as model.onnx and " : "",
      path.empty() ? "model.onnx" : ShellQuote(path));
}

std::string CaffeRemedy(const std::string& path, const std::string& weights) {
  return fmt::format(
      "put a package whose parser plugin has FrameworkType(domi::CAFFE) and this OriginOpType on "
      "ASCEND_CUSTOM_OPP_PATH, make it a Custom layer, or end the model before it with "
      "--out_nodes. To start such a package, run:\n    opptool new --model={}{} custom_ops",
      path.empty() ? "net.prototxt" : ShellQuote(path),
      weights.empty() ? "" : " --weight=" + ShellQuote(weights));
}

}  // namespace

Status ReportUnknownOperators(const Resolver& resolver, const std::vector<UnknownOperator>& unknown,
                              const std::string& path, const std::string& weights) {
  const bool is_caffe = !unknown.empty() && unknown[0].key.framework == Framework::kCaffe;
  const Mappings mappings = ListOrigins(is_caffe ? Framework::kCaffe : Framework::kOnnx);
  std::string list;
  for (const UnknownOperator& op : unknown) {
    list += fmt::format("    {}: {} {} {}{}\n", Printable(op.key.ToString()), op.num_nodes,
                        op.num_nodes == 1 ? "node," : "nodes, such as", Quote(op.first_node),
                        is_caffe ? fmt::format(" on line {}", op.first_line) : "");
    list += Detail("registered versions", RegisteredVersions(op.key, mappings));
    list += Detail("near matches", NearMatches(op.key, mappings));
    list += UnmappedKernels(op.key, mappings);
    if (!is_caffe) list += NearSchemas(resolver, op.key);
  }
  return Numbered(ErrorNumber::kUnknownOperator,
                  Invalid("{} operator{} neither built in nor registered by a plugin:\n{}{}",
                          unknown.size(), unknown.size() == 1 ? " is" : "s are", list,
                          DescribePackageSearch()))
      .Fix(is_caffe ? CaffeRemedy(path, weights) : OnnxRemedy(unknown, path));
}

}  // namespace openatc
