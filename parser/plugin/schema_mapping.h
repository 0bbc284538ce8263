// The way of an ONNX node to an operator that has a schema, and so needs no parser plugin.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/attribute.h"
#include "register/ge/handles.h"
#include "register/origin.h"

namespace openatc {

// In this domain a node reaches any GE operator of its name, also one that a REG_OP declares.
inline constexpr std::string_view kDirectDomain = "openatc";

// Null unless a schema has the operator's name, and neither ONNX, an importer nor a parser plugin
// has a meaning for that name in that domain, at any version.
const OriginMapping* FindSchemaMapping(const OriginKey& key);

// Each in the kind that the prototype declares. An int serves as a float or a bool, and one value
// as a list. Other mismatches are refused, as are attributes that the prototype lacks.
Result<Attributes> FitAttributes(const GePrototype& prototype, const Attributes& attrs);

}  // namespace openatc
