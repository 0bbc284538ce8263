// The shapes that a node declares (declared_outputs.h), once its images have their channels last.
#pragma once

#include <string_view>

#include "graph/ir/ir.h"
#include "register/definition/declared_outputs.h"

namespace openatc {

inline constexpr std::string_view kDeclaredShapesAttr = "ge.output_shapes";

// `inputs` replace those of the node. Each that is another value has been given `rank` axes, as by
// broadcasting, and has its axis 1 at the end. So has each output of that rank.
void MoveDeclaredAxes(const Node& node, ArrayRef<Value*> inputs, int rank, Attributes& attrs);

// The way back, for the shapes in the attribute `name`, if there is one. Axis i of each input and
// output with the rank of `order` becomes axis order[i].
void RestoreAxesOfShapes(std::string_view name, InputTypes inputs, ArrayRef<int> order,
                         Attributes& attrs);

}  // namespace openatc
