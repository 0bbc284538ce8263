#include "register/nodes/evaluate.h"

#include <algorithm>
#include <utility>

#include "graph/data/allocator.h"
#include "graph/ir/compile_budget.h"
#include "graph/ir/copy_graph.h"
#include "register/definition/node_form.h"
#include "register/nodes/fold_cost.h"
#include "register/nodes/kernel_choice.h"

namespace openatc {
namespace {

// Results whose size depends on data get this much even in a small fold: shapes follow from them.
constexpr size_t kMinSizedBytes = size_t{1} << 20;

Status TooCostly() { return Unsupported("it would take too much to compute ahead of the run"); }

class HeapHost final : public KernelHost {
 public:
  explicit HeapHost(size_t max_bytes) : max_bytes_(std::max(max_bytes, kMinSizedBytes)) {}

  Result<Tensor> Allocate(DType dtype, DimsRef dims) override {
    ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
    if (bytes > max_bytes_ || !CompileBudget::HasRoomToSpare(bytes)) return TooCostly();
    return Tensor::Allocate(dtype, dims);
  }
  Result<std::vector<Datum>> RunSubgraph(const Graph&, ArrayRef<Datum>) override {
    return Unsupported("a node with subgraphs is not folded");
  }

 private:
  size_t max_bytes_;
};

Status RunKernel(size_t max_bytes, const Node& node, ArrayRef<Operand> operands,
                 ArrayRef<Type> types, std::vector<Datum>& results) {
  ASSIGN_OR_RETURN(const KernelDef* chosen, ChooseKernel(node));
  std::vector<Datum> inputs(operands.size());
  std::vector<const Datum*> input_pointers(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].data != nullptr) input_pointers[i] = &(inputs[i] = *operands[i].data);
  }
  std::vector<Datum*> output_pointers;
  output_pointers.reserve(results.size());
  for (Datum& result : results) output_pointers.push_back(&result);

  std::shared_ptr<void> state;
  if (chosen->make_state) {
    ASSIGN_OR_RETURN(state, chosen->make_state(node, nullptr));
  }
  // One thread, so that a folded constant does not depend on the machine that compiled it.
  ThreadPool pool(1);
  const std::unique_ptr<Kernel> kernel = chosen->make_kernel();
  PrepareContext prepare(node, operands, types, pool.size());
  RETURN_IF_ERROR(kernel->Prepare(prepare));
  if (!AffordsMultiplyAdds(prepare.multiply_adds())) return TooCostly();
  ASSIGN_OR_RETURN(const std::shared_ptr<void> scratch, AllocateBytes(prepare.scratch_bytes()));
  HeapHost host(max_bytes);
  RunContext run(
      {&node, input_pointers, output_pointers, types, scratch.get(), state.get(), &pool, &host});
  ClearPluginOutputs(node, input_pointers, output_pointers);
  RETURN_IF_ERROR(kernel->Run(run));
  return FinishOutputs(output_pointers, types);
}

Result<std::vector<Datum>> EvaluateWithin(size_t max_bytes, const OpDef& def, const Node& node,
                                          ArrayRef<Operand> operands) {
  InferContext infer(node, operands);
  RETURN_IF_ERROR(RunRules(def, infer));
  const ArrayRef<Type> types = infer.outputs();
  RETURN_IF_ERROR(CheckOutputsSized(def, types));
  std::vector<Datum> results(types.size());
  if (def.is_view) {
    ASSIGN_OR_RETURN(const Datum view, ViewAs(*operands[0].data, types[0]));
    ASSIGN_OR_RETURN(results[0], view.Retained());
    return results;
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (!types[i].is_tensor() || !types[i].shape.is_static()) continue;
    ASSIGN_OR_RETURN(results[i], Tensor::Allocate(types[i].dtype, types[i].shape.ToDims()));
  }
  if (!MakesNothing(def, types))
    RETURN_IF_ERROR(RunKernel(max_bytes, node, operands, types, results));
  return results;
}

// A plugin's kernel may need what its `compile` leaves, and that is otherwise the compiler's last
// step. So a copy of the node is compiled now.
Result<std::vector<Datum>> CompileAndEvaluate(size_t max_bytes, const Node& node,
                                              ArrayRef<Operand> operands, ArrayRef<Type> types) {
  Graph graph;
  std::vector<Value*> inputs;
  for (const Operand& operand : operands) {
    inputs.push_back(operand.data == nullptr ? nullptr : graph.AddConstant(*operand.data));
  }
  ValueMap copies;
  Node& copy = *CopyNode(node, inputs, graph, copies);
  for (int i = 0; i < copy.num_outputs(); ++i) copy.output(i)->type = types[i];
  RETURN_IF_ERROR(CompileNode(copy));
  return EvaluateWithin(max_bytes, *copy.def, copy, operands);
}

}  // namespace

bool IsFoldable(const OpDef& def, const Node& node) {
  return def.is_pure && node.subgraphs.empty();
}

bool MakesNothing(const OpDef& def, ArrayRef<Type> outputs) {
  return def.is_pure && llvm::all_of(outputs, [](const Type& type) {
           return type.is_tensor() && type.shape.is_static() && type.shape.NumElements() == 0;
         });
}

Status CheckOutputsSized(const OpDef& def, ArrayRef<Type> outputs) {
  for (size_t i = 0; i < outputs.size() && !def.sizes_outputs; ++i) {
    if (outputs[i].is_tensor() && !outputs[i].shape.is_static()) {
      return Invalid("these inputs give output {} no definite shape: {}", i, outputs[i])
          .Fix("check the ranks and values of the node's inputs against its attributes");
    }
  }
  return OkStatus();
}

Result<Datum> ViewAs(const Datum& input, const Type& type) {
  if (!input.is_tensor() || !type.shape.is_static()) return input;
  const Dims dims = type.shape.ToDims();
  if (type.shape.NumElements() != input.tensor().size()) {
    return Invalid("{} cannot be seen as {}", input.TypeText(), type)
        .Fix("the two shapes must have equally many elements; check the input shapes");
  }
  const Tensor& tensor = input.tensor();
  if (tensor.dtype() == type.dtype) return tensor.Reshaped(dims);
  CHECK_THAT(SizeOf(tensor.dtype()) == SizeOf(type.dtype));
  return Tensor::View(type.dtype, dims, tensor.raw(), tensor.owner());
}

void ClearPluginOutputs(const Node& node, ArrayRef<const Datum*> inputs, ArrayRef<Datum*> outputs,
                        const Residence& residence) {
  for (int i = 0; node.set() == OpSet::kCustom && i < outputs.size(); ++i) {
    Tensor& output = outputs[i]->tensor();
    const bool is_in_place =
        !inputs.empty() && inputs[0] != nullptr && inputs[0]->tensor().raw() == output.raw();
    if (output.defined() && !is_in_place && !residence.IsOutputOnDevice(i))
      ClearForPlugin(output.raw(), output.bytes());
  }
}

Status FinishOutputs(ArrayRef<Datum*> outputs, ArrayRef<Type> types) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]->HasKindOf(types[i])) {
      return Invalid("output {} should be {}, and the kernel made {}", i, types[i],
                     outputs[i]->TypeText())
          .Fix("a kernel must set each of its outputs");
    }
    if (types[i].dtype == DType::kString || types[i].key_dtype == DType::kString)
      outputs[i]->OwnStrings();
  }
  return OkStatus();
}

Result<std::vector<Datum>> Evaluate(const Node& node, ArrayRef<Operand> operands) {
  return EvaluateWithin(SIZE_MAX, *node.def, node, operands);
}

std::vector<Tensor> TryFold(const OpDef& def, const Node& node, ArrayRef<Operand> operands,
                            ArrayRef<Type> types, size_t max_bytes) {
  if (!IsFoldable(def, node)) return {};
  std::vector<Tensor> tensors;
  for (const Type& type : types) {
    if (!type.is_tensor()) return {};
    if (std::optional<Tensor> known = KnownContents(type)) tensors.push_back(*std::move(known));
  }
  if (tensors.size() == types.size()) return tensors;

  const auto is_unknown = [](const Operand& in) {
    return in.type != nullptr && in.data == nullptr;
  };
  if (llvm::any_of(operands, is_unknown)) return {};
  const std::optional<size_t> bytes = ResultBytes(def, operands, types);
  if (!bytes || *bytes > max_bytes || !AffordsFold(def, operands, *bytes)) return {};
  // A node that fails is left for the run to report: it may be in a branch that is never taken.
  const bool is_ready = def.set == OpSet::kBuiltin || node.attrs.Has(kSerializedAttr);
  const Result<std::vector<Datum>> results =
      is_ready ? EvaluateWithin(max_bytes, def, node, operands)
               : CompileAndEvaluate(max_bytes, node, operands, types);
  if (!results.ok()) return {};
  tensors.clear();
  for (const Datum& result : *results) tensors.push_back(result.tensor());
  return tensors;
}

std::vector<Tensor> TryFold(const Node& node, size_t max_bytes) {
  SmallVector<Type, 1> types;
  for (const Value* output : node.outputs()) types.push_back(output->type);
  return TryFold(*node.def, node, OperandsOf(node), types, max_bytes);
}

}  // namespace openatc
