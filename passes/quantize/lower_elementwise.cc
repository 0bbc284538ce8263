// Turns elementwise float work between DequantizeLinear and QuantizeLinear into one step on bytes,
// which gives the same levels.
#include <numeric>
#include <vector>

#include "opp/quantize/level_attrs.h"
#include "passes/quantize/byte_tensors.h"
#include "passes/rewriter.h"
#include "register/definition/op_def.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

constexpr int64_t kEntries = kHighestLevel + 1;

Tensor EveryByte(DType dtype) {
  uint8_t bytes[kEntries];
  std::iota(bytes, bytes + kEntries, 0);
  return Tensor::Copy(dtype, {kEntries}, bytes);
}

// Runs a formula in one tensor of bytes and some numbers on each of the 256 bytes.
class Tabulator {
 public:
  Value* source() const { return source_; }

  // Undefined if the node is no such formula.
  Tensor Run(const Node& node) {
    const OpDef* def = node.def;
    const bool scales = (node.Is("QuantizeLinear") || node.Is("DequantizeLinear")) &&
                        node.input(1)->shape().NumElements() == 1;
    if (def->set != OpSet::kBuiltin || !def->is_pure || !(def->is_elementwise || scales) ||
        node.num_outputs() != 1 || --budget_ < 0) {
      return {};
    }
    std::vector<Tensor> tensors(node.num_inputs());
    std::vector<Type> types(node.num_inputs());
    std::vector<Operand> operands(node.num_inputs());
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) == nullptr) continue;
      tensors[i] = Entries(node.input(i));
      if (!tensors[i].defined()) return {};
      types[i] = Type::Of(tensors[i]);
      operands[i] = {&types[i], &tensors[i]};
    }
    const Result<std::vector<Datum>> results = Evaluate(node, operands);
    return results.ok() ? (*results)[0].tensor() : Tensor();
  }

 private:
  Tensor Entries(Value* value) {
    if (const Tensor* number = value->constant()) return number->size() == 1 ? *number : Tensor();
    if (IsBytes(value->dtype()) && value->ProducerIf("MapBytes") == nullptr) {
      if (source_ == nullptr) source_ = value;
      return value == source_ ? EveryByte(value->dtype()) : Tensor();
    }
    return value->producer() != nullptr ? Run(*value->producer()) : Tensor();
  }

  Value* source_ = nullptr;
  int budget_ = 32;  // of nodes, so that the pass stays linear
};

Match Tabulate(Node& root, Rewriter& rw) {
  if (!IsBytes(root.output()->dtype())) return rw.Skip("the result is not bytes");
  Tabulator tabulator;
  const Tensor entries = tabulator.Run(root);
  Value* source = tabulator.source();
  if (!entries.defined() || entries.size() != kEntries) {
    return rw.Skip("this is no formula in one tensor of bytes");
  }
  if (!source->shape().has_rank() || source->shape().rank() != root.output()->shape().rank()) {
    return rw.Skip("broadcasting may change the rank");
  }
  const Tensor table = entries.Reshaped({kEntries});
  if (table.SameAs(EveryByte(source->dtype()))) return rw.Replace(root, source);
  if (source == root.input(0)) return rw.Skip("it is a table already");
  return rw.Replace(root, rw.Op("MapBytes", {source}, {{"table", table}}));
}

Match LowerArithmetic(Node& quantize, Rewriter& rw) {
  const std::optional<Quantized> y = Quantized::By(quantize);
  const Node* node = y ? y->real->producer() : nullptr;
  if (node == nullptr || !(node->Is("Add") || node->Is("Mul"))) {
    return rw.Skip("the input is no sum or product");
  }
  if (!y->real->HasOneUse()) return rw.Skip("the float result is shared");
  const std::optional<Dequantized> a = Dequantized::Of(node->input(0));
  const std::optional<Dequantized> b = Dequantized::Of(node->input(1));
  if (!a || !b) return rw.Skip("an operand is not dequantised by a single constant scale");
  Attributes attrs;
  SetBinaryLevels(attrs, {a->levels, b->levels, y->levels});
  rw.SetPlace(node->name, node->origin, &quantize);
  return rw.Replace(quantize,
                    rw.Op("Quantized" + node->op(), {a->Unsigned(rw), b->Unsigned(rw)}, attrs));
}

const PassRegistration kPass("lower-quantized-elementwise", Patterns({
                                                                {"QuantizeLinear", Tabulate},
                                                                {"QuantizeLinear", LowerArithmetic},
                                                                {"MapBytes", Tabulate},
                                                            }));

}  // namespace
}  // namespace openatc
