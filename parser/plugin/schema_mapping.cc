#include "parser/plugin/schema_mapping.h"

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "base/quote.h"
#include "base/suggest.h"
#include "parser/plugin/run_plugin.h"
#include "plugin/api/attr_views.h"
#include "plugin/ge/catalog.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/parser_plugin.h"

namespace openatc {
namespace {

// Not all that begin alike: ai.onnx.contrib is where ONNX Runtime's users put their own operators.
constexpr std::string_view kStandardDomains[] = {"ai.onnx.ml", "ai.onnx.training",
                                                 "ai.onnx.preview", "ai.onnx.preview.training"};

Status Undeclared(const GePrototype& prototype, std::string_view name) {
  std::vector<std::string> names;
  names.reserve(prototype.attrs.size());
  for (const GePrototype::Attr& attr : prototype.attrs) names.push_back(attr.name);
  return Invalid("the operator has no attribute {}", Quote(name))
      .Fix(Suggest(name, names, "attributes"));
}

Attribute AsList(const Attribute& value) {
  if (value.kind() == AttrKind::kInt) return std::vector{value.Int()};
  if (value.kind() == AttrKind::kFloat) return std::vector{value.Float()};
  if (value.kind() == AttrKind::kString) return std::vector{value.String()};
  return value;
}

Result<Attribute> FitValue(const Attribute& given, GeAttrType type) {
  const bool is_list = KindOf(type) >= AttrKind::kListInt;
  ASSIGN_OR_RETURN(Attribute value,
                   ConvertAttribute(is_list ? AsList(given) : given, KindOf(type)));
  if (type != GeAttrType::kBool && type != GeAttrType::kListBool) return value;
  const Attribute numbers = AsList(value);
  for (const int64_t number : numbers.Ints()) {
    if (number != 0 && number != 1) return Invalid("{} is no bool", number).Fix("write 0 or 1");
  }
  return value;
}

Status ImportBySchema(ImportContext& c) {
  ASSIGN_OR_RETURN(const ge::Operator op, CreateGeOperator(c.name, c.key.type));
  for (const onnx::AttributeProto& attribute : c.scope().proto().attribute()) {
    if (!attribute.has_g() && !attribute.has_tp() && attribute.graphs().empty()) continue;
    return Invalid("a schema takes no graph or type")
        .At("attribute " + Quote(attribute.name()))
        .Fix("remove the attribute, or map the node with a parser plugin");
  }
  const GePrototype& prototype = ge::HandleAccess::Of(op)->prototype;
  ASSIGN_OR_RETURN(c.attrs, FitAttributes(prototype, c.attrs));
  // RunParserPlugin reads ONNX's type numbers only for a schema.
  if (FindGePieces(c.key.type).schema == nullptr) {
    for (const auto& [name, value] : Attributes(c.attrs)) {
      ASSIGN_OR_RETURN(Attribute ours, RenumberDTypesForGe(value, prototype.FindAttr(name)->type));
      c.attrs.Set(name, std::move(ours));
    }
  }
  return RunParserPlugin({.ge_type = c.key.type}, c);
}

}  // namespace

bool IsFreeName(const OriginKey& key) {
  const auto has_the_name = [&](const OriginMapping* other) {
    return other->key.domain == key.domain && other->key.type == key.type;
  };
  return !llvm::is_contained(kStandardDomains, key.domain) &&
         llvm::none_of(ListOrigins(key.framework), has_the_name);
}

const OriginMapping* FindSchemaMapping(const OriginKey& key) {
  static const OriginMapping mapping{.importer = ImportBySchema};
  const GePieces pieces = FindGePieces(key.type);
  const bool is_declared =
      key.domain == kDirectDomain ? pieces.creator != nullptr : pieces.schema != nullptr;
  return is_declared && IsFreeName(key) ? &mapping : nullptr;
}

Result<Attributes> FitAttributes(const GePrototype& prototype, const Attributes& attrs) {
  Attributes fitted;
  for (const auto& [name, value] : attrs) {
    const GePrototype::Attr* declared = prototype.FindAttr(name);
    if (declared == nullptr) return Undeclared(prototype, name);
    const Result<Attribute> converted = FitValue(value, declared->type);
    RETURN_IF_ERROR(converted.status().At("attribute " + Quote(name)));
    fitted.Set(name, *converted);
  }
  return fitted;
}

}  // namespace openatc
