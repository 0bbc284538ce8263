#include "atc/operator_list.h"

#include <map>
#include <tuple>
#include <utility>

#include "register/origin.h"
#include "register/packages.h"
#include "register/registry.h"

namespace openatc {
namespace {

void AppendItem(std::string& list, std::string_view item, std::string_view separator = ", ") {
  list.append(list.empty() ? "" : separator).append(item);
}

// Whole families by their name, and then the rest.
std::string Abbreviate(TypeSet types) {
  constexpr std::pair<std::string_view, TypeSet> kFamilies[] = {{"any", kAllTypes},
                                                                {"floats", kFloatTypes},
                                                                {"integers", kIntegerTypes},
                                                                {"8-bit floats", kFloat8Types}};
  std::vector<DType> rest;
  for (int number = 1; number < kNumDTypes; ++number) {
    if (types.Has(static_cast<DType>(number))) rest.push_back(static_cast<DType>(number));
  }
  std::string text;
  for (const auto& [name, family] : kFamilies) {
    TypeSet covered;
    std::vector<DType> others;
    for (const DType dtype : rest) {
      if (family.Has(dtype)) {
        covered = {covered, dtype};
      } else {
        others.push_back(dtype);
      }
    }
    if (covered.ToString() != family.ToString()) continue;
    AppendItem(text, name);
    rest = std::move(others);
  }
  for (const DType dtype : rest) AppendItem(text, NameOf(dtype));
  return text;
}

ListedOperator Describe(const OriginMapping& mapping) {
  ListedOperator entry{
      .domain = mapping.key.domain, .type = mapping.key.type, .source = mapping.library};
  if (mapping.importer == nullptr) return entry;
  const OpDef* def =
      mapping.key.domain == "com.microsoft" ? nullptr : FindOp(OpSet::kBuiltin, entry.type);
  entry.source = def != nullptr ? "built in" : "expansion";
  if (def == nullptr) return entry;
  for (const auto& [symbol, types] : def->symbols)
    AppendItem(entry.types, symbol + ": " + Abbreviate(types), "; ");
  return entry;
}

}  // namespace

Result<std::vector<ListedOperator>> ListOnnxOperators() {
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile));
  std::map<std::tuple<std::string, std::string, std::string>, ListedOperator> entries;
  for (const OriginMapping* mapping : ListOrigins(Framework::kOnnx)) {
    const auto place = entries.try_emplace(
        {mapping->key.domain, mapping->key.type, mapping->library}, Describe(*mapping));
    AppendItem(place.first->second.versions, std::to_string(mapping->key.version));
  }
  std::vector<ListedOperator> list;
  list.reserve(entries.size());
  for (auto& entry : entries) list.push_back(std::move(entry.second));
  return list;
}

}  // namespace openatc
