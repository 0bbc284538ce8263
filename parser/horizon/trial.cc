#include "parser/horizon/trial.h"

#include <llvm/ADT/StringExtras.h>

#include <random>

#include "graph/data/scalar.h"
#include "graph/shapes/dim_hints.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

struct TrialSizes {
  int64_t Of(int axis) const { return axis == 0 ? batch : other; }

  int64_t batch;
  int64_t other;  // large enough for a network's strides
};
constexpr TrialSizes kTrials[] = {{2, 64}, {3, 96}};

DimHints HintsFor(const Graph& graph, TrialSizes sizes) {
  DimHints hints;
  for (const Value* input : graph.inputs()) {
    for (int axis = 0; axis < input->shape().rank(); ++axis) {
      const std::string_view name = input->shape()[axis].name();
      if (!name.empty()) hints.sizes.emplace(name, sizes.Of(axis));
    }
  }
  return hints;
}

// Floats lie between 0 and 1, where few functions are undefined. Integers are 0, a valid index.
Result<Tensor> MakeUp(const Value& input, const DimHints& hints, TrialSizes sizes,
                      std::minstd_rand& random) {
  if (input.constant() != nullptr) return *input.constant();
  Type type = input.type;
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    const Dim dim = hints.Apply(type.shape[axis]);
    type.shape.Set(axis, dim.is_constant() && dim.value() >= 0 ? dim : Dim(sizes.Of(axis)));
  }
  if (type.elements) {
    for (Dim& element : *type.elements) element = hints.Apply(element);
    if (const std::optional<Tensor> known = KnownContents(type)) return *known;
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(type.dtype, type.shape.ToDims()));
  for (int64_t i = 0; kFloatTypes.Has(type.dtype) && i < tensor.size(); ++i) {
    WriteDouble(type.dtype, tensor.raw(), i, static_cast<double>(random() % 255 + 1) / 256);
  }
  return tensor;
}

Result<std::vector<Datum>> RunOnce(const OpDef& python, const Graph& graph, ArrayRef<Value*> inputs,
                                   const Attributes& attrs, ArrayRef<DeclaredOutput> outputs,
                                   TrialSizes sizes) {
  const DimHints hints = HintsFor(graph, sizes);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every compile
  Graph scratch;
  std::vector<Value*> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    ASSIGN_OR_RETURN(Tensor tensor, MakeUp(*inputs[i], hints, sizes, random));
    given[i] = scratch.AddConstant(std::move(tensor));
  }
  Node& node = *scratch.AddNode(python.set, python.name, given, static_cast<int>(outputs.size()));
  node.def = &python;
  node.attrs = attrs;
  DeclareOutputs(outputs, node.attrs);
  return Evaluate(node, OperandsOf(node));
}

std::string FormulasOf(DimsRef dims) {
  std::vector<std::string> numbers;
  for (const int64_t dim : dims) numbers.push_back(std::to_string(dim));
  return llvm::join(numbers, ",");
}

}  // namespace

bool CanTry(InputTypes inputs) {
  return llvm::all_of(inputs, [](const Type* input) {
    return input == nullptr || (input->is_tensor() && input->shape.has_rank());
  });
}

Status TryLayer(const OpDef& python, const Graph& graph, ArrayRef<Value*> inputs,
                const Attributes& attrs, std::vector<DeclaredOutput>& outputs) {
  const bool is_fixed =
      llvm::all_of(inputs, [](const Value* input) { return !input || input->shape().is_static(); });
  for (const TrialSizes sizes : ArrayRef(kTrials).take_front(is_fixed ? 1 : 2)) {
    const auto results = RunOnce(python, graph, inputs, attrs, outputs, sizes);
    if (!results.ok()) {
      const Status& failure = results.status();
      return Error(failure.code(), "{}\n    this was a trial on made-up inputs{}", failure.cause(),
                   is_fixed ? "" : fmt::format(", with {} for a free batch", sizes.batch))
          .Fix(fmt::format(
              "{}. For code that only accepts real data, --try_python_layers=false skips the trial",
              failure.fix()));
    }
    for (size_t i = 0; is_fixed && i < outputs.size(); ++i) {
      outputs[i].shape = FormulasOf((*results)[i].tensor().dims());
    }
  }
  return OkStatus();
}

}  // namespace openatc
