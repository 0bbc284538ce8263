// Joins f32 elementwise operators into FusedElementwise nodes, which read and write memory once.
#include <llvm/ADT/STLExtras.h>

#include "opp/elementwise/fused.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

// Steps over a list of distinct inputs.
struct Chain {
  int64_t OperandFor(Value* input) {
    if (!llvm::is_contained(inputs, input)) inputs.push_back(input);
    return llvm::find(inputs, input) - inputs.begin();
  }
  int64_t LastResult() const { return -static_cast<int64_t>(steps.size()); }

  // Adds the steps of `other`. Where they read `made`, they get this chain's result instead.
  void Append(const Chain& other, const Value* made = nullptr) {
    const int64_t joint = LastResult();
    for (FusedStep step : other.steps) {
      for (int64_t& operand : step.operands) {
        if (operand < 0) {
          operand += joint;
        } else {
          operand = other.inputs[operand] == made ? joint : OperandFor(other.inputs[operand]);
        }
      }
      steps.push_back(std::move(step));
    }
  }

  std::vector<Value*> inputs;
  std::vector<FusedStep> steps;
};

// Max, then Min. Their broadcasting must not add axes, as that of Clip's bounds does not.
std::optional<Chain> ChainOfClip(const Node& clip) {
  Chain chain;
  int64_t value = chain.OperandFor(clip.input(0));
  for (const auto& [index, op] : {std::pair(1, "Max"), std::pair(2, "Min")}) {
    Value* bound = clip.input(index);
    if (bound == nullptr) continue;
    if (bound->shape().rank() != 0) return std::nullopt;
    chain.steps.push_back({op, {value, chain.OperandFor(bound)}});
    value = chain.LastResult();
  }
  return chain.steps.empty() ? std::nullopt : std::optional(chain);
}

std::optional<Chain> ChainOf(const Node& node) {
  if (node.set() != OpSet::kBuiltin || node.num_outputs() != 1) return std::nullopt;
  if (node.output()->dtype() != DType::kF32) return std::nullopt;
  if (node.Is("Clip")) return ChainOfClip(node);
  Chain chain;
  if (node.Is("FusedElementwise")) {
    Result<std::vector<FusedStep>> steps = ReadFusedSteps(node.attrs, node.num_inputs());
    if (!steps.ok()) return std::nullopt;
    return Chain{node.inputs().vec(), *std::move(steps)};
  }
  const std::optional<Formula> formula = FindFloatFormula(node.op(), node.num_inputs());
  if (!formula) return std::nullopt;
  FusedStep step = {node.op(), {}, formula->read(node.attrs)};
  for (Value* input : node.inputs()) step.operands.push_back(chain.OperandFor(input));
  chain.steps.push_back(std::move(step));
  return chain;
}

// Whether broadcasting in `node` can repeat no element of its input `value`. Otherwise a fused
// producer would compute that element many times.
bool IsReadOnce(const Value& value, const Node& node) {
  if (value.shape() == node.output()->shape()) return true;
  // With unknown dims, go by the other inputs.
  return llvm::all_of(node.inputs(), [&](const Value* other) {
    if (other == nullptr || other == &value) return true;
    for (int back = 1; back <= other->shape().rank(); ++back) {
      const Dim size = other->shape()[-back];
      const Dim own = value.shape()[-back];
      if (size != 1 && size != own && !ProvablyDiffer(own, 1)) return false;
    }
    return other->shape().has_rank();
  });
}

// Whether a run can give the values sizes that do not broadcast.
bool MayClash(ArrayRef<Value*> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Shape& a = values[i]->shape();
    for (const Value* other : values.take_front(i)) {
      const Shape& b = other->shape();
      for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
        if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) return true;
      }
    }
  }
  return false;
}

Match FuseProducer(Node& node, Rewriter& rw) {
  const std::optional<Chain> tail = ChainOf(node);
  if (!tail) return rw.Skip("not a formula of f32 values");
  std::string_view refusal = "no input comes from a formula of f32 values";
  for (Value* input : tail->inputs) {
    std::optional<Chain> chain = input->producer() ? ChainOf(*input->producer()) : std::nullopt;
    if (!chain) continue;
    const auto is_here = [&](const Use& use) { return use.node == &node; };
    if (input->is_graph_output() || !llvm::all_of(input->uses(), is_here)) {
      refusal = "the producer's result is shared";
      continue;
    }
    if (!IsReadOnce(*input, node)) {
      refusal = "the producer's result may be broadcast";
      continue;
    }
    const bool is_first_to_fail = MayClash(chain->inputs);
    chain->Append(*tail, input);
    if (chain->steps.size() > kMaxFusedSteps || chain->inputs.size() > kMaxBroadcastOperands) {
      refusal = "the chain would be too long";
      continue;
    }
    // An error then has the name of the node at fault.
    if (is_first_to_fail) rw.SetPlace(input->producer()->name, input->producer()->origin, &node);
    return rw.Replace(node,
                      rw.Op("FusedElementwise", chain->inputs, WriteFusedSteps(chain->steps)));
  }
  return rw.Skip(refusal);
}

const PassRegistration kPass("fuse-elementwise", Patterns({{"", FuseProducer}}));

}  // namespace
}  // namespace openatc
