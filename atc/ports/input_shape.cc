#include "atc/ports/input_shape.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "atc/options/flag_text.h"

namespace openatc {
namespace {

using llvm::StringRef;

constexpr std::string_view kSyntax =
    "write it as in --input_shape=\"image:1,3,224,224;ids:1~8,-1\"";

bool IsIdentifier(StringRef text) {
  return !text.empty() && llvm::isAlpha(text[0]) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

Result<int64_t> ReadSize(StringRef text) {
  int64_t size = 0;
  if (text.trim().getAsInteger(10, size) || size < 0) {
    return Invalid("\"{}\" is not a size, a range, a name or -1", text.str()).Fix(kSyntax);
  }
  return size;
}

class ShapeEditor {
 public:
  explicit ShapeEditor(std::vector<ModelInput>& inputs) : inputs_(inputs) {}

  // "NAME:DIMS", in which the name may have colons of its own.
  Status Apply(StringRef entry) {
    if (!entry.contains(':')) return Invalid("\"{}\" has no colon", entry.str()).Fix(kSyntax);
    auto [name, sizes] = entry.rsplit(':');
    sizes = sizes.trim();
    if (sizes.startswith("[") && sizes.endswith("]")) sizes = sizes.drop_front().drop_back();
    ASSIGN_OR_RETURN(ModelInput * input, Find(name.trim()));
    SmallVector<StringRef> fields;
    if (!sizes.trim().empty()) sizes.split(fields, ',');

    Shape& shape = input->type.shape;
    const int rank = static_cast<int>(fields.size());
    if (shape.has_rank() && shape.rank() != rank) {
      return Invalid("input \"{}\" is {}, but {} dims are given", input->name, input->type, rank)
          .Fix(fmt::format("give it {} dims", shape.rank()));
    }
    if (!shape.has_rank()) shape = Shape::OfRank(rank);
    for (int axis = 0; axis < rank; ++axis) {
      ASSIGN_OR_RETURN(const Dim dim, ReadDim(fields[axis].trim(), *input, axis));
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
  Result<ModelInput*> Find(StringRef name) {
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
    return Invalid("the model has no input \"{}\"", name.str())
        .Fix("choose from its inputs: " + llvm::join(known, ", "));
  }

  Result<Dim> ReadDim(StringRef field, const ModelInput& input, int axis) {
    const Dim declared = input.type.shape[axis];
    const Dim dim = declared.name().empty() ? FreshDim(inputs_, input.name, axis) : declared;
    if (field == "-1") {
      freed_.push_back({static_cast<size_t>(&input - inputs_.data()), axis});
      return dim;
    }
    if (IsIdentifier(field)) return Dim::Named(field);
    if (!field.contains('~')) {
      ASSIGN_OR_RETURN(const int64_t size, ReadSize(field));
      if (!declared.name().empty()) sizes_[std::string(declared.name())].insert(size);
      return size;
    }
    ASSIGN_OR_RETURN(const int64_t min, ReadSize(field.split('~').first));
    const StringRef last = field.split('~').second.trim();
    ASSIGN_OR_RETURN(const int64_t max, last == "-1" ? DimBound::kNoLimit : ReadSize(last));
    RETURN_IF_ERROR(Bound(std::string(dim.name()), min, max));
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

Result<ShapeEdits> ApplyInputShapes(std::string_view text, std::vector<ModelInput>& inputs) {
  ShapeEditor editor(inputs);
  for (const StringRef entry : SplitList(text, ';')) RETURN_IF_ERROR(editor.Apply(entry));
  RETURN_IF_ERROR(editor.FixOtherInputs());
  return editor.Edits();
}

}  // namespace openatc
