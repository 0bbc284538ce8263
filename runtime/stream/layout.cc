#include "runtime/stream/layout.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <set>
#include <string_view>
#include <utility>

#include "base/quote.h"
#include "graph/shapes/dim_hints.h"
#include "graph/shapes/dim_names.h"
#include "register/definition/op_def.h"
#include "runtime/input_check.h"
#include "runtime/stream/position_limits.h"
#include "runtime/variants/last_position.h"

namespace openatc {
namespace {

constexpr std::pair<std::string_view, std::string_view> kUsualNames[] = {
    {"past", "present"}, {"past_key_values", "present"}, {"past_key_value", "present"}};

bool Mentions(std::string_view name, std::string_view word) {
  return name.find(word) != std::string_view::npos;
}

std::optional<int> UsualOutput(const Graph& model, const std::string& input) {
  for (const auto& [past, present] : kUsualNames) {
    if (!Mentions(input, past)) continue;
    const std::string name = std::string(input).replace(input.find(past), past.size(), present);
    for (int i = 0; i < std::ssize(model.outputs()); ++i) {
      if (model.output_name(i) == name) return i;
    }
  }
  return std::nullopt;
}

Result<std::vector<StatePair>> UsualPairs(const Graph& model) {
  std::vector<StatePair> pairs;
  for (int i = 0; i < std::ssize(model.inputs()); ++i) {
    if (const auto output = UsualOutput(model, model.inputs()[i]->name))
      pairs.push_back({i, *output});
  }
  if (!pairs.empty()) return pairs;
  return Invalid("the model has no \"past\" input with a \"present\" output of the same name")
      .Fix("name the state: pair each input with the output that feeds it. The inputs are " +
           DescribeInputs(model));
}

Status CheckPairs(const Graph& model, ArrayRef<StatePair> pairs) {
  std::set<int> inputs;
  for (const StatePair& pair : pairs) {
    const Value& input = *model.inputs()[pair.input];
    const Type& made = model.outputs()[pair.output]->type;
    const std::string place = "input " + Quote(input.name);
    if (!inputs.insert(pair.input).second) {
      return Invalid("it is paired twice").At(place).Fix("pair each input with one output");
    }
    Shape fixed = input.shape();
    for (int axis = 0; axis < fixed.rank(); ++axis) {
      if (!fixed[axis].is_constant()) fixed.Set(axis, Dim::Unknown());
    }
    if (made.kind != input.type.kind || made.dtype != input.dtype() ||
        ProvablyDiffer(made.shape, fixed)) {
      return Invalid("it is {}, and the output {} is {}", input.type,
                     Quote(model.output_name(pair.output)), made)
          .At(place)
          .Fix("pair it with an output of its type; if it grows, leave that dim free");
    }
  }
  return OkStatus();
}

// An exporter's Reshape needs `past + new` to be 1 or more, and that would be checked at each step.
// It holds if `new` is, which is checked once for a plan. So only an empty step is refused anew.
void CheckSizesWithoutOpenDims(GraphVariant& variant) {
  DimHints zeros;
  for (const std::string& name : variant.open_dims) zeros.sizes[name] = 0;
  for (Node& node : variant.graph->nodes()) {
    if (!node.Is("RequireSize") || node.attrs.Int("minimum") > 1) continue;
    std::string_view formula = node.attrs.String("size");
    const Result<Dim> size = Dim::Parse(formula);
    if (!size.ok()) continue;
    const Dim least = zeros.Apply(*size);
    const ArrayRef<std::string> names = node.attrs.Strings("names");
    const int kept = static_cast<int>(llvm::find(names, least.name()) - names.begin());
    if (least == *size || !ProvablyAtLeast(*size, least) || kept >= node.num_inputs() ||
        node.attrs.Ints("axes").size() != node.inputs().size()) {
      continue;
    }
    const size_t count = node.inputs().size();
    for (int i = 0; i < node.num_inputs(); ++i) node.SetInput(i, node.input(kept));
    node.attrs.Set("axes", Dims(count, node.attrs.Ints("axes")[kept]));
    node.attrs.Set("names", std::vector<std::string>(count, std::string(least.name())));
    node.attrs.Set("size", least.ToString());
  }
}

// With counts of queries, a model can skip padding in any step.
bool PlacesTokensByCount(const Graph& graph, const Value* mask) {
  llvm::DenseSet<const Value*> marks = {mask};
  llvm::DenseSet<const Value*> counts;
  for (const Node& node : graph.nodes()) {
    const auto reads = [&](const auto& values) {
      return llvm::any_of(node.inputs(), [&](const Value* x) { return values.contains(x); });
    };
    if (node.Is("Shape")) continue;
    if (node.Is("PlaceTokens") && counts.contains(node.input(0)) && node.input(2) == nullptr) {
      return true;
    }
    if (reads(counts) || (reads(marks) && node.Is("ReduceSum"))) {
      counts.insert(node.outputs().begin(), node.outputs().end());
    } else if (reads(marks) && (node.Is("Cast") || node.def->is_view)) {
      marks.insert(node.output());
    }
  }
  return false;
}

class LayoutFinder {
 public:
  LayoutFinder(const Graph& model, ArrayRef<StatePair> pairs) : model_(model), pairs_(pairs) {}

  StreamLayout Find() {
    layout_.model = &model_;
    for (const StatePair& pair : pairs_) layout_.slots.push_back({.pair = pair});
    FindPorts();
    std::optional<KnownFlag> flag;
    if (layout_.flag) flag = {*layout_.flag, true};
    const GraphVariant later = CopyForVariant(model_, flag);
    const std::vector<DType> stored = FindCaches(later, pairs_);
    for (size_t i = 0; i < pairs_.size(); ++i) {
      StateSlot& slot = layout_.slots[i];
      slot.stored = stored[i];
      const Value* made = later.results[slot.pair.output];
      while (made->ProducerIf("Identity") != nullptr) made = made->producer()->input(0);
      // A merged decoder's second branch gives an empty constant for what only its first computes.
      slot.is_settled = made == later.graph->inputs()[slot.pair.input] ||
                        (flag && made->constant() != nullptr && made->constant()->size() == 0);
      FindInitialSizes(slot, made->shape());
      layout_.has_caches |= slot.is_cache();
      layout_.grows |= slot.growing_axis.has_value();
    }
    if (layout_.grows) FindWhatFollowsLength();
    layout_.counts_mask =
        layout_.mask && PlacesTokensByCount(*later.graph, later.graph->inputs()[*layout_.mask]);
    return std::move(layout_);
  }

 private:
  const Shape& ShapeOf(int input) const { return model_.inputs()[input]->shape(); }

  std::optional<int> FeedNamed(std::string_view name, int least_rank) const {
    for (const int i : layout_.inputs) {
      const Value& input = *model_.inputs()[i];
      if (input.name == name && input.type.is_tensor() && ShapeOf(i).rank() >= least_rank) return i;
    }
    return std::nullopt;
  }

  void FindPorts() {
    for (int i = 0; i < std::ssize(model_.inputs()); ++i) {
      if (layout_.SlotOfInput(i) == nullptr) layout_.inputs.push_back(i);
    }
    for (int i = 0; i < std::ssize(model_.outputs()); ++i) {
      if (layout_.SlotOfOutput(i) == nullptr) layout_.outputs.push_back(i);
    }
    const std::optional<int> flag = FeedNamed("use_cache_branch", 0);
    if (flag && model_.inputs()[*flag]->dtype() == DType::kBool) {
      layout_.flag = flag;
      std::erase(layout_.inputs, *flag);
    }
    for (const char* name : {"decoder_input_ids", "input_ids", "inputs_embeds"}) {
      if (!layout_.tokens) layout_.tokens = FeedNamed(name, 2);
    }
  }

  std::optional<StateSlot::Size> FeedWith(Dim dim, std::optional<int> except = {}) const {
    for (const int i : layout_.inputs) {
      const Dim* found = llvm::find(ShapeOf(i), dim);
      if (i == except || found == ShapeOf(i).end() || !model_.inputs()[i]->type.is_tensor())
        continue;
      return StateSlot::Size{.input = i, .axis = static_cast<int>(found - ShapeOf(i).begin())};
    }
    return std::nullopt;
  }

  static bool Outgrows(Dim after, Dim before) {
    DimHints sizes;
    for (const std::string& name : NamesIn(after)) sizes.sizes[name] = 1;
    if (!sizes.sizes.contains(std::string(before.name()))) return false;
    sizes.sizes[std::string(before.name())] = 0;
    return ProvablyAtLeast(sizes.Apply(after), 1);
  }

  // Nothing for a dim that starts at 0. `after` is the dim of the output.
  std::optional<StateSlot::Size> InitialSize(const StateSlot& slot, int axis, Dim after) const {
    const Shape& shape = ShapeOf(slot.pair.input);
    const Dim dim = shape[axis];
    if (dim.is_constant()) return StateSlot::Size{dim.value()};
    if (slot.is_cache() && axis == kCacheAxis) return std::nullopt;
    if (const auto fed = FeedWith(dim)) return fed;
    if (Mentions(dim.name(), "past") && !dim.name().starts_with(InputName(slot)))
      return std::nullopt;
    if (after.is_constant()) return StateSlot::Size{after.value()};
    if (Outgrows(after, dim)) return std::nullopt;
    for (const std::string& name : NamesIn(after)) {
      if (const auto fed = FeedWith(Dim::Named(name))) return fed;
    }
    // Only a guess is left: the first free dim is the batch, and so is that of the first input.
    if (!shape.Slice(0, axis).is_static() || (axis > 0 && Mentions(InputName(slot), "past"))) {
      return std::nullopt;
    }
    for (const int i : layout_.inputs) {
      if (model_.inputs()[i]->type.is_tensor() && ShapeOf(i).rank() > 0)
        return StateSlot::Size{.input = i};
    }
    return StateSlot::Size{1};
  }

  const std::string& InputName(const StateSlot& slot) const {
    return model_.inputs()[slot.pair.input]->name;
  }

  void FindInitialSizes(StateSlot& slot, const Shape& after) {
    const Shape& shape = ShapeOf(slot.pair.input);
    if (!model_.inputs()[slot.pair.input]->type.is_tensor()) return;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const auto size = InitialSize(slot, axis, slot.is_settled ? Dim::Unknown() : after[axis]);
      slot.initial.push_back(size.value_or(StateSlot::Size()));
      if (size || slot.is_settled) continue;
      if (!slot.growing_axis || (slot.is_cache() && axis == kCacheAxis)) slot.growing_axis = axis;
      Open(shape[axis]);
    }
  }

  void Open(Dim dim) {
    if (dim.name().empty() || llvm::is_contained(layout_.open_dims, dim.name())) return;
    layout_.open_dims.emplace_back(dim.name());
  }

  // Leaving a dim open costs a little speed, and never changes a result.
  void FindWhatFollowsLength() {
    const bool has_encoder = FeedNamed("decoder_input_ids", 0).has_value();
    std::optional<int> mask = FeedNamed("decoder_attention_mask", 2);
    if (!mask && !has_encoder) mask = FeedNamed("attention_mask", 2);
    if (mask && !ShapeOf(*mask)[-1].is_constant() && !FeedWith(ShapeOf(*mask)[-1], mask)) {
      layout_.mask = mask;
    }
    const auto first = llvm::find_if(layout_.inputs, [&](int i) { return i != mask; });
    if (first == layout_.inputs.end()) return;
    const Shape& step = ShapeOf(layout_.tokens.value_or(*first));
    for (const int i : layout_.inputs) {
      if (Mentions(model_.inputs()[i]->name, "encoder")) continue;
      const Dim last = ShapeOf(i)[-1];
      if (ShapeOf(i).rank() > 1 && !llvm::is_contained(step, last) && !FeedWith(last, i))
        Open(last);
    }
  }

  const Graph& model_;
  ArrayRef<StatePair> pairs_;
  StreamLayout layout_;
};

}  // namespace

Result<StreamLayout> StreamLayout::Of(const Graph& model, ArrayRef<StatePair> pairs) {
  ASSIGN_OR_RETURN(const std::vector<StatePair> chosen,
                   pairs.empty() ? UsualPairs(model) : Result<std::vector<StatePair>>(pairs.vec()));
  RETURN_IF_ERROR(CheckPairs(model, chosen));
  return LayoutFinder(model, chosen).Find();
}

const StateSlot* StreamLayout::SlotOfInput(int input) const {
  const auto found = llvm::find_if(slots, [&](auto& slot) { return slot.pair.input == input; });
  return found == slots.end() ? nullptr : &*found;
}

const StateSlot* StreamLayout::SlotOfOutput(int output) const {
  const auto found = llvm::find_if(slots, [&](auto& slot) { return slot.pair.output == output; });
  return found == slots.end() ? nullptr : &*found;
}

Result<GraphVariant> StreamLayout::MakeVariant(ArrayRef<int> wanted, bool last_position,
                                               bool has_past) const {
  GraphVariant variant =
      CopyForVariant(*model, flag ? std::optional(KnownFlag{*flag, has_past}) : std::nullopt);
  std::vector<StatePair> pairs;
  std::vector<int> state;
  std::vector<int> kept = wanted.vec();
  for (const StateSlot& slot : slots) {
    pairs.push_back(slot.pair);
    state.push_back(slot.pair.output);
    if (Renews(slot, has_past)) kept.push_back(slot.pair.output);
  }
  if (has_past) {
    variant.open_dims = open_dims;
    CheckSizesWithoutOpenDims(variant);
    RETURN_IF_ERROR(GrowCachesInPlace(variant, pairs));
  }
  if (grows) RETURN_IF_ERROR(CheckPositionLimits(variant, mask));
  KeepOutputs(variant, kept);
  if (last_position) RETURN_IF_ERROR(CutToLastPosition(variant, kept, state));
  return variant;
}

}  // namespace openatc
