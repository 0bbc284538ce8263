#include "parser/onnx/region.h"

#include <utility>

namespace openatc {

Region::Region(Graph& graph, Region& parent, std::vector<Value*>& captures, bool hides_shapes)
    : graph_(graph),
      parent_(&parent),
      captures_(&captures),
      num_own_inputs_(graph.inputs().size()),
      hides_shapes_(hides_shapes) {
  AddCaptureInputs();
}

Value* Region::Bring(Value* value, const Region& owner) {
  if (&owner == this || value == nullptr) return value;
  CHECK_THAT(parent_ != nullptr);
  return Capture(parent_->Bring(value, owner));
}

Value* Region::Capture(Value* outer) {
  if (Value* known = stand_ins_.lookup(outer)) return known;
  // Small integer constants may have been folded from shapes.
  const bool is_hidden = hides_shapes_ && TracksElements(outer->dtype(), outer->shape());
  if (outer->constant() != nullptr && !is_hidden) {
    return stand_ins_[outer] = graph_.AddConstant(*outer->constant(), outer->name);
  }
  captures_->push_back(outer);
  AddCaptureInputs();
  return stand_ins_.lookup(outer);
}

void Region::AddCaptureInputs() {
  for (size_t i = graph_.inputs().size() - num_own_inputs_; i < captures_->size(); ++i) {
    Value* outer = (*captures_)[i];
    Type type = outer->type;
    if (hides_shapes_) {
      type.shape = Shape::Unranked();
      type.elements.reset();
    }
    stand_ins_[outer] = graph_.AddInput(outer->name, std::move(type));
  }
}

}  // namespace openatc
