#include "tools/omtool/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "base/file.h"
#include "base/log.h"
#include "base/quote.h"
#include "graph/data/scalar.h"
#include "io/formats.h"
#include "runtime/input_check.h"

namespace openatc::omtool {
namespace {

std::string PlaceOf(const Value& input) { return "input " + Quote(input.name); }

Result<Datum> ReadInput(const std::string& path, const Value& input) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  Result<Datum> datum = ParseDataFile(path, file, input.type);
  if (!datum.ok()) return datum.status().At(PlaceOf(input)).At(path);
  return datum;
}

// Names and paths may both have "=" in them, so try each as the separator.
Result<std::optional<int>> NamedInput(const LoadedModel& model, const std::string& argument) {
  Status unknown_name;
  for (size_t end = argument.size(); end-- > 0;) {
    if (argument[end] != '=') continue;
    const Result<int> index = model.InputIndex(argument.substr(0, end));
    if (index.ok()) return std::optional(*index);
    unknown_name = index.status();
  }
  if (!unknown_name.ok() && access(argument.c_str(), F_OK) != 0) return unknown_name;
  return std::optional<int>();
}

Result<std::vector<std::optional<std::string>>> AssignFiles(const LoadedModel& model,
                                                            ArrayRef<std::string> arguments) {
  const ArrayRef<Value*> inputs = model.graph().inputs();
  if (arguments.size() > inputs.size()) {
    return Invalid("{} files were given, and the model has {} inputs", arguments.size(),
                   inputs.size())
        .Fix("give these: " + DescribeInputs(model.graph()));
  }
  std::vector<std::optional<std::string>> paths(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    ASSIGN_OR_RETURN(const std::optional<int> index, NamedInput(model, argument));
    if (!index) {
      unnamed.push_back(argument);
    } else if (paths[*index]) {
      return Invalid("it is given twice").At(PlaceOf(*inputs[*index])).Fix("give one file for it");
    } else {
      paths[*index] = argument.substr(inputs[*index]->name.size() + 1);
    }
  }
  for (std::string& path : unnamed) *std::find(paths.begin(), paths.end(), std::nullopt) = path;
  return paths;
}

int64_t SmallestSize(const Program& program, Dim dim) {
  if (dim.is_constant()) return dim.value();
  for (const DimBound& bound : program.dim_bounds) {
    if (bound.name == dim.name()) return std::min(std::max<int64_t>(bound.min, 1), bound.max);
  }
  return 1;
}

// Integers are 1, which suits a token, a mask and a length alike.
Result<Tensor> Generate(const Program& program, const Type& type) {
  if (!type.is_tensor() || !type.shape.has_rank() || !kRealTypes.Has(type.dtype)) {
    return Invalid("a value of {} cannot be made up", type).Fix("give a file for it: NAME=FILE");
  }
  Dims dims;
  for (const Dim dim : type.shape) dims.push_back(SmallestSize(program, dim));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type.dtype, dims));
  std::minstd_rand engine;
  std::uniform_real_distribution<double> uniform;
  const bool is_float = kFloatTypes.Has(type.dtype);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    WriteDouble(type.dtype, tensor.raw(), i, is_float ? uniform(engine) : 1);
  }
  return tensor;
}

}  // namespace

Result<std::vector<Datum>> ReadInputs(const LoadedModel& model, ArrayRef<std::string> arguments) {
  ASSIGN_OR_RETURN(const auto paths, AssignFiles(model, arguments));
  std::vector<Datum> inputs(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i]) continue;
    ASSIGN_OR_RETURN(inputs[i], ReadInput(*paths[i], *model.graph().inputs()[i]));
  }
  return inputs;
}

Status GenerateMissingInputs(const Program& program, std::vector<Datum>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *program.graph->inputs()[i];
    if (!inputs[i].is_none() || input.type.is_optional) continue;
    const Result<Tensor> tensor = Generate(program, input.type);
    RETURN_IF_ERROR(tensor.status().At(PlaceOf(input)));
    inputs[i] = *tensor;
    Note(fmt::format("{} has no file, so it is a made-up {}", PlaceOf(input), tensor->TypeText()));
  }
  return OkStatus();
}

}  // namespace openatc::omtool
