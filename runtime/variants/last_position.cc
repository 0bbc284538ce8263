#include "runtime/variants/last_position.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>
#include <utility>

#include "base/quote.h"
#include "register/definition/node_form.h"
#include "register/definition/op_def.h"
#include "register/nodes/builder.h"

namespace openatc {
namespace {

constexpr int kPositionAxis = 1;
// Here the positions are the rows.
constexpr int kRowRank = 3;

bool HasRows(const Value* value) {
  return value->type.is_tensor() && value->shape().rank() == kRowRank;
}

SmallVector<int, 2> RowInputsOf(const Node& node) {
  SmallVector<int, 2> inputs;
  if (!node.def->is_pure || !node.device.empty()) return inputs;
  // What a plugin has compiled may hold the shapes that it saw.
  if (node.attrs.Has(kSerializedAttr)) return inputs;
  if (node.def->is_elementwise) {
    inputs.resize(node.num_inputs());
    std::iota(inputs.begin(), inputs.end(), 0);
  } else if (node.def->row_inputs != nullptr) {
    inputs = node.def->row_inputs(node);
  }
  llvm::erase_if(inputs, [&](int i) { return node.input(i) == nullptr; });
  if (llvm::any_of(inputs, [&](int i) { return !node.input(i)->shape().has_rank(); })) return {};
  return inputs;
}

class PositionCutter {
 public:
  // `outputs` are places among the graph's outputs.
  static Status Cut(Graph& graph, ArrayRef<int> outputs) {
    PositionCutter cutter(graph);
    for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
      if (!llvm::is_contained(outputs, i)) cutter.needed_whole_.insert(graph.outputs()[i]);
    }
    for (Node& node : llvm::reverse(graph.nodes())) RETURN_IF_ERROR(cutter.Visit(node));
    Builder& builder = cutter.builder_;
    for (const auto& [node, rows] : llvm::reverse(cutter.cut_nodes_)) {
      builder.SetPlace(node->name, node->origin, node);
      for (const int i : rows) {
        const int rank = node->input(i)->shape().rank();
        if (rank >= 2) node->SetInput(i, cutter.Last(node->input(i), rank - 2));
      }
    }
    builder.SetPlace("last_position", "");
    for (const int i : outputs) graph.SetOutput(i, cutter.Last(graph.outputs()[i], kPositionAxis));
    return builder.status();
  }

 private:
  explicit PositionCutter(Graph& graph) : builder_(graph) {}

  bool MayCut(const Value* value) const { return HasRows(value) && !needed_whole_.contains(value); }

  Status Visit(Node& node) {
    SmallVector<int, 2> rows;
    if (node.Is("If")) {
      RETURN_IF_ERROR(CutBranches(node));
    } else if (llvm::all_of(node.outputs(), [&](const Value* y) { return MayCut(y); })) {
      rows = RowInputsOf(node);
    }
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) != nullptr && !llvm::is_contained(rows, i)) {
        needed_whole_.insert(node.input(i));
      }
    }
    if (rows.empty()) return OkStatus();
    for (Value* output : node.outputs()) MarkCut(output);
    cut_nodes_.emplace_back(&node, std::move(rows));
    return OkStatus();
  }

  Status CutBranches(Node& node) {
    SmallVector<int, 2> outputs;
    for (int i = 0; i < node.num_outputs(); ++i) {
      const auto has_rows = [&](const Subgraph& branch) {
        return i < std::ssize(branch.graph->outputs()) && HasRows(branch.graph->outputs()[i]);
      };
      if (node.output(i)->IsUnused() || !MayCut(node.output(i))) continue;
      if (llvm::all_of(node.subgraphs, has_rows)) outputs.push_back(i);
    }
    if (outputs.empty()) return OkStatus();
    for (const Subgraph& branch : node.subgraphs) RETURN_IF_ERROR(Cut(*branch.graph, outputs));
    for (const int i : outputs) MarkCut(node.output(i));
    return OkStatus();
  }

  void MarkCut(Value* value) {
    value->type.shape.Set(kPositionAxis, Min(value->shape()[kPositionAxis], 1));
    value->type.elements.reset();
    last_rows_[value] = value;
  }

  Value* Last(Value* value, int axis) {
    if (value->shape()[axis] == 1) return value;
    Value*& last = last_rows_[value];
    if (last == nullptr) {
      Builder& b = builder_;
      last = b.Op("Slice", {value, b.Ints({-1}), b.Ints({INT64_MAX}), b.Ints({axis})});
    }
    return last;
  }

  Builder builder_;
  llvm::DenseSet<const Value*> needed_whole_;
  std::vector<std::pair<Node*, SmallVector<int, 2>>> cut_nodes_;  // with their row inputs
  llvm::DenseMap<const Value*, Value*> last_rows_;
};

}  // namespace

Status CutToLastPosition(GraphVariant& variant, ArrayRef<int> outputs, ArrayRef<int> state) {
  const Graph& model = *variant.model;
  const auto is_state = [&](int i) {
    return llvm::is_contained(state, i) || model.output_name(i).starts_with("present");
  };
  int logits = -1;
  for (int i = 0; i < std::ssize(model.outputs()); ++i) {
    if (!is_state(i) && (logits < 0 || model.output_name(i) == "logits")) logits = i;
  }
  if (logits < 0) return Invalid("the model gives only state").Fix("leave out last_position");
  const Type type = variant.results[logits]->type;
  if (!type.is_tensor() || type.shape.rank() < kRowRank) {
    return Invalid("last_position needs [batch,position,...], and this is {}", type)
        .At("output " + Quote(model.output_name(logits)))
        .Fix("leave out last_position");
  }
  SmallVector<int, 2> cut;
  for (int place = 0; place < std::ssize(outputs); ++place) {
    const Value* output = variant.results[outputs[place]];
    const bool is_alike = HasRows(output) && output->shape().Slice(0, 2) == type.shape.Slice(0, 2);
    if (outputs[place] == logits || (is_alike && !is_state(outputs[place]))) cut.push_back(place);
  }
  return PositionCutter::Cut(*variant.graph, cut);
}

}  // namespace openatc
