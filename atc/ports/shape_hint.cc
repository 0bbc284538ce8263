#include "atc/ports/shape_hint.h"

#include <vector>

#include "atc/ports/input_shape.h"
#include "base/quote.h"

namespace openatc {

Result<DimHints> ResolveShapeHint(ArrayRef<InputShape> shapes, const Graph& graph) {
  std::vector<ModelInput> hinted;
  for (const Value* input : graph.inputs()) hinted.push_back({input->name, input->type});
  RETURN_IF_ERROR(ApplyInputShapes(shapes, hinted).status());
  DimHints hints;
  for (size_t i = 0; i < hinted.size(); ++i) {
    const Shape& free = graph.inputs()[i]->shape();
    const Shape& likely = hinted[i].type.shape;
    if (ProvablyDiffer(free, likely)) {
      return Invalid("input {} is {}, which {} does not fit", Quote(hinted[i].name), free, likely)
          .Fix("give the fixed dims as they are, and a likely size for each free one");
    }
    for (int axis = 0; axis < free.rank(); ++axis) {
      if (free[axis].name().empty() || !likely[axis].is_constant()) continue;
      hints.sizes[std::string(free[axis].name())] = likely[axis].value();
    }
  }
  return hints;
}

}  // namespace openatc
