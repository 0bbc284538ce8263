// What the templates know of an operator. Each text in it is fit for the place that its name tells,
// so a template needs no escaping of its own.
#pragma once

#include "tools/opptool/scaffold/operator_spec.h"
#include "tools/opptool/scaffold/render.h"

namespace openatc::scaffold {

Facts FactsOf(const OperatorSpec& op);

const Facts& Spelling(const Attr& attr);
// Whether a shape rule reads this input's dims, or this attribute.
bool IsInRule(const OperatorSpec& op, DimRule::Kind kind, std::optional<int> index = std::nullopt);

}  // namespace openatc::scaffold
