// Finds the simplest shape rule that explains what a model declares.
#include <algorithm>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {
namespace {

class ShapeGuess {
 public:
  ShapeGuess(const OperatorSpec& op, size_t output) : op_(op), output_(output) {
    for (const MissingNode& node : op.nodes) {
      if (output < node.outputs.size() && Declared(node).has_rank()) nodes_.push_back(&node);
    }
  }

  // Returns the remark.
  std::string SetRule(Port& port) const {
    const std::string guess = fmt::format(
        "The shape of {} is a guess from the model's value_info, "
        "where it is {}: check it.",
        port.name, port.example);
    port.same_as = FindInput([&](int input) {
      return HoldsForAll([&](const MissingNode& node) {
        const Shape& shape = node.inputs[input].type.shape;
        return shape.has_rank() && std::ranges::equal(shape, Declared(node), LooksEqual);
      });
    });
    if (port.same_as) return guess;
    // An input's rank is unknown behind an operator that has no value_info.
    if (nodes_.empty() || port.rank < 0) {
      port.same_as = FindInput([](int /*input*/) { return true; }, /*needs_nodes=*/false);
      return fmt::format(
          "TODO: the model's value_info shows no rule for the shape of {}, so this "
          "one is a mere guess.",
          port.name);
    }
    bool is_open = false;
    for (int axis = 0; axis < port.rank; ++axis) {
      is_open |= port.dims.emplace_back(RuleFor(axis)).kind == DimRule::Kind::kOpen;
    }
    return guess + (is_open ? " Nothing there explains a dim that is left open." : "");
  }

 private:
  static bool IsTold(Dim dim) { return dim.is_constant() && dim.value() >= 0; }
  // Exporters make up such names for the dims that they cannot follow.
  static bool SaysNothing(Dim dim) {
    const std::string_view name = dim.name();
    return dim.is_unknown() || name.starts_with("unk__") ||
           name.find("_dim_") != std::string_view::npos;
  }
  static bool LooksEqual(Dim a, Dim b) {
    return a == b || (!IsTold(a) && !IsTold(b) && (SaysNothing(a) || SaysNothing(b)));
  }
  const Shape& Declared(const MissingNode& node) const { return node.outputs[output_].shape; }

  template <typename Test>
  bool HoldsForAll(const Test& test) const {
    return llvm::all_of(nodes_, [&](const MissingNode* node) { return test(*node); });
  }

  // Among those that every node has.
  template <typename Test>
  std::optional<int> FindInput(const Test& test, bool needs_nodes = true) const {
    for (int i = 0; i < op_.inputs.size() && !(needs_nodes && nodes_.empty()); ++i) {
      if (op_.inputs[i].arity != Arity::kOptional && test(i)) return i;
    }
    return std::nullopt;
  }

  std::optional<int> InputWith(int axis, int input_axis) const {
    return FindInput([&](int input) {
      return input_axis < op_.inputs[input].rank && HoldsForAll([&](const MissingNode& node) {
               return node.inputs[input].type.shape[input_axis] == Declared(node)[axis];
             });
    });
  }

  // Sizes agree by chance, so the likelier explanation comes first.
  DimRule RuleFor(int axis) const {
    if (const auto input = InputWith(axis, axis)) return {DimRule::Kind::kInput, *input, axis};
    for (int i = 0; i < op_.attrs.size(); ++i) {
      const Attr& attr = op_.attrs[i];
      const auto gives_it = [&](const MissingNode& node) {
        return Declared(node)[axis] == node.attrs.Int(attr.model_name);
      };
      if (attr.kind == AttrKind::kInt && !attr.is_bool && attr.is_required &&
          HoldsForAll(gives_it)) {
        return {DimRule::Kind::kAttribute, i};
      }
    }
    int highest_rank = 0;
    for (const Port& input : op_.inputs) highest_rank = std::max(highest_rank, input.rank);
    for (int other = 0; other < highest_rank; ++other) {
      if (const auto input = InputWith(axis, other)) return {DimRule::Kind::kInput, *input, other};
    }
    const Dim first = Declared(*nodes_[0])[axis];
    const auto has_it = [&](const MissingNode& node) { return Declared(node)[axis] == first; };
    if (IsTold(first) && HoldsForAll(has_it)) return {DimRule::Kind::kConstant, 0, first.value()};
    return {};
  }

  const OperatorSpec& op_;
  size_t output_;
  std::vector<const MissingNode*> nodes_;  // that declare the output's shape
};

}  // namespace

void GuessShapes(OperatorSpec& op) {
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    op.outputs[i].remark.insert(0, ShapeGuess(op, i).SetRule(op.outputs[i]));
  }
}

}  // namespace openatc::scaffold
