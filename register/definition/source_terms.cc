#include "register/definition/source_terms.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include "base/error_number.h"
#include "base/quote.h"
#include "register/definition/moved_axes.h"
#include "register/definition/op_def.h"
#include "register/definition/traced_shapes.h"

namespace openatc {
namespace {

// Axis i of a value is axis order[i] of the source model's tensor. Empty if they are the same.
using AxisOrder = std::vector<int>;
using InputList = SmallVector<int, 4>;

constexpr size_t kMaxListed = 6;
constexpr int kMaxUnnamedSteps = 8;
constexpr std::string_view kNextLine = "\n         ";  // beneath the start of the cause

template <typename Item>
SmallVector<Item, 6> Restored(ArrayRef<Item> moved, const AxisOrder& order) {
  SmallVector<Item, 6> items(moved.begin(), moved.end());
  for (size_t i = 0; i < order.size() && order.size() == moved.size(); ++i)
    items[order[i]] = moved[i];
  return items;
}

Type Restored(Type type, const AxisOrder& order) {
  if (order.empty() || !type.shape.has_rank()) return type;
  type.shape = Shape(ArrayRef<Dim>(Restored(type.shape.dims(), order)));
  type.elements.reset();
  return type;
}

// The nearest value, at or ahead of another, that the source model has a name for.
struct Ancestor {
  const Value* value;
  AxisOrder order;
  bool is_same = true;  // but for the order of axes, and the element type
};

const std::string& NameOf(const Value& value) {
  return value.source.name.empty() ? value.name : value.source.name;
}

Ancestor FindAncestor(const Value& value, int steps = kMaxUnnamedSteps) {
  const Node* node = value.producer();
  if (!NameOf(value).empty() || node == nullptr || node->input(0) == nullptr || steps == 0) {
    return {&value, value.source.axes};
  }
  const Value& input = *node->input(0);
  Ancestor ancestor = FindAncestor(input, steps - 1);
  if (!node->Is("Transpose") || !node->attrs.Has("perm")) {
    const auto is_parameter = [](const Value* other) { return !other || other->constant(); };
    ancestor.is_same &=
        input.shape() == value.shape() && llvm::all_of(node->inputs().drop_front(), is_parameter);
    return ancestor;
  }
  const DimsRef perm = node->attrs.Ints("perm");
  const Result<Dims> axes = NormalizeAxes(perm, static_cast<int>(perm.size()));
  if (!axes.ok()) return {&value};
  AxisOrder order;
  for (const int64_t axis : *axes) {
    order.push_back(ancestor.order.size() == perm.size() ? ancestor.order[axis]
                                                         : static_cast<int>(axis));
  }
  ancestor.order = llvm::is_sorted(order) ? AxisOrder() : order;
  return ancestor;
}

bool SaysChannelsLast(const Node& node) {
  const Attribute* flag = node.attrs.Find("channels_last");
  return flag != nullptr && flag->kind() == AttrKind::kInt && flag->Int() != 0 &&
         (node.set() == OpSet::kBuiltin || node.def->takes_channels_last);
}

// The order in which the node computes.
AxisOrder OrderOf(const Node& node, ArrayRef<Operand> operands) {
  if (SaysChannelsLast(node) && !operands.empty() && operands[0].type != nullptr &&
      operands[0].type->shape.rank() >= 3) {
    AxisOrder order(operands[0].type->shape.rank());
    std::iota(order.begin(), order.end(), 1);
    order.front() = 0;
    order.back() = 1;
    return order;
  }
  // A result may also stand for that of a later Transpose, and then says nothing of this node.
  for (const Value* output : node.outputs()) {
    const SourceTensor& source = output->source;
    const bool is_own =
        source.node == node.name || llvm::is_contained(node.fused_from, source.node);
    if (!source.name.empty() && is_own) return source.axes;
  }
  // While a node is imported nothing has a source yet, and a Transpose is part of its meaning.
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    const Ancestor ancestor = FindAncestor(*input);
    const bool is_lowered = !ancestor.value->source.axes.empty() ||
                            (node.num_outputs() > 0 && !node.output()->source.name.empty());
    if (is_lowered && ancestor.is_same && !ancestor.order.empty()) return ancestor.order;
  }
  return {};
}

// A node as it was before the layout pass, to ask its rules again. That pass changes only shapes,
// and the attributes and inputs that list axes.
class SourceNode {
 public:
  SourceNode(const Node& node, ArrayRef<Operand> operands, AxisOrder order)
      : def_(*node.def), order_(std::move(order)), operands_(operands.begin(), operands.end()) {
    std::vector<Value*> inputs;
    for (const Operand& operand : operands)
      inputs.push_back(operand.type != nullptr ? graph_.AddInput("", *operand.type) : nullptr);
    node_ = graph_.AddNode(node.set(), node.op(), inputs, node.num_outputs());
    node_->def = node.def;
    node_->name = node.name;
    node_->attrs = node.attrs;
    if (order_.empty()) return;
    is_restored_ = def_.is_elementwise;
    RestoreAttributes();
    RestoreFormulas();
    for (size_t i = 0; i < operands.size(); ++i) RestoreOperand(i);
  }

  // False for an operator that only has a channels-last form. Its rule words its errors for both.
  bool is_restored() const { return order_.empty() || is_restored_; }

  Status Try() const { return Try(operands_); }

  // The two inputs of an operator with a list of them that are refused together, or nothing.
  InputList FindClash() const {
    InputList all(operands_.size());
    std::iota(all.begin(), all.end(), 0);
    const auto* second = llvm::partition_point(
        all, [&](int last) { return Try(ArrayRef<Operand>(operands_).take_front(last + 1)).ok(); });
    for (int first = 0; second != all.end() && first < *second; ++first) {
      if (!TryOnly({first, *second}).ok()) return {first, *second};
    }
    return {};
  }

  Status TryOnly(const InputList& inputs) const {
    SmallVector<Operand, 6> some;
    for (const int i : inputs) some.push_back(operands_[i]);
    return Try(some);
  }

 private:
  Dims SourceAxes(DimsRef axes) const {
    const int64_t rank = std::ssize(order_);
    Dims restored;
    for (const int64_t axis : axes)
      restored.push_back(axis >= -rank && axis < rank ? order_[(axis + rank) % rank] : axis);
    return restored;
  }

  void RestoreAttributes() {
    Attributes& attrs = node_->attrs;
    const auto has = [&](std::string_view name, AttrKind kind) {
      const Attribute* found = attrs.Find(name);
      const bool is_there =
          def_.set == OpSet::kBuiltin && found != nullptr && found->kind() == kind;
      is_restored_ |= is_there;
      return is_there;
    };
    if (has("axis", AttrKind::kInt)) attrs.Set("axis", SourceAxes({attrs.Int("axis")})[0]);
    if (has("axes", AttrKind::kListInt)) attrs.Set("axes", SourceAxes(attrs.Ints("axes")));
    if (!SaysChannelsLast(*node_)) return;
    attrs.Set("channels_last", 0);
    is_restored_ = true;
  }

  // While the operands still have the ranks that the formulas were written for.
  void RestoreFormulas() {
    SmallVector<const Type*> inputs;
    for (const Operand& operand : operands_) inputs.push_back(operand.type);
    for (const std::string_view name : {kDeclaredShapesAttr, kTracedShapesAttr})
      RestoreAxesOfShapes(name, inputs, order_, node_->attrs);
  }

  void RestoreOperand(size_t index) {
    Operand& operand = operands_[index];
    if (operand.type == nullptr) return;
    const bool is_list = def_.set == OpSet::kBuiltin && index < def_.inputs.size() &&
                         operand.data != nullptr && kIndexTypes.Has(operand.data->dtype());
    const bool lists_axes = is_list && def_.inputs[index].name == "axes";
    Type& type = *types_.emplace_back(std::make_unique<Type>(*operand.type));
    operand.type = &type;
    if (lists_axes || (is_list && def_.inputs[index].name == "shape")) {
      const Dims moved = operand.data->ToInts();
      list_ = Tensor::OfInts(lists_axes ? SourceAxes(moved) : Restored(DimsRef(moved), order_));
      type = Type::Of(list_);
      operand.data = &list_;
      is_restored_ = true;
      return;
    }
    // Broadcasting lines up the last axes, and the source model's last axes are others.
    while (def_.is_elementwise && type.shape.rank() > 0 && type.shape.rank() < std::ssize(order_))
      type.shape = Shape{1}.Append(type.shape);
    if (type.shape.rank() != std::ssize(order_)) return;
    type = Restored(type, order_);
    operand.data = nullptr;
  }

  Status Try(ArrayRef<Operand> operands) const {
    InferContext rules(*node_, operands);
    RETURN_IF_ERROR(RunRules(def_, rules));
    const auto is_sized = [](const Type& type) { return type.shape.is_static(); };
    const bool can_prepare =
        def_.moves_data && !def_.is_view && def_.set == OpSet::kBuiltin && !order_.empty() &&
        llvm::all_of(rules.outputs(), is_sized) &&
        llvm::all_of(operands, [&](const Operand& in) { return !in.type || is_sized(*in.type); }) &&
        llvm::all_of(rules.consulted(), [&](int i) { return operands[i].data != nullptr; });
    if (!can_prepare || def_.kernels.empty()) return OkStatus();
    PrepareContext context(*node_, operands, rules.outputs(), /*threads=*/1);
    return def_.kernels[0].make_kernel()->Prepare(context);
  }

  const OpDef& def_;
  AxisOrder order_;
  bool is_restored_ = false;
  Graph graph_;
  Node* node_;
  SmallVector<Operand, 6> operands_;
  std::vector<std::unique_ptr<Type>> types_;
  Tensor list_;
};

std::string MakerOf(const Value& value) {
  const Node* node = value.producer();
  if (value.constant() != nullptr) return "a constant";
  if (node == nullptr) return "an input";
  const std::string& maker = value.source.node;
  return "from " +
         (maker.empty() || maker == node->name ? node->Describe() : "node " + Quote(maker));
}

// Those keep their name, and get a shape that means nothing to the model's author.
bool MayHavePackedWeights(const Node& node) {
  const OpDef& def = *node.def;
  return def.set == OpSet::kBuiltin && !def.is_elementwise && !def.moves_data &&
         !node.origin.starts_with(node.op() + ",");
}

// Empty for a value that the source model knows nothing of, such as a list of axes.
std::string DescribeInput(const Value& input, const Type& type, const AxisOrder& node_order) {
  const Ancestor ancestor = FindAncestor(input);
  const Value& named = *ancestor.value;
  if (NameOf(named).empty()) {
    const bool is_image = !node_order.empty() && type.shape.rank() == std::ssize(node_order);
    return is_image ? fmt::format("{} is {}", Restored(type, node_order), MakerOf(input)) : "";
  }
  Type shown = Restored(type, ancestor.is_same ? ancestor.order : node_order);
  shown.elements.reset();
  if (!ancestor.is_same) {
    return fmt::format("{} is computed from {}, {}", shown, Quote(NameOf(named)), MakerOf(named));
  }
  return fmt::format("{} is {}, {}", Quote(NameOf(named)), shown, MakerOf(named));
}

// A chain of elementwise nodes has the name of only one, and any of them may be the one at fault.
std::string DescribeChain(const Node& node) {
  if (!node.def->is_elementwise || node.fused_from.empty()) return "";
  std::string names;
  for (const std::string& name : ArrayRef<std::string>(node.fused_from).take_front(kMaxListed))
    names += (names.empty() ? "" : ", ") + Quote(name);
  return fmt::format("{}the node also does the work of {}{}", kNextLine, names,
                     node.fused_from.size() > kMaxListed ? ", ..." : "");
}

}  // namespace

Status InSourceTerms(const Status& failure, const Node& node, ArrayRef<Operand> operands) {
  if (failure.code() != Code::kParamInvalid && failure.code() != Code::kPlugin) return failure;
  if (!node.subgraphs.empty()) return failure;
  const OpDef& def = *node.def;
  const AxisOrder order = OrderOf(node, operands);
  const SourceNode source(node, operands, order);
  const bool takes_a_list = def.set == OpSet::kBuiltin && def.inputs.size() == 1 &&
                            def.inputs[0].arity == Arity::kDynamic && operands.size() > 2;
  InputList inputs = takes_a_list && source.is_restored() ? source.FindClash() : InputList();
  Status reworded = OkStatus();
  if (!inputs.empty()) {
    reworded = source.TryOnly(inputs);
  } else {
    if (!order.empty() && source.is_restored()) reworded = source.Try();
    for (int i = 0; i < std::ssize(operands); ++i) inputs.push_back(i);
  }
  const Status& status = reworded.ok() ? failure : reworded;

  SmallVector<std::string, kMaxListed> lines;
  for (const int i : inputs) {
    if (operands[i].type == nullptr || node.input(i) == nullptr) continue;
    if (node.input(i)->constant() != nullptr && MayHavePackedWeights(node)) continue;
    std::string line = DescribeInput(*node.input(i), *operands[i].type, order);
    if (!line.empty() && !llvm::is_contained(lines, line)) lines.push_back(std::move(line));
    if (lines.size() == kMaxListed) break;
  }
  // A plugin's own words are enough, unless its inputs may be at odds with each other.
  if (def.set == OpSet::kCustom && lines.size() < 2) lines.clear();
  std::string cause(status.cause());
  for (const std::string& line : lines) cause.append(kNextLine).append(line);
  const Status result =
      Status(status.code(), cause + DescribeChain(node)).At(status.place()).Fix(status.fix());
  const std::optional<ErrorNumber> number = NumberOf(status);
  return number ? Numbered(*number, result) : result;
}

Type InSourceOrder(const Type& type, const Value& value) {
  return Restored(type, value.source.axes);
}

}  // namespace openatc
