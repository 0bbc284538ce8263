#include "register/definition/traced_shapes.h"

#include <llvm/ADT/Sequence.h>

#include <utility>

#include "register/definition/op_def.h"

namespace openatc {
namespace {

thread_local bool is_tracing = true;
thread_local GuardedSampler* shared_sampler = nullptr;

bool HasUnknownDim(const Shape& shape) {
  return !shape.has_rank() || llvm::any_of(shape, std::mem_fn(&Dim::is_unknown));
}

bool HasFreeInput(const Node& node) {
  return llvm::any_of(node.inputs(), [](const Value* input) {
    return input != nullptr && !input->shape().is_static();
  });
}

bool SaysSomething(std::string_view formulas) {
  return formulas.find_first_not_of("?,*") != std::string_view::npos;
}

// Whether the rule had all that it asked for, and still left to its kernel a dim that `formulas`
// give. One from an empty input does not count, since a rule may take 0 for free.
bool LeavesOpen(const OpDef& def, InferContext& c, const Shape& given, const Shape& traced,
                const std::string& formulas) {
  const auto is_real = [&](int input) {
    const Shape& shape = c.shape(input);
    const bool is_named = formulas.find(fmt::format("x{}.", input)) != std::string::npos;
    return !c.has_input(input) || (shape.is_static() && (shape.NumElements() != 0 || !is_named));
  };
  // The rule may belong to a Python form that is not loaded.
  const bool has_rule =
      def.infer_shape && (given.has_rank() || def.declare_outputs || !def.has_other_forms);
  if (!has_rule || !llvm::all_of(llvm::seq(0, c.num_inputs()), is_real) ||
      !llvm::all_of(c.consulted(), [&](int input) { return c.constant(input) != nullptr; })) {
    return false;
  }
  return !given.has_rank() || llvm::any_of(llvm::seq(0, traced.rank()), [&](int axis) {
    return given[axis].is_unknown() && ProvablyAtLeast(traced[axis], 1);
  });
}

// A rule that answers in formulas needs no samples, but its formulas need the same check. Those
// that a node declares are the shapes of its outputs, to which the kernel is held.
Result<std::vector<std::string>> FindFormulas(const Node& node, const InferContext& c) {
  std::vector<std::string> formulas(node.num_outputs(), std::string(kUnrankedFormula));
  if (const OutputRule& rule = node.def->declare_outputs; rule && !DeclaresOutputs(node.attrs)) {
    ASSIGN_OR_RETURN(const auto declared, rule(InputTypesOf(c), node.attrs, node.num_outputs()));
    for (int i = 0; i < node.num_outputs(); ++i) formulas[i] = declared[i].shape;
  }
  const auto is_open = [&](int i) {
    return formulas[i] == kUnrankedFormula && HasUnknownDim(c.outputs()[i].shape);
  };
  const auto lacks_contents = [&](int i) { return node.input(i)->constant() == nullptr; };
  if (llvm::none_of(llvm::seq(0, node.num_outputs()), is_open) ||
      llvm::any_of(c.consulted(), lacks_contents)) {
    return formulas;
  }
  GuardedSampler own_sampler;
  const std::vector<std::string> sampled =
      (shared_sampler != nullptr ? *shared_sampler : own_sampler).Sample(node, c.consulted());
  for (int i = 0; i < std::ssize(sampled); ++i) {
    if (is_open(i)) formulas[i] = sampled[i];
  }
  return formulas;
}

}  // namespace

ShapeTracingScope::ShapeTracingScope(bool is_enabled)
    : was_enabled_(std::exchange(is_tracing, is_enabled)),
      outer_sampler_(std::exchange(shared_sampler, &sampler_)) {}

ShapeTracingScope::~ShapeTracingScope() {
  is_tracing = was_enabled_;
  shared_sampler = outer_sampler_;
}

Status RunRulesAndTrace(Node& node, InferContext& context) {
  // Those of a node that this one was copied from speak of other inputs.
  node.attrs.Erase(kTracedShapesAttr);
  RETURN_IF_ERROR(RunRules(*node.def, context));
  if (!is_tracing || !HasFreeInput(node) || node.def->is_elementwise) {
    return OkStatus();
  }
  ASSIGN_OR_RETURN(std::vector<std::string> formulas, FindFormulas(node, context));
  for (int i = 0; i < node.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(const Shape shape, EvaluateShape(formulas[i], InputTypesOf(context)));
    if (ProvablyDiffer(shape, context.output(i).shape)) formulas[i] = kUnrankedFormula;
  }
  if (llvm::none_of(formulas, SaysSomething)) return OkStatus();
  node.attrs.Set(kTracedShapesAttr, std::move(formulas));
  return ApplyTracedShapes(*node.def, context);
}

Status ApplyTracedShapes(const OpDef& def, InferContext& c) {
  const Attribute* formulas = c.attrs().Find(kTracedShapesAttr);
  if (formulas == nullptr) return OkStatus();
  if (formulas->kind() != AttrKind::kListString || formulas->Strings().size() != c.num_outputs()) {
    return Invalid("it does not have a traced shape for each output")
        .Fix("compile the model again");
  }
  const SmallVector<const Type*> inputs = InputTypesOf(c);
  for (int i = 0; i < c.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(Shape traced, EvaluateShape(formulas->Strings()[i], inputs));
    if (!traced.has_rank()) continue;
    const Shape& given = c.output(i).shape;
    if (ProvablyDiffer(traced, given) ||
        LeavesOpen(def, c, given, traced, formulas->Strings()[i])) {
      return Error(Code::kPlugin,
                   "the shape rule of {} gives output {} the shape {} for these inputs, but the "
                   "model relies on {}, which the compiler concluded from other sizes",
                   c.node().op(), i, given, traced)
          .Fix(fmt::format("compile the model again with --disable_passes={}, or with these sizes "
                           "in --input_shape",
                           kTraceShapesStep));
    }
    for (int axis = 0; axis < traced.rank(); ++axis) {
      traced.Set(axis, Merge(traced[axis], given[axis]));
    }
    RETURN_IF_ERROR(c.SetShape(i, std::move(traced)));
  }
  return OkStatus();
}

bool HasShapesToCheck(const Node& node) {
  for (const Subgraph& subgraph : node.subgraphs) {
    if (llvm::any_of(subgraph.graph->nodes(), HasShapesToCheck)) return true;
  }
  return node.set() == OpSet::kCustom && node.attrs.Has(kTracedShapesAttr) && HasFreeInput(node);
}

}  // namespace openatc
