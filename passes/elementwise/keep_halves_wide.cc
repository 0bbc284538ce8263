// An operator on half floats computes in float32 and rounds its result. This drops that rounding
// where the next operator would only widen it again, so that the two can fuse. A Cast that the
// model itself holds still rounds.
#include "passes/rewriter.h"
#include "register/registry.h"

namespace openatc {
namespace {

bool IsHalf(const Value* value) { return value != nullptr && kHalfTypes.Has(value->dtype()); }

// What `value` was before the rounding that ends a source node's work, or null.
Value* BeforeRounding(const Value* value) {
  const Node* cast = IsHalf(value) ? value->ProducerIf("Cast") : nullptr;
  if (cast == nullptr || cast->input(0)->dtype() != DType::kF32) return nullptr;
  const Node* work = cast->input(0)->producer();
  const bool is_one_node = work != nullptr && !work->Is("Cast") && work->name == cast->name &&
                           work->origin == cast->origin && !(cast->name + cast->origin).empty();
  return is_one_node ? cast->input(0) : nullptr;
}

Match DropRoundTrip(Node& cast, Rewriter& rw) {
  if (rw.options().strict_math) return rw.Skip("strict math rounds each result");
  Value* wide = BeforeRounding(cast.input(0));
  if (wide == nullptr || cast.output()->dtype() != DType::kF32) {
    return rw.Skip("it does not widen a result that was just rounded");
  }
  return rw.Replace(cast, wide);
}

// An operator that takes even strings does no arithmetic of its own.
bool OnlyMovesData(const Node& node) {
  if (node.set() != OpSet::kBuiltin || node.Is("Cast") || !node.subgraphs.empty()) return false;
  const auto is_tensor = [](const Value* v) { return v == nullptr || v->type.is_tensor(); };
  return llvm::all_of(node.inputs(), is_tensor) && llvm::all_of(node.outputs(), is_tensor) &&
         llvm::any_of(FindOp(node.set(), node.op())->symbols,
                      [](const auto& symbol) { return symbol.second.Has(DType::kString); });
}

Match MoveBeforeRounding(Node& node, Rewriter& rw) {
  const auto may_widen = [](const Value* v) {
    return !IsHalf(v) || v->constant() != nullptr || BeforeRounding(v) != nullptr;
  };
  if (rw.options().strict_math || llvm::none_of(node.inputs(), BeforeRounding) ||
      !llvm::all_of(node.inputs(), may_widen) || !OnlyMovesData(node)) {
    return rw.Skip("it does not just move results that were rounded");
  }
  std::vector<Value*> inputs = node.inputs().vec();
  for (Value*& input : inputs) {
    if (!IsHalf(input)) continue;
    input = input->constant() != nullptr ? rw.Cast(input, DType::kF32) : BeforeRounding(input);
  }
  std::vector<Value*> results = rw.MultiOp(node.op(), inputs, node.num_outputs(), node.attrs);
  for (int i = 0; i < node.num_outputs(); ++i) {
    results[i] = rw.Cast(results[i], node.output(i)->dtype());
  }
  return rw.Replace(node, results);
}

const PatternPass kPass("keep-halves-wide", {{"Cast", DropRoundTrip}, {"", MoveBeforeRounding}});

}  // namespace
}  // namespace openatc
