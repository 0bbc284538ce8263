// What the templates know of an operator. Each text in it is fit for the place that its name tells,
// so a template needs no escaping of its own.
#pragma once

#include "tools/opptool/scaffold/operator_spec.h"
#include "tools/opptool/scaffold/render.h"

namespace openatc::scaffold {

Facts FactsOf(const OperatorSpec& op);

const Facts& Spelling(const Attr& attr);
// Whether a shape rule needs more than the inputs' shapes: an attribute, or the number of outputs.
bool RuleNeedsNode(const OperatorSpec& op);
// Whether the C++ form of a shape rule calls what shape_math.h has.
bool RuleNeedsMath(const OperatorSpec& op);

}  // namespace openatc::scaffold
