#include "runtime/input_check.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "base/quote.h"

namespace openatc {
namespace {

class InputChecker {
 public:
  explicit InputChecker(const Program& program) : program_(program) {}

  Status Check(const Value& input, const Datum& given) {
    if (given.is_none() && !input.type.is_optional) {
      return Invalid("no value was given")
          .Fix("give every input: " + DescribeInputs(*program_.graph));
    }
    if (!given.HasKindOf(input.type)) {
      return Invalid("expected {}, got {}", input.type, given.TypeText())
          .Fix(fmt::format("convert it to {}", input.type));
    }
    // Gears say more than names do.
    const bool has_gears = !program_.gears.choices.empty();
    if (given.is_tensor()) return CheckShape(input, given.tensor(), /*binds_names=*/!has_gears);
    if (input.type.kind != ValueKind::kSequence || given.is_none()) return OkStatus();
    for (const Datum& item : given.items()) {
      RETURN_IF_ERROR(CheckShape(input, item.tensor(), /*binds_names=*/false));
    }
    return OkStatus();
  }

 private:
  struct Binding {
    Dim dim;
    int64_t size;
    const Value* input;
  };

  Status CheckShape(const Value& input, const Tensor& given, bool binds_names) {
    const Shape& shape = input.shape();
    if (!shape.has_rank()) return OkStatus();
    const auto fits = [](Dim dim, int64_t size) { return !dim.is_constant() || dim == size; };
    if (!std::equal(shape.begin(), shape.end(), given.dims().begin(), given.dims().end(), fits)) {
      return Invalid("expected {}, got {}", input.type, given.TypeText())
          .Fix(
              "pass an array of that shape, or compile again with --input_shape; -1 leaves a dim "
              "free");
    }
    for (int axis = 0; axis < shape.rank() && binds_names; ++axis) {
      if (!shape[axis].name().empty())
        RETURN_IF_ERROR(Bind({shape[axis], given.dim(axis), &input}));
    }
    return OkStatus();
  }

  Status Bind(const Binding& binding) {
    const auto [entry, is_new] = bindings_.try_emplace(binding.dim.name().data(), binding);
    if (!is_new) {
      const Binding& earlier = entry->second;
      if (earlier.size == binding.size) return OkStatus();
      return Invalid("dim {} is {} here, but {} in input {}", binding.dim, binding.size,
                     earlier.size, Quote(earlier.input->name))
          .Fix("give dims of one name one size, or give them different names in --input_shape");
    }
    for (const DimBound& bound : program_.dim_bounds) {
      if (bound.name != binding.dim.name() ||
          (binding.size >= bound.min && binding.size <= bound.max)) {
        continue;
      }
      return Invalid("dim {} is {}, outside the range {}~{} that the model was compiled for",
                     binding.dim, binding.size, bound.min, bound.max)
          .Fix("keep to the range, or compile again with a wider one in --input_shape");
    }
    return OkStatus();
  }

  const Program& program_;
  llvm::SmallDenseMap<const char*, Binding, 32> bindings_;  // names are interned
};

Status CheckGears(const Gears& gears, ArrayRef<Datum> inputs) {
  const auto size_at = [&](const Gears::Place& dim) {
    return inputs[dim.input].tensor().dims()[dim.axis];
  };
  for (const std::vector<int64_t>& choice : gears.choices) {
    const auto fits = [&](const Gears::Place& dim) { return size_at(dim) == choice[dim.column]; };
    if (llvm::all_of(gears.dims, fits)) return OkStatus();
  }
  Dims given;
  for (const Gears::Place& dim : gears.dims) given.push_back(size_at(dim));
  std::string list;
  for (const std::vector<int64_t>& choice : gears.choices) {
    Dims sizes;
    for (const Gears::Place& dim : gears.dims) sizes.push_back(choice[dim.column]);
    list += " " + ToString(sizes);
  }
  return Invalid("the inputs' free dims are {}, which is none of the model's gears:{}",
                 ToString(given), list)
      .Fix("pad the inputs to a gear, or compile without gears to leave the dims free");
}

}  // namespace

Status CheckInputs(const Program& program, ArrayRef<Datum> inputs) {
  const Graph& graph = *program.graph;
  if (inputs.size() != graph.inputs().size()) {
    return Invalid("the model takes {} inputs, and got {}", graph.inputs().size(), inputs.size())
        .Fix("give these: " + DescribeInputs(graph));
  }
  InputChecker checker(program);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *graph.inputs()[i];
    if (const Status status = checker.Check(input, inputs[i]); !status.ok()) {
      return status.At("input " + Quote(input.name));
    }
  }
  return program.gears.choices.empty() ? OkStatus() : CheckGears(program.gears, inputs);
}

std::string DescribeInputs(const Graph& graph) {
  std::string text;
  for (const Value* input : graph.inputs()) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", Quote(input->name), input->type);
  }
  return text.empty() ? "none" : text;
}

}  // namespace openatc
