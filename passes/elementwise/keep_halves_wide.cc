// An operator on half floats computes in float32 and rounds its result. This drops that rounding
// where the next operator would only widen it again, so that the two can fuse. A Cast that the
// model itself holds still rounds.
#include "passes/rewriter.h"
#include "register/lookup/registry.h"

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
  const auto compares = [](const Use& use) {
    return use.node->num_outputs() == 1 && use.node->output()->dtype() == DType::kBool;
  };
  if (llvm::any_of(cast.output()->uses(), compares)) return rw.Skip("a comparison reads it");
  return rw.Replace(cast, wide);
}

// An operator that takes even strings does no arithmetic of its own. One that looks at the values
// must see them rounded, or Unique, say, would repeat itself.
bool OnlyMovesData(const Node& node) {
  if (node.set() != OpSet::kBuiltin || !node.subgraphs.empty()) return false;
  for (const std::string_view op : {"BitCast", "Cast", "Equal", "NonZero", "OneHot", "Unique"}) {
    if (node.Is(op)) return false;
  }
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

Value* WideScale(const Node& node, Rewriter& rw) {
  return IsHalf(node.input(1)) ? rw.Cast(node.input(1), DType::kF32) : node.input(1);
}

// These two take half floats themselves, but the integer kernels stand for their float32 forms.
Match DequantizeWide(Node& node, Rewriter& rw) {
  if (rw.options().strict_math || !IsHalf(node.output())) {
    return rw.Skip("it rounds to no half float, or has to");
  }
  Attributes attrs = node.attrs;
  attrs.Set("output_dtype", DType::kF32);
  Value* wide = rw.Op(node.op(), {node.input(0), WideScale(node, rw), node.input(2)}, attrs);
  return rw.Replace(node, rw.Cast(wide, node.output()->dtype()));
}

Match QuantizeWide(Node& node, Rewriter& rw) {
  Value* wide = BeforeRounding(node.input(0));
  if (rw.options().strict_math || wide == nullptr || node.attrs.Int("precision") != 0) {
    return rw.Skip("it quantises no result that was just rounded, or names its precision");
  }
  return rw.Replace(node, rw.Op(node.op(), {wide, WideScale(node, rw), node.input(2)}, node.attrs));
}

const PassRegistration kPass("keep-halves-wide", Patterns({
                                                     {"Cast", DropRoundTrip},
                                                     {"DequantizeLinear", DequantizeWide},
                                                     {"QuantizeLinear", QuantizeWide},
                                                     {"", MoveBeforeRounding},
                                                 }));

}  // namespace
}  // namespace openatc
