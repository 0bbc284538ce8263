#include "atc/ports/gears.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace openatc {
namespace {

Dim DimAt(const std::vector<ModelInput>& inputs, InputAxis place) {
  return inputs[place.input].type.shape[place.axis];
}

std::vector<InputAxis> FreeDims(const std::vector<ModelInput>& inputs) {
  std::vector<InputAxis> places;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = inputs[i].type;
    for (int axis = 0; type.is_tensor() && axis < type.shape.rank(); ++axis) {
      if (!type.shape[axis].is_constant()) places.push_back({i, axis});
    }
  }
  return places;
}

// A batch or an image size serves each input that has any -1. Dims serve all inputs together.
Status CheckCounts(const Gears& gears, ArrayRef<InputAxis> freed,
                   const std::vector<ModelInput>& inputs) {
  const size_t width = gears.choices[0].size();
  const auto misfit = [&](std::string_view holder, size_t count) {
    return Invalid("a choice has {} sizes, but {} has {} dims of -1", width, holder, count)
        .Fix("in --input_shape, write -1 for each dim that the gears fill, and fix the others");
  };
  if (freed.empty() || gears.kind == Gears::Kind::kDims) {
    return freed.size() == width ? OkStatus() : misfit("the model", freed.size());
  }
  for (const InputAxis place : freed) {
    const size_t count =
        llvm::count_if(freed, [&](InputAxis other) { return other.input == place.input; });
    if (count != width) return misfit(fmt::format("\"{}\"", inputs[place.input].name), count);
  }
  return OkStatus();
}

size_t FirstEqualColumn(const Gears& gears, size_t column) {
  size_t first = 0;
  const auto differ = [&](const auto& choice) { return choice[first] != choice[column]; };
  while (llvm::any_of(gears.choices, differ)) ++first;
  return first;
}

}  // namespace

std::string_view FlagOf(Gears::Kind kind) {
  if (kind == Gears::Kind::kBatch) return "--dynamic_batch_size";
  return kind == Gears::Kind::kImageSize ? "--dynamic_image_size" : "--dynamic_dims";
}

Result<GearColumns> AssignGearColumns(const Gears& gears, std::vector<InputAxis> freed,
                                      std::vector<ModelInput>& inputs) {
  const std::vector<InputAxis> all = FreeDims(inputs);
  if (freed.empty()) freed = all;
  RETURN_IF_ERROR(CheckCounts(gears, freed, inputs));

  const std::vector<ModelInput> declared = inputs;
  GearColumns columns;
  std::map<size_t, Dim> dims;  // by column
  for (const InputAxis place : all) {
    ModelInput& input = inputs[place.input];
    const Dim dim = DimAt(declared, place);
    auto source = llvm::find(freed, place);
    if (source == freed.end()) {
      source = llvm::find_if(freed, [&](InputAxis other) { return DimAt(declared, other) == dim; });
    }
    if (source == freed.end()) {
      return Invalid("no gear fills dim {} of \"{}\" {}", place.axis, input.name, input.type)
          .Fix("give it a size or -1 in --input_shape");
    }
    const size_t column =
        FirstEqualColumn(gears, (source - freed.begin()) % gears.choices[0].size());
    if (!dims.contains(column)) {
      dims[column] = columns.contains(dim.name()) ? FreshDim(inputs, input.name, place.axis) : dim;
      columns.emplace(dims[column].name(), column);
    }
    input.type.shape.Set(place.axis, dims[column]);
  }
  return columns;
}

GearColumns GearColumnsOf(const Program& program) {
  GearColumns columns;
  for (const Gears::Place& place : program.gears.dims) {
    const Shape& shape = program.graph->inputs()[place.input]->shape();
    columns.emplace(shape[static_cast<int>(place.axis)].name(), place.column);
  }
  return columns;
}

std::vector<Gears::Place> FindGearDims(const Graph& graph, const GearColumns& columns) {
  std::vector<Gears::Place> places;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Type& type = graph.inputs()[i]->type;
    for (int axis = 0; type.is_tensor() && axis < type.shape.rank(); ++axis) {
      const auto column = columns.find(type.shape[axis].name());
      if (column != columns.end()) places.push_back({i, static_cast<size_t>(axis), column->second});
    }
  }
  return places;
}

}  // namespace openatc
