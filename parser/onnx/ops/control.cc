// Operators with subgraphs.
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "opp/control/subgraph.h"
#include "opp/sequence/pieces.h"
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

const Graph& FirstGraph(const ImportedSubgraphs& imported) { return *imported.subgraphs[0].graph; }
int NumOutputs(const Graph& graph) { return static_cast<int>(graph.outputs().size()); }

std::vector<Value*> RequiredInputsFrom(ImportContext& c, int first) {
  std::vector<Value*> inputs;
  for (int i = first; i < c.num_inputs(); ++i) inputs.push_back(c.input(i));
  return inputs;
}

std::vector<Value*> AddNode(Builder& b, std::string_view op, std::vector<Value*> inputs,
                            int num_outputs, Attributes attrs, ImportedSubgraphs imported) {
  llvm::append_range(inputs, imported.captures);
  return b.MultiOp(op, inputs, num_outputs, std::move(attrs), std::move(imported.subgraphs));
}

Status InlineBranch(ImportContext& c, bool condition) {
  ASSIGN_OR_RETURN(const std::vector<Value*> outputs,
                   c.scope().InlineSubgraph(condition ? "then_branch" : "else_branch", {}));
  return c.Return(outputs);
}

Status ImportIf(ImportContext& c) {
  Value* condition = c.input(0);
  RETURN_IF_ERROR(CheckSingle("condition", condition->type, DType::kBool));
  if (const Tensor* known = condition->constant()) return InlineBranch(c, known->IntAt(0) != 0);

  Status then_error;
  Status else_error;
  ASSIGN_OR_RETURN(ImportedSubgraphs branches,
                   c.scope().ImportSubgraphs(
                       {{"then_branch", {}, &then_error}, {"else_branch", {}, &else_error}}));
  if (then_error.ok() && else_error.ok()) {
    const int num_outputs = NumOutputs(FirstGraph(branches));
    return c.Return(AddNode(c, "If", {condition}, num_outputs, {}, std::move(branches)));
  }
  if (!then_error.ok() && !else_error.ok()) return then_error;

  // Scripted models guard such a branch with a test of the very shapes that it cannot take.
  const Status& error = then_error.ok() ? else_error : then_error;
  c.MultiOp(
      "Require", {condition}, 0,
      {{"expected", then_error.ok()},
       {"place", error.place()},
       {"cause", fmt::format("this branch cannot take these input shapes: {}", error.cause())},
       {"fix", error.Fix("give inputs that take the other branch, or other shapes").fix()}});
  return InlineBranch(c, then_error.ok());
}

// A position among the body's inputs and one among its outputs, where the carried values begin.
struct Carried {
  size_t count;
  size_t first_input;
  size_t first_output;
};

// Starts from the types of the first iteration, and widens those of the carried values until they
// hold for all iterations. Each round only forgets, so this ends.
Result<ImportedSubgraphs> ImportBody(ImportContext& c, std::vector<Type> types, Carried carried) {
  for (Type& type : types) type.elements.reset();
  while (true) {
    ASSIGN_OR_RETURN(ImportedSubgraphs imported, c.scope().ImportSubgraphs({{"body", types}}));
    const ArrayRef<Value*> outputs = FirstGraph(imported).outputs();
    if (outputs.size() < carried.first_output + carried.count) {
      return Invalid("the body has {} outputs, and needs at least {}", outputs.size(),
                     carried.first_output + carried.count)
          .Fix("have it return each value that the node carries");
    }
    bool is_stable = true;
    for (size_t i = 0; i < carried.count; ++i) {
      Type& type = types[carried.first_input + i];
      const Result<Type> wider = EitherType(type, outputs[carried.first_output + i]->type);
      if (!wider.ok()) return wider.status().At(fmt::format("carried value {}", i));
      is_stable = is_stable && wider->ToString() == type.ToString();
      type = *wider;
    }
    if (is_stable) return imported;
  }
}

// The iteration number and the condition are scalars, unless the body declares them with a dim.
Type SingleType(ArrayRef<Type> declared, size_t index, DType dtype) {
  const bool has_dim = index < declared.size() && declared[index].shape.rank() == 1;
  return Type::OfTensor(dtype, has_dim ? Shape{1} : Shape());
}

Status ImportLoop(ImportContext& c) {
  Value* limit = c.optional_input(0);
  Value* condition = c.optional_input(1);
  const std::vector<Value*> initial = RequiredInputsFrom(c, 2);
  RETURN_IF_ERROR(c.status());
  ASSIGN_OR_RETURN(const std::vector<Type> declared, c.scope().DeclaredSubgraphInputs("body"));
  std::vector<Type> types = {SingleType(declared, 0, DType::kI64),
                             SingleType(declared, 1, DType::kBool)};
  for (const Value* value : initial) types.push_back(value->type);
  ASSIGN_OR_RETURN(ImportedSubgraphs imported, ImportBody(c, types, {initial.size(), 2, 1}));

  // A loop with only a count ignores its body's condition. One that passes its condition on
  // unchanged cannot stop early either.
  Graph& body = *imported.subgraphs[0].graph;
  const Tensor always = Tensor::Scalar(DType::kBool, 1);
  if ((limit != nullptr && condition == nullptr) || body.outputs()[0] == body.inputs()[1]) {
    body.SetOutput(0, body.AddConstant(always));
  }
  std::vector<Value*> inputs = {
      limit != nullptr ? limit : c.Int(std::numeric_limits<int64_t>::max()),
      condition != nullptr ? condition : c.Constant(always)};
  llvm::append_range(inputs, initial);
  const int num_outputs = NumOutputs(body) - 1;
  return c.Return(AddNode(c, "Loop", inputs, num_outputs, {{"num_carried", initial.size()}},
                          std::move(imported)));
}

// Our Scan has every list in full.
struct ScanAttributes {
  Attributes For(size_t num_outputs) const {
    const Dims zeros(num_outputs - num_carried, 0);
    return {{"num_carried", num_carried},
            {"scan_input_axes", input_axes},
            {"scan_input_directions", input_directions.value_or(Dims(input_axes.size(), 0))},
            {"scan_output_axes", output_axes.value_or(zeros)},
            {"scan_output_directions", output_directions.value_or(zeros)}};
  }

  size_t num_carried = 0;
  Dims input_axes;
  std::optional<Dims> input_directions, output_axes, output_directions;
};

Result<ScanAttributes> TakeScanAttributes(ImportContext& c, size_t num_values) {
  const int64_t num_scanned = c.TakeInt("num_scan_inputs");
  if (num_scanned < 1 || num_scanned > num_values) {
    return Invalid("num_scan_inputs is {}, and the node has {} inputs", num_scanned, num_values)
        .Fix("scan at least one of its inputs, and at most all");
  }
  ScanAttributes attrs{
      .num_carried = num_values - num_scanned,
      .input_axes = c.TakeInts("scan_input_axes").value_or(Dims(num_scanned, 0)),
      .input_directions = c.TakeInts(c.opset() < 9 ? "directions" : "scan_input_directions"),
      .output_axes = c.TakeInts("scan_output_axes"),
      .output_directions = c.TakeInts("scan_output_directions")};
  if (attrs.input_axes.size() != num_scanned) {
    return Invalid("there are {} scan inputs and {} axes", num_scanned, attrs.input_axes.size())
        .Fix("give scan_input_axes one entry for each scan input");
  }
  RETURN_IF_ERROR(c.status());
  return attrs;
}

Result<Type> StepType(Type whole, int64_t axis) {
  if (!whole.shape.has_rank()) return whole;
  ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, whole.shape.rank()));
  return Type::OfTensor(whole.dtype, WithoutAxis(whole.shape, along));
}

Result<ImportedSubgraphs> ImportScanBody(ImportContext& c, ArrayRef<Value*> values,
                                         const ScanAttributes& attrs) {
  std::vector<Type> types;
  for (const Value* value : values) types.push_back(value->type);
  for (size_t i = 0; i < attrs.input_axes.size(); ++i) {
    Type& type = types[attrs.num_carried + i];
    ASSIGN_OR_RETURN(type, StepType(type, attrs.input_axes[i]));
  }
  return ImportBody(c, types, {attrs.num_carried, 0, 0});
}

Status ImportScan(ImportContext& c) {
  const std::vector<Value*> values = RequiredInputsFrom(c, 0);
  ASSIGN_OR_RETURN(const ScanAttributes attrs, TakeScanAttributes(c, values.size()));
  ASSIGN_OR_RETURN(ImportedSubgraphs body, ImportScanBody(c, values, attrs));
  const int num_outputs = NumOutputs(FirstGraph(body));
  return c.Return(AddNode(c, "Scan", values, num_outputs, attrs.For(num_outputs), std::move(body)));
}

// Scans the first `length` positions, and fills the outputs up to the full length with zeros.
std::vector<Value*> ScanPrefix(Builder& b, std::vector<Value*> values, Value* length,
                               const ScanAttributes& attrs, ImportedSubgraphs body) {
  const int num_outputs = NumOutputs(FirstGraph(body));
  Value* zero = b.Ints({0});
  Value* end = b.Op("Unsqueeze", {length, zero});
  Value* unused = b.Op("Sub", {b.Op("Shape", {values.back()}, {{"end", 1}}), end});
  for (Value*& scanned : llvm::drop_begin(values, attrs.num_carried)) {
    scanned = b.Op("Slice", {scanned, zero, end});
  }
  std::vector<Value*> outputs =
      AddNode(b, "Scan", values, num_outputs, attrs.For(num_outputs), std::move(body));
  Value* pads = b.Op("Concat", {zero, unused}, {{"axis", 0}});
  for (Value*& stacked : llvm::drop_begin(outputs, attrs.num_carried)) {
    stacked = b.Op("Pad", {stacked, pads, nullptr, zero});
  }
  return outputs;
}

// In opset 8 every input has a batch axis first. That is a scan over the batch around a later Scan.
Status ImportBatchedScan(ImportContext& c) {
  std::vector<Value*> batches = RequiredInputsFrom(c, 1);
  ASSIGN_OR_RETURN(const ScanAttributes attrs, TakeScanAttributes(c, batches.size()));
  Value* lengths = c.optional_input(0);
  if (lengths != nullptr) batches.push_back(lengths);

  auto row = std::make_unique<Graph>();
  std::vector<Value*> values;
  for (const Value* batch : batches) {
    ASSIGN_OR_RETURN(const Type type, StepType(batch->type, 0));
    values.push_back(row->AddInput(batch->name, type));
  }
  Value* length = values.back();
  if (lengths != nullptr) values.pop_back();
  ASSIGN_OR_RETURN(ImportedSubgraphs body, ImportScanBody(c, values, attrs));
  ImportedSubgraphs outer{.captures = body.captures};
  for (Value*& capture : body.captures) capture = row->AddInput(capture->name, capture->type);

  const int num_outputs = NumOutputs(FirstGraph(body));
  Builder b(*row);
  b.SetPlace(c.name, "Scan, opset 8");
  const std::vector<Value*> outputs =
      lengths != nullptr
          ? ScanPrefix(b, values, length, attrs, std::move(body))
          : AddNode(b, "Scan", values, num_outputs, attrs.For(num_outputs), std::move(body));
  RETURN_IF_ERROR(b.status());
  for (Value* output : outputs) row->AddOutput(output->name, output);

  outer.subgraphs.push_back({"batch", std::move(row)});
  const ScanAttributes over_batch{.input_axes = Dims(batches.size(), 0)};
  return c.Return(
      AddNode(c, "Scan", batches, num_outputs, over_batch.For(num_outputs), std::move(outer)));
}

Status ImportSequenceMap(ImportContext& c) {
  const std::vector<Value*> values = RequiredInputsFrom(c, 0);
  RETURN_IF_ERROR(c.status());
  std::vector<Type> types;
  for (const Value* value : values) {
    Type& type = types.emplace_back(value->type);
    if (type.kind == ValueKind::kSequence) type.kind = ValueKind::kTensor;
  }
  ASSIGN_OR_RETURN(ImportedSubgraphs body, c.scope().ImportSubgraphs({{"body", types}}));
  const int num_outputs = NumOutputs(FirstGraph(body));
  Attributes attrs = {{"num_captures", body.captures.size()}};
  return c.Return(
      AddNode(c, "SequenceMap", values, num_outputs, std::move(attrs), std::move(body)));
}

const OnnxImporters kRows({
    {"If", /*since=*/1, ImportIf, "(cond:bool -> outputs*)"},
    {"Loop", /*since=*/1, ImportLoop,
     "(M:i64? cond:bool? v_initial* -> v_final_and_scan_outputs*)"},
    {"Scan", /*since=*/8, ImportBatchedScan},
    {"Scan", /*since=*/9, ImportScan,
     "(initial_state_and_scan_inputs:V* -> final_state_and_scan_outputs:V*) num_scan_inputs:Int! "
     "scan_input_axes:ListInt scan_input_directions:ListInt scan_output_axes:ListInt "
     "scan_output_directions:ListInt"},
    {"SequenceMap", /*since=*/17, ImportSequenceMap,
     "(input_sequence additional_inputs* -> out_sequence*)"},
});

}  // namespace
}  // namespace openatc
