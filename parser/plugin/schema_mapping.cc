#include "parser/plugin/schema_mapping.h"

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "base/quote.h"
#include "base/suggest.h"
#include "parser/plugin/run_plugin.h"
#include "plugin/catalog.h"
#include "plugin/ge/parser_plugin.h"

namespace openatc {
namespace {

// Not all that begin alike: ai.onnx.contrib is where ONNX Runtime's users put their own operators.
constexpr std::string_view kStandardDomains[] = {"ai.onnx.ml", "ai.onnx.training",
                                                 "ai.onnx.preview", "ai.onnx.preview.training"};

Status Undeclared(const OpDef& prototype, std::string_view name) {
  std::vector<std::string> names;
  names.reserve(prototype.attrs.size());
  for (const AttrDef& attr : prototype.attrs) names.push_back(attr.name);
  return Invalid("the operator has no attribute {}", Quote(name))
      .Fix(Suggest(name, names, "attributes"));
}

// An int serves as a float or a bool, and one value as a list.
Result<Attribute> FitValue(const Attribute& given, AttrType type) {
  const bool is_list = KindOf(type) >= AttrKind::kListInt;
  ASSIGN_OR_RETURN(Attribute value,
                   ConvertAttribute(is_list ? AsList(given) : given, KindOf(type)));
  if (!HoldsBools(type)) return value;
  const Attribute numbers = AsList(value);
  for (const int64_t number : numbers.Ints()) {
    if (number != 0 && number != 1) return Invalid("{} is no bool", number).Fix("write 0 or 1");
  }
  return value;
}

Status ImportBySchema(ImportContext& c) {
  for (const onnx::AttributeProto& attribute : c.scope().proto().attribute()) {
    if (!attribute.has_g() && !attribute.has_tp() && attribute.graphs().empty()) continue;
    return Invalid("a schema takes no graph or type")
        .At("attribute " + Quote(attribute.name()))
        .Fix("remove the attribute, or map the node with a parser plugin");
  }
  const CatalogEntry& entry = LookUpOperator(c.key.type);
  const OpDef& def = entry.def;
  for (const auto& [name, given] : Attributes(c.attrs)) {
    const AttrDef* declared = def.FindAttr(name);
    if (declared == nullptr && entry.takes_any_attribute) continue;
    if (declared == nullptr) return Undeclared(def, name);
    Result<Attribute> value = FitValue(given, declared->type());
    // RunParserPlugin reads ONNX's type numbers only for a schema.
    if (value.ok() && !def.maps_by_name) value = ToStoredDTypes(*value, declared->type());
    RETURN_IF_ERROR(value.status().At("attribute " + Quote(name)));
    c.attrs.Set(name, *value);
  }
  return RunParserPlugin({.ge_type = c.key.type}, c);
}

}  // namespace

Attribute AsList(const Attribute& value) {
  if (value.kind() == AttrKind::kInt) return std::vector{value.Int()};
  if (value.kind() == AttrKind::kFloat) return std::vector{value.Float()};
  if (value.kind() == AttrKind::kString) return std::vector{value.String()};
  return value;
}

bool IsFreeName(const OriginKey& key) {
  const auto has_the_name = [&](const OriginMapping* other) {
    return other->key.domain == key.domain && other->key.type == key.type && !other->is_withdrawn;
  };
  return !llvm::is_contained(kStandardDomains, key.domain) &&
         llvm::none_of(ListOrigins(key.framework), has_the_name);
}

const OriginMapping* FindSchemaMapping(const OriginKey& key) {
  static const OriginMapping mapping{.importer = ImportBySchema};
  const CatalogEntry& entry = LookUpOperator(key.type);
  const bool is_reached = key.domain == kDirectDomain ? entry.is_declared : entry.def.maps_by_name;
  return is_reached && IsFreeName(key) ? &mapping : nullptr;
}

}  // namespace openatc
