// An operator on half floats computes in float32 and rounds its result. This drops that rounding
// where every reader is continuous arithmetic that would only widen it again, so that they can
// fuse. If one reader can tell the difference, as Floor, a comparison or the model's own Cast can,
// all of them get the rounded value. So does the elementwise arithmetic that leads up to it.
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/pass.h"
#include "passes/survey.h"
#include "register/definition/op_def.h"
#include "register/nodes/builder.h"

namespace openatc {
namespace {

bool IsHalf(const Value* value) {
  return value != nullptr && value->type.is_tensor() && kHalfTypes.Has(value->dtype());
}

// Whether both do part of the work of one source node.
bool AreOneNode(const Node& a, const Node& b) {
  return a.name == b.name && a.origin == b.origin && !(a.name.empty() && a.origin.empty());
}

// The Cast that ends a source node's work.
bool IsRounding(const Node& node) {
  if (!node.Is("Cast") || !IsHalf(node.output()) || node.input(0)->dtype() != DType::kF32) {
    return false;
  }
  const Node* work = node.input(0)->producer();
  return work != nullptr && !work->Is("Cast") && AreOneNode(*work, node);
}

// The Cast that begins a source node's work.
bool IsWidening(const Node& node) {
  return node.Is("Cast") && IsHalf(node.input(0)) && node.output()->dtype() == DType::kF32 &&
         llvm::all_of(node.output()->uses(),
                      [&](const Use& use) { return AreOneNode(*use.node, node); });
}

// An input of another type than the first, such as a Resize's region, says where to read.
bool IsOperand(const OpDef& def, int input) {
  return def.inputs[std::min<size_t>(input, def.inputs.size() - 1)].type == def.inputs[0].type;
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph), b_(graph) {}

  Result<bool> Run() {
    seen_exactly_.insert(graph_.outputs().begin(), graph_.outputs().end());
    for (const Node& node : llvm::reverse(graph_.nodes())) {
      NoteWhatItSees(node, *node.def);
    }
    for (Node& node : graph_.nodes()) {
      if (!HasExactResult(node)) Widen(node, *node.def);
    }
    RETURN_IF_ERROR(b_.status());
    return !wide_.empty();
  }

 private:
  bool HasExactResult(const Node& node) const {
    return llvm::any_of(node.outputs(), [&](const Value* v) { return seen_exactly_.contains(v); });
  }

  void NoteWhatItSees(const Node& node, const OpDef& def) {
    const bool passes_on = def.moves_data || IsWidening(node) || IsRounding(node);
    const bool leads_to_jump =
        (passes_on || def.is_elementwise) &&
        llvm::any_of(node.outputs(), [&](const Value* v) { return jumps_.contains(v); });
    for (int i = 0; i < node.num_inputs(); ++i) {
      const bool jumps = leads_to_jump || (!passes_on && !(def.is_continuous && IsOperand(def, i)));
      if (jumps) jumps_.insert(node.input(i));
      if (jumps || (passes_on && HasExactResult(node))) seen_exactly_.insert(node.input(i));
    }
  }

  void Widen(Node& node, const OpDef& def) {
    const auto is_wide = [&](const Value* v) { return wide_.count(v) != 0; };
    if (IsRounding(node)) {
      wide_[node.output()] = node.input(0);
    } else if (IsWidening(node) && is_wide(node.input(0))) {
      graph_.ReplaceAllUses(node.output(), wide_.lookup(node.input(0)));
    } else if (def.moves_data && llvm::any_of(node.inputs(), is_wide)) {
      RepeatInFloat(node, node.attrs);
    } else if (node.Is("DequantizeLinear") && IsHalf(node.output())) {
      // It makes half floats itself, but the integer kernels stand for its float32 form.
      Attributes attrs = node.attrs;
      attrs.Set("output_dtype", DType::kF32);
      RepeatInFloat(node, std::move(attrs));
    }
  }

  void RepeatInFloat(Node& node, Attributes attrs) {
    b_.SetPlace(node.name, node.origin, &node);
    std::vector<Value*> inputs = node.inputs().vec();
    for (Value*& input : inputs) {
      if (!IsHalf(input)) continue;
      input = wide_.count(input) != 0 ? wide_.lookup(input) : b_.Cast(input, DType::kF32);
    }
    const std::vector<Value*> results =
        b_.MultiOp(node.op(), inputs, node.num_outputs(), std::move(attrs));
    for (int i = 0; i < node.num_outputs(); ++i) {
      Value* rounded = b_.Cast(results[i], node.output(i)->dtype());
      wide_[rounded] = results[i];
      graph_.ReplaceAllUses(node.output(i), rounded);
    }
  }

  Graph& graph_;
  Builder b_;
  llvm::DenseSet<const Value*> seen_exactly_;  // by some reader, perhaps after being moved
  llvm::DenseSet<const Value*> jumps_;  // those of them whose last bit can make a result jump
  llvm::DenseMap<const Value*, Value*> wide_;  // what a half value was before it was rounded
};

Result<bool> KeepHalvesWide(Graph& graph, const GraphSurvey& survey, const PassOptions& options) {
  const auto makes_halves = [](const Node* node) { return llvm::any_of(node->outputs(), IsHalf); };
  if (options.strict_math || llvm::none_of(survey.nodes(), makes_halves)) return false;
  return Widener(graph).Run();
}

const PassRegistration kPass("keep-halves-wide", KeepHalvesWide);

}  // namespace
}  // namespace openatc
