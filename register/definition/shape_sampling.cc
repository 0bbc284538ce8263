#include "register/definition/shape_sampling.h"

#include <llvm/ADT/StringExtras.h>

#include <chrono>
#include <map>
#include <numeric>
#include <optional>

#include "register/definition/op_def.h"

namespace openatc {
namespace {

// Each free dim starts from its own multiple of kUnit, since rules often ask for divisible sizes.
constexpr int64_t kUnit = 48;
constexpr int64_t kMultiples[] = {5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43};
constexpr int64_t kScales[] = {1, 20};  // the second is for long windows
constexpr int64_t kLarge = kUnit * 1440;
constexpr int64_t kCheckedSizes[] = {0, 1, 2, 3, 4, 5, 8, 16, 31, 64, 1000, kLarge, kLarge + 1};
// Many rules count in an int.
constexpr int64_t kFarthest = INT32_MAX;
// Past this a dim is nonsense, as from an unsigned difference, and our arithmetic could overflow.
constexpr int64_t kMaxSize = int64_t{1} << 50;
// A rule that takes this long loops over its sizes or allocates by them, and gets no larger ones.
constexpr std::chrono::milliseconds kSlowCall{50};

// One that is slow only past this size, as over the samples of a batch, is judged by smaller ones.
constexpr int64_t kQuickEnough = 10000;

// A size for each free dim.
using Sample = Dims;

// One node's rule as a function of its free dims.
class Sampler {
 public:
  Sampler(const Node& node, llvm::function_ref<bool()> may_call)
      : node_(node), may_call_(may_call), operands_(OperandsOf(node)) {
    SmallVector<Dim> seen;
    for (int input = 0; input < node.num_inputs(); ++input) {
      if (node.input(input) == nullptr) continue;
      const Shape& shape = node.input(input)->shape();
      for (int axis = 0; axis < shape.rank() && num_free() <= std::size(kMultiples); ++axis) {
        if (shape[axis].is_constant()) continue;
        const size_t free = llvm::find(seen, shape[axis]) - seen.begin();
        places_.push_back({input, axis, free});
        if (free < seen.size()) continue;
        seen.push_back(shape[axis]);
        firsts_.push_back(places_.back());
      }
    }
  }

  size_t num_free() const { return firsts_.size(); }
  std::string NameOf(size_t free) const {
    return fmt::format("x{}.{}", firsts_[free].input, firsts_[free].axis);
  }
  int AxisFromEnd(size_t free) const {
    return node_.input(firsts_[free].input)->shape().rank() - firsts_[free].axis;
  }

  struct Answer {
    std::vector<Type> inputs;
    std::vector<Shape> outputs;  // none if the rule refused
  };
  const std::map<Sample, Answer>& answers() const { return answers_; }
  // From then on it asks no more, until it is told to.
  bool has_met_slow_call() const { return has_met_slow_call_; }
  void ResumeBelow(size_t free, int64_t size) {
    has_met_slow_call_ = false;
    ceilings_[free] = size;
  }
  bool Accepts(const Sample& sample) { return !Ask(sample).outputs.empty(); }

  const Answer& Ask(const Sample& sample) {
    const auto [entry, is_new] = answers_.try_emplace(sample);
    Answer& answer = entry->second;
    if (!is_new) return answer;
    for (const Operand& operand : operands_) {
      answer.inputs.push_back(operand.type == nullptr ? Type() : *operand.type);
    }
    for (const auto& [input, axis, free] : places_) {
      answer.inputs[input].shape.Set(axis, sample[free]);
    }
    SmallVector<Operand, 6> operands = operands_;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].type != nullptr) operands[i].type = &answer.inputs[i];
    }
    const auto is_reached = [&](const auto& limit) { return sample[limit.first] >= limit.second; };
    if (has_met_slow_call_ || llvm::any_of(ceilings_, is_reached) || !may_call_()) return answer;
    const auto is_slow = [&] {
      const auto start = std::chrono::steady_clock::now();
      InferContext context(node_, operands);
      answer.outputs.clear();
      if (RunRules(*node_.def, context).ok()) {
        for (const Type& type : context.outputs()) answer.outputs.push_back(type.shape);
      }
      return std::chrono::steady_clock::now() - start > kSlowCall;
    };
    // A busy machine can make any one call slow.
    int slow_calls = 0;
    while (slow_calls < 3 && is_slow()) ++slow_calls;
    has_met_slow_call_ = slow_calls == 3;
    return answer;
  }

 private:
  struct Place {
    int input;
    int axis;
    size_t free;
  };

  const Node& node_;
  llvm::function_ref<bool()> may_call_;
  bool has_met_slow_call_ = false;
  std::map<size_t, int64_t> ceilings_;  // by free dim
  SmallVector<Operand, 6> operands_;
  std::vector<Place> places_;
  std::vector<Place> firsts_;  // by free dim
  std::map<Sample, Answer> answers_;
};

// A sample that the rule accepts. Free dims of one size in it move together.
class Origin {
 public:
  static std::optional<Origin> Find(Sampler& sampler) {
    for (const int64_t scale : kScales) {
      // A rule may demand that two inputs are alike, though their dims have different names.
      for (const bool by_axis : {false, true}) {
        Sample sample;
        for (size_t free = 0; free < sampler.num_free(); ++free) {
          const size_t group = by_axis ? sampler.AxisFromEnd(free) : free;
          sample.push_back(scale * kUnit * kMultiples[group % std::size(kMultiples)]);
        }
        if (sampler.Accepts(sample)) return Origin(sample);
      }
    }
    return std::nullopt;
  }

  const Sample& sample() const { return sample_; }
  // The first free dim of each group.
  ArrayRef<size_t> leaders() const { return leaders_; }
  Sample With(size_t leader, int64_t size) const {
    Sample moved = sample_;
    std::ranges::replace(moved, sample_[leader], size);
    return moved;
  }

 private:
  explicit Origin(const Sample& sample) : sample_(sample) {
    for (size_t free = 0; free < sample.size(); ++free) {
      if (llvm::find(sample, sample[free]) == &sample[free]) leaders_.push_back(free);
    }
  }

  Sample sample_;
  SmallVector<size_t> leaders_;
};

// Closes in on the end of the sizes that the rule takes, in multiples of `step` from `accepted`. A
// limit, as in min(size, 4096), shows there if anywhere. Returns the last size that it accepted.
int64_t AskUpToRefusal(const Origin& origin, size_t leader, int64_t accepted, int64_t refused,
                       int64_t step, Sampler& sampler) {
  while (const int64_t steps = (refused - accepted) / step / 2) {
    const int64_t middle = accepted + steps * step;
    (sampler.Accepts(origin.With(leader, middle)) ? accepted : refused) = middle;
  }
  return accepted;
}

// Multiples of the origin are as divisible as it is, and these are also exact as floats.
void AskFarAbove(const Origin& origin, size_t leader, Sampler& sampler) {
  const int64_t start = origin.sample()[leader];
  const int64_t farthest = kFarthest - kFarthest % (start << 14);
  if (sampler.has_met_slow_call()) return;
  int64_t size = start;
  while (size < farthest) {
    const int64_t next = std::min(4 * size, farthest);
    if (!sampler.Accepts(origin.With(leader, next))) {
      size = AskUpToRefusal(origin, leader, size, next, start, sampler);
      AskUpToRefusal(origin, leader, size, std::min(size + 2 * start, next), 1, sampler);
      break;
    }
    size = next;
    if (sampler.has_met_slow_call()) break;
  }
  if (sampler.has_met_slow_call() && size > kQuickEnough) sampler.ResumeBelow(leader, size);
}

void AskForSmallest(const Origin& origin, size_t leader, Sampler& sampler) {
  int64_t refused = -1;
  int64_t accepted = origin.sample()[leader];
  for (const int64_t size : kCheckedSizes) {
    if (size >= accepted) break;
    (sampler.Accepts(origin.With(leader, size)) ? accepted : refused) = size;
  }
  AskUpToRefusal(origin, leader, accepted, refused, 1, sampler);
}

void AskAround(const Origin& origin, Sampler& sampler) {
  for (const size_t leader : origin.leaders()) {
    AskFarAbove(origin, leader, sampler);
    AskForSmallest(origin, leader, sampler);
  }
  for (const int64_t size : kCheckedSizes) {
    for (const size_t leader : origin.leaders()) sampler.Ask(origin.With(leader, size));
    if (size < kUnit) sampler.Ask(Sample(sampler.num_free(), size));
  }
  for (size_t free = 0; free < sampler.num_free(); ++free) {
    sampler.Ask(origin.With(free, origin.sample()[free] + 1));
    // Alone, as where inputs broadcast.
    Sample sample = origin.sample();
    sample[free] = 1;
    sampler.Ask(sample);
  }
}

// Finds the formula of one dim of one output.
class DimFitter {
 public:
  DimFitter(Sampler& sampler, const Origin& origin, int output, int axis)
      : sampler_(sampler), origin_(origin), output_(output), axis_(axis) {}

  std::string Fit() {
    for (const std::string& formula : Candidates()) {
      if (Holds(formula)) return formula;
    }
    return "?";
  }

 private:
  std::optional<int64_t> At(const Sample& sample) {
    const std::vector<Shape>& outputs = sampler_.Ask(sample).outputs;
    if (outputs.empty() || !outputs[output_][axis_].is_constant()) return std::nullopt;
    return outputs[output_][axis_].value();
  }

  // Whether the rule's answer is that of the formula, or is no size at all.
  static bool Agree(const Sample& sample, Dim formula, Dim answer) {
    // Less than nothing, as below a window, reads as unknown. A rule may also take 0 for free.
    if (!answer.is_constant() && llvm::is_contained(sample, 0)) return true;
    // A product of far sizes overflows, and no tensor has them.
    if (!formula.is_constant()) return std::ranges::max(sample) > kLarge + 1;
    const int64_t in_an_int = static_cast<int32_t>(formula.value());
    if (!answer.is_constant()) return in_an_int <= 0;
    return answer == formula || answer == in_an_int ||
           (formula.value() <= 0 && answer.value() > kMaxSize);
  }

  bool Holds(const std::string& formula) const {
    return llvm::all_of(sampler_.answers(), [&](const auto& entry) {
      const auto& [sample, answer] = entry;
      if (answer.outputs.empty()) return true;
      SmallVector<const Type*> inputs;
      for (const Type& type : answer.inputs) inputs.push_back(&type);
      const Result<Shape> shape = EvaluateShape(formula, inputs);
      return shape.ok() && Agree(sample, (*shape)[0], answer.outputs[output_][axis_]);
    });
  }

  static std::string Times(const std::string& formula, int64_t factor) {
    return factor == 1 ? formula : fmt::format("{} {} *", formula, factor);
  }
  static std::string Plus(const std::string& formula, int64_t term) {
    return term == 0 ? formula : fmt::format("{} {} +", formula, term);
  }

  std::vector<std::string> Candidates() {
    const std::optional<int64_t> start = At(origin_.sample());
    if (!start || *start > kMaxSize) return {};
    std::vector<std::string> names;
    std::string sum;
    int64_t rest = *start;
    int64_t factor = *start;
    size_t last = 0;
    for (const size_t leader : origin_.leaders()) {
      const int64_t size = origin_.sample()[leader];
      const std::optional<int64_t> doubled = At(origin_.With(leader, 2 * size));
      if (!doubled || *doubled > kMaxSize) return {};
      if (*doubled == *start) continue;
      const int64_t slope = (*doubled - *start) / size;
      names.push_back(sampler_.NameOf(leader));
      sum =
          sum.empty() ? Times(names.back(), slope) : sum + " " + Times(names.back(), slope) + " +";
      rest -= slope * size;
      factor /= size;
      last = leader;
    }
    if (names.empty()) return {std::to_string(*start)};
    std::vector<std::string> formulas = {Plus(sum, rest)};
    if (names.size() > 1) {
      std::string product = names[0];
      for (const std::string& name : llvm::drop_begin(names)) product += " " + name + " *";
      formulas.push_back(Times(product, factor));
      return formulas;
    }
    if (Holds(formulas[0])) return formulas;
    AddQuotients(last, *start, formulas);
    // A rule may keep a size from falling below 0 or 1.
    for (size_t i = 0, count = formulas.size(); i < count; ++i) {
      formulas.push_back(formulas[i] + " 0 max");
      formulas.push_back(formulas[i] + " 1 max");
    }
    return formulas;
  }

  // The least size past the origin at which the dim is over `value`, or the rule refuses.
  int64_t FindRise(size_t leader, int64_t value) {
    int64_t low = origin_.sample()[leader];
    int64_t high = kLarge;
    while (high - low > 1) {
      const int64_t middle = std::midpoint(low, high);
      (At(origin_.With(leader, middle)).value_or(kMaxSize) > value ? high : low) = middle;
    }
    return high;
  }

  // The dim rises by one with each `stride`, as (size - window) / stride + 1 does.
  void AddQuotients(size_t leader, int64_t start, std::vector<std::string>& formulas) {
    const std::string name = sampler_.NameOf(leader);
    const int64_t size = origin_.sample()[leader];
    // Where the rule takes only multiples of its divisor.
    if (start > 0) formulas.push_back(fmt::format("{} {} /", name, size / start));
    if (!At(origin_.With(leader, size + 1))) return;
    const int64_t rise = FindRise(leader, start);
    const int64_t stride = FindRise(leader, start + 1) - rise;
    if (stride < 2) return;
    const int64_t shift = (start + 1) * stride - rise;
    formulas.push_back(fmt::format("{} {} /", Plus(name, shift), stride));
    // In C, the quotient of a size that is less than the window rounds up.
    formulas.push_back(fmt::format("{0} 0 max {1} / 0 {0} - 0 max {1} / - 1 +",
                                   Plus(name, shift - stride), stride));
  }

  Sampler& sampler_;
  const Origin& origin_;
  int output_;
  int axis_;
};

std::string FitShape(Sampler& sampler, const Origin& origin, int output) {
  const int rank = sampler.Ask(origin.sample()).outputs[output].rank();
  std::vector<std::string> formulas;
  for (int axis = 0; axis < rank; ++axis) {
    formulas.push_back(DimFitter(sampler, origin, output, axis).Fit());
  }
  // A lone dim of -2 reads as an unknown rank, and the dim's formula has accounted for it.
  const bool has_all_formulas = rank > 0 && !llvm::is_contained(formulas, "?");
  const auto has_that_rank = [&](const Sampler::Answer& answer) {
    if (answer.outputs.empty()) return true;
    const Shape& shape = answer.outputs[output];
    return shape.has_rank() ? shape.rank() == rank : has_all_formulas;
  };
  const bool is_steady =
      rank >= 0 && llvm::all_of(llvm::make_second_range(sampler.answers()), has_that_rank);
  return is_steady ? llvm::join(formulas, ",") : std::string(kUnrankedFormula);
}

}  // namespace

std::vector<std::string> SampleShapeRule(const Node& node, llvm::function_ref<bool()> may_call) {
  const auto lacks_rank = [](const Value* input) {
    return input != nullptr && !input->shape().has_rank();
  };
  Sampler sampler(node, may_call);
  if (llvm::any_of(node.inputs(), lacks_rank) || sampler.num_free() > std::size(kMultiples)) {
    return {};
  }
  const std::optional<Origin> origin = Origin::Find(sampler);
  if (!origin ||
      llvm::none_of(sampler.Ask(origin->sample()).outputs, std::mem_fn(&Shape::has_rank))) {
    return {};
  }
  AskAround(*origin, sampler);
  std::vector<std::string> shapes;
  shapes.reserve(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) shapes.push_back(FitShape(sampler, *origin, i));
  if (sampler.has_met_slow_call()) shapes.clear();
  return shapes;
}

}  // namespace openatc
