// The params of a Custom layer.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "parser/caffe/prototxt.h"

namespace openatc::caffe {

// Reads "'size': 10 \n 'mode': 'fast'". The values are Python's literals, and nothing is evaluated.
// As attributes, None is absent, nested lists are flat, and what else fits none is its JSON text.
Result<Attributes> ParseLiterals(std::string_view text);

// Scalars as one attribute. Truth values are integers, and other words are text.
Result<Attribute> AttributeOf(ArrayRef<Field> values, bool is_list);

}  // namespace openatc::caffe
