// Finds the simplest shape rule that explains what a model declares. Formulas are compared by their
// values at many sizes of the free dims, since each exporter simplifies them in its own way.
#include <algorithm>
#include <map>
#include <random>

#include "tools/opptool/scaffold/dim_candidates.h"
#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;
using Size = std::optional<int64_t>;

// Enough to meet each remainder of every divisor up to kLargestDivisor.
constexpr int kSamples = 192;
constexpr int64_t kLargestDivisor = 16;

// Exporters make up such names for the dims that they cannot follow.
bool SaysNothing(const Formula& dim) {
  return dim.is_open() || dim.name.starts_with("unk__") || dim.name.find("_dim_") != dim.name.npos;
}

// One value of the port in one node, whose shape the model declares.
struct Case {
  const MissingNode* node = nullptr;
  size_t position = 0;  // among a variadic port's values
  const Shape* declared = nullptr;
  std::vector<Formula> dims;
};

class ShapeGuess {
 public:
  ShapeGuess(const OperatorSpec& op, size_t output) : op_(op), output_(output) {
    const bool is_variadic = op.outputs[output].arity == Arity::kDynamic;
    for (const MissingNode& node : op.nodes) {
      for (size_t i = output; i < node.outputs.size() && (is_variadic || i == output); ++i) {
        if (!node.outputs[i].shape.has_rank()) continue;
        Case& each = cases_.emplace_back(&node, i - output, &node.outputs[i].shape);
        for (const Dim dim : *each.declared) each.dims.push_back(FormulaOf(dim));
      }
    }
    for (int i = 0; i < op.inputs.size(); ++i) {
      if (op.inputs[i].arity == Arity::kOptional) continue;
      inputs_.push_back(i);
      for (int axis = 0; axis < op.inputs[i].rank; ++axis) {
        input_dims_.push_back(Formula::InputDim(i, axis));
      }
    }
  }

  // Returns the remark.
  std::string SetRule(Port& port) {
    const std::string_view source = op_.is_caffe() ? "prototxt" : "model's value_info";
    const std::string guess =
        fmt::format("The shape of {} is a guess from the {}, where it is {}: check it.", port.name,
                    source, port.example);
    const auto same = llvm::find_if(inputs_, [&](int input) { return HasShapeOf(input); });
    if (!cases_.empty() && same != inputs_.end()) {
      port.same_as = *same;
      return guess;
    }
    // An input's rank is unknown behind an operator that has no value_info.
    if (cases_.empty() || port.rank < 0) {
      if (!inputs_.empty()) port.same_as = inputs_[0];
      port.is_unexplained = !cases_.empty();
      return fmt::format(
          "TODO: the {} shows no rule for the shape of {}, so this one is a mere guess.", source,
          port.name);
    }
    for (int axis = 0; axis < port.rank; ++axis) {
      port.is_unexplained |= port.dims.emplace_back(RuleFor(port, axis)).is_open();
    }
    return guess + (port.is_unexplained ? " Nothing there explains a dim that is left open." : "") +
           (has_bare_formula_ && !op_.attrs.empty()
                ? " The exporter's formula has numbers, where attributes may belong."
                : "");
  }

 private:
  // From 2 up to a million, so that a min or a max shows both its sides.
  int64_t SizeOf(const std::string& name, int sample) {
    std::vector<int64_t>& sizes = sizes_[name];
    while (sizes.size() < kSamples) {
      sizes.push_back(2 + static_cast<int64_t>(engine_() % (8U << sizes.size() % 18)));
    }
    return sizes[sample];
  }

  const Formula& InputDim(const MissingNode& node, int input, int axis) {
    const auto [entry, is_new] = known_dims_.try_emplace({&node.inputs[input], axis});
    if (is_new) entry->second = FormulaOf(node.inputs[input], axis);
    return entry->second;
  }

  Size ValueOf(const Formula& formula, const Case& each, int sample) {
    return Evaluate(formula, [&](const Formula& leaf) -> Size {
      if (leaf.kind == Kind::kName) return SizeOf(leaf.name, sample);
      if (leaf.kind == Kind::kCount) return each.node->outputs.size() - output_;
      if (leaf.kind != Kind::kInputDim) return op_.AttributeValue(leaf, *each.node, each.position);
      return ValueOf(InputDim(*each.node, leaf.index, static_cast<int>(leaf.value)), each, sample);
    });
  }

  // Sizes at which the node cannot run prove nothing.
  bool Agree(const Formula& rule, const Formula& wanted, const Case& each) {
    bool is_tried = false;
    for (int sample = 0; sample < kSamples; ++sample) {
      const Size size = ValueOf(wanted, each, sample);
      if (!size || (*size <= 0 && wanted.kind != Kind::kNumber)) continue;
      if (ValueOf(rule, each, sample) != size) return false;
      is_tried = true;
    }
    return is_tried;
  }

  bool Gives(const Formula& rule, int axis, const Case& each) {
    const bool has_its_name =
        rule.kind == Kind::kInputDim && !(*each.declared)[axis].is_constant() &&
        each.node->inputs[rule.index].declared[rule.value] == (*each.declared)[axis];
    return has_its_name || Agree(rule, each.dims[axis], each);
  }

  bool HasShapeOf(int input) {
    return llvm::all_of(cases_, [&](const Case& each) {
      if (each.node->inputs[input].type.shape.rank() != each.declared->rank()) return false;
      for (int axis = 0; axis < each.declared->rank(); ++axis) {
        const Formula& a = InputDim(*each.node, input, axis);
        const Formula& b = each.dims[axis];
        const bool may_be_equal = a.kind != Kind::kNumber && b.kind != Kind::kNumber &&
                                  (SaysNothing(b) || (SaysNothing(a) && b.operands.empty()));
        if (!may_be_equal && !Gives(Formula::InputDim(input, axis), axis, each)) return false;
      }
      return true;
    });
  }

  // `wanted` as (a * dim + b) / c. An exporter makes h//4 of (h//2)//2, where h//2 is the input's.
  Formula FitTo(const Formula& dim, const Formula& wanted, const Case& each) {
    std::vector<std::pair<int64_t, int64_t>> points;
    for (int sample = 0; sample < kSamples; ++sample) {
      const Size x = ValueOf(dim, each, sample);
      const Size y = ValueOf(wanted, each, sample);
      if (x > 0 && y > 0 && x < INT32_MAX && y < INT32_MAX) points.emplace_back(*x, *y);
    }
    if (points.empty()) return {};
    const auto [low, high] = std::ranges::minmax(points);
    for (int64_t c = 1; c <= kLargestDivisor && high.first > low.first; ++c) {
      const int64_t run = high.first - low.first;
      const int64_t a = (c * (high.second - low.second) + run / 2) / run;
      if (a < 1 || a > INT32_MAX) continue;
      int64_t least = INT64_MIN;
      int64_t most = INT64_MAX;
      for (const auto& [x, y] : points) {
        least = std::max(least, c * y - a * x);
        most = std::min(most, c * y - a * x + c - 1);
      }
      if (least != most) continue;
      return (Formula::Number(a) * dim + Formula::Number(least)) / Formula::Number(c);
    }
    return {};
  }

  // The exporter's formula, over the dims of the node's inputs in place of the model's.
  Formula Rewritten(const Formula& part, const Case& each) {
    if (part.kind == Kind::kNumber || part.is_open()) return part;
    for (const Formula& dim : input_dims_) {
      const Formula& own = InputDim(*each.node, dim.index, static_cast<int>(dim.value));
      if (own.kind != Kind::kNumber && Agree(dim, part, each)) return dim;
    }
    if (!part.operands.empty()) {
      const Formula left = Rewritten(part.operands[0], each);
      const Formula right = Rewritten(part.operands[1], each);
      if (!left.is_open() && !right.is_open()) return Formula::Of(part.kind, left, right);
    }
    for (const Formula& dim : input_dims_) {
      if (Formula fitted = FitTo(dim, part, each); !fitted.is_open()) return fitted;
    }
    return {};
  }

  // Sizes agree by chance, so the likelier explanation comes first, and a dim that is a number in
  // every node gets fewer.
  Formula RuleFor(const Port& port, int axis) {
    const auto is_free = [&](const Case& each) { return each.dims[axis].kind != Kind::kNumber; };
    const auto free = llvm::find_if(cases_, is_free);
    const bool has_free = free != cases_.end();
    std::vector<Formula> sources = input_dims_;
    const auto others = std::ranges::stable_partition(
        sources, [&](const Formula& dim) { return dim.value == axis; });
    std::vector<Formula> candidates(sources.begin(), others.begin());
    sources.erase(has_free ? sources.end() : others.begin(), sources.end());
    for (const Formula& dim : sources) {
      if (has_free || axis > 0) llvm::append_range(candidates, WindowCandidates(op_, dim));
    }
    llvm::append_range(candidates, AttributeCandidates(op_, port, axis));
    llvm::append_range(candidates, input_dims_);
    const size_t num_likely = candidates.size();
    for (const Formula& dim : sources) {
      llvm::append_range(candidates, ArithmeticCandidates(op_, port, dim, has_free));
    }
    // Any dim divided by a larger one is 0 or 1.
    if (!has_free && cases_[0].dims[axis].value <= 1 && port.arity != Arity::kDynamic) {
      candidates.resize(num_likely);
    }
    candidates.push_back(has_free ? Rewritten(free->dims[axis], *free) : cases_[0].dims[axis]);
    for (const Formula& rule : candidates) {
      if (!llvm::all_of(cases_, [&](const Case& each) { return Gives(rule, axis, each); }))
        continue;
      const std::vector<Formula> leaves = rule.Leaves();
      has_bare_formula_ |= has_free && &rule == &candidates.back() &&
                           std::ranges::count(leaves, Kind::kNumber, &Formula::kind) > 0;
      return rule;
    }
    return {};
  }

  const OperatorSpec& op_;
  size_t output_;
  std::vector<Case> cases_;
  std::vector<int> inputs_;  // that every node has
  std::vector<Formula> input_dims_;
  std::map<std::pair<const MissingNode::Input*, int>, Formula> known_dims_;
  std::map<std::string, std::vector<int64_t>> sizes_;
  std::mt19937_64 engine_;  // NOLINT(cert-msc*): one model always gives one package
  bool has_bare_formula_ = false;
};

}  // namespace

Formula FormulaOf(const MissingNode::Input& input, int axis) {
  const Dim inferred = input.type.shape[axis];
  const bool is_alike = input.declared.rank() == input.type.shape.rank();
  return FormulaOf(inferred.is_unknown() && is_alike ? input.declared[axis] : inferred);
}

void GuessShapes(OperatorSpec& op) {
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    op.outputs[i].remark.insert(0, ShapeGuess(op, i).SetRule(op.outputs[i]));
  }
}

}  // namespace openatc::scaffold
