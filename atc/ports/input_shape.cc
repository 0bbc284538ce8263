#include "atc/ports/input_shape.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace openatc {
namespace {

class ShapeEditor {
 public:
  explicit ShapeEditor(std::vector<ModelInput>& inputs) : inputs_(inputs) {}

  Status Apply(const InputShape& entry) {
    ASSIGN_OR_RETURN(ModelInput * input, Find(entry.input));
    Shape& shape = input->type.shape;
    const int rank = static_cast<int>(entry.axes.size());
    if (shape.has_rank() && shape.rank() != rank) {
      return Invalid("input \"{}\" is {}, but {} dims are given", input->name, input->type, rank)
          .Fix(fmt::format("give it {} dims", shape.rank()));
    }
    if (!shape.has_rank()) shape = Shape::OfRank(rank);
    for (int axis = 0; axis < rank; ++axis) {
      ASSIGN_OR_RETURN(const Dim dim, DimFor(entry.axes[axis], *input, axis));
      shape.Set(axis, dim);
    }
    return OkStatus();
  }

  Status FixOtherInputs() {
    for (ModelInput& input : inputs_) {
      if (edited_.contains(&input)) continue;
      for (int axis = 0; axis < input.type.shape.rank(); ++axis) {
        const auto fixed = sizes_.find(std::string(input.type.shape[axis].name()));
        if (fixed == sizes_.end()) continue;
        const std::set<int64_t>& sizes = fixed->second;
        if (sizes.size() > 1) {
          return Invalid("the dim \"{}\" is set to both {} and {}", fixed->first, *sizes.begin(),
                         *sizes.rbegin())
              .Fix(fmt::format("give it one size, or give the shape of \"{}\" too", input.name));
        }
        input.type.shape.Set(axis, *sizes.begin());
      }
    }
    return OkStatus();
  }

  ShapeEdits Edits() const {
    ShapeEdits edits{.freed = freed_};
    for (const auto& [name, bound] : bounds_) edits.bounds.push_back(bound);
    return edits;
  }

 private:
  Result<ModelInput*> Find(const std::string& name) {
    std::vector<std::string> known;
    for (ModelInput& input : inputs_) {
      known.push_back(fmt::format("\"{}\" {}", input.name, input.type));
      if (input.name != name) continue;
      if (input.type.kind != ValueKind::kTensor) {
        return Invalid("input {} is not a tensor", known.back()).Fix("leave it out of the flag");
      }
      if (!edited_.insert(&input).second) {
        return Invalid("input \"{}\" is given twice", input.name).Fix("keep one of the two");
      }
      return &input;
    }
    return Invalid("the model has no input \"{}\"", name)
        .Fix("choose from its inputs: " + llvm::join(known, ", "));
  }

  Result<Dim> DimFor(const InputShape::Axis& asked, const ModelInput& input, int axis) {
    const Dim declared = input.type.shape[axis];
    const Dim dim = declared.name().empty() ? FreshDim(inputs_, input.name, axis) : declared;
    switch (asked.kind) {
      case InputShape::Axis::Kind::kNamed:
        return Dim::Named(asked.name);
      case InputShape::Axis::Kind::kSize:
        if (!declared.name().empty()) sizes_[std::string(declared.name())].insert(asked.min);
        return asked.min;
      case InputShape::Axis::Kind::kFree:
        freed_.push_back({static_cast<size_t>(&input - inputs_.data()), axis});
        break;
      case InputShape::Axis::Kind::kRange:
        RETURN_IF_ERROR(Bound(std::string(dim.name()), asked.min, asked.max));
    }
    return dim;
  }

  Status Bound(const std::string& name, int64_t min, int64_t max) {
    DimBound& bound = bounds_.try_emplace(name, DimBound{name, min, max}).first->second;
    bound.min = std::max(bound.min, min);
    bound.max = std::min(bound.max, max);
    if (bound.min <= bound.max) return OkStatus();
    return Invalid("no size of the dim \"{}\" is at least {} and at most {}", name, bound.min,
                   bound.max)
        .Fix("write a range as smallest~largest, and let the ranges of one dim overlap");
  }

  std::vector<ModelInput>& inputs_;
  std::set<const ModelInput*> edited_;
  std::map<std::string, std::set<int64_t>> sizes_;  // that named dims were set to
  std::map<std::string, DimBound> bounds_;
  std::vector<InputAxis> freed_;
};

}  // namespace

Result<ShapeEdits> ApplyInputShapes(ArrayRef<InputShape> shapes, std::vector<ModelInput>& inputs) {
  ShapeEditor editor(inputs);
  for (const InputShape& entry : shapes) RETURN_IF_ERROR(editor.Apply(entry));
  RETURN_IF_ERROR(editor.FixOtherInputs());
  return editor.Edits();
}

}  // namespace openatc
