// The way of an ONNX node to an operator that has a schema, and so needs no parser plugin.
#pragma once

#include <string_view>

#include "graph/ir/attribute.h"
#include "plugin/origin.h"

namespace openatc {

// In this domain a node reaches any GE operator of its name, also one that a REG_OP declares.
inline constexpr std::string_view kDirectDomain = "openatc";

// Whether neither ONNX, an importer nor a parser plugin has a meaning for the name in that domain,
// at any version. Only such a node reaches an operator by its name alone.
bool IsFreeName(const OriginKey& key);

// Null unless a schema has the operator's name, and that is free.
const OriginMapping* FindSchemaMapping(const OriginKey& key);

// A list of one, for a number or a text. Anything else stays as it is.
Attribute AsList(const Attribute& value);

}  // namespace openatc
