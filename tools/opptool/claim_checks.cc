#include "tools/opptool/claim_checks.h"

#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "register/definition/claims.h"
#include "register/definition/node_form.h"
#include "register/nodes/builder.h"
#include "runtime/loaded_model.h"

namespace openatc::opptool {
namespace {

// One for each input or output of the node, undefined where an input is left out.
using Tensors = std::vector<Tensor>;

// Which positions to take along an axis of the given size.
using Picker = Dims (*)(int64_t size);

Dims All(int64_t size) {
  Dims picks(size);
  std::iota(picks.begin(), picks.end(), 0);
  return picks;
}

Dims Reversed(int64_t size) {
  Dims picks = All(size);
  std::ranges::reverse(picks);
  return picks;
}

// An axis that broadcasts stays as it is.
Dims ReversedAndLonger(int64_t size) {
  Dims picks = Reversed(size);
  if (size > 1) picks.push_back(0);
  return picks;
}

Dims First(int64_t size) { return All(std::min<int64_t>(size, 1)); }

Dims FirstRepeated(int64_t size) { return Dims(size, 0); }

// Of one size, whatever the axis has, unless it broadcasts.
Dims Four(int64_t size) { return size > 1 ? Dims{0, 1, 2 % size, 3 % size} : All(size); }

// The picked elements, along each axis or only one. With `channels_last_of`, the tensor is first
// given that rank, as by broadcasting, and then axis 1 is moved to the end.
Result<Tensor> Rearranged(const Tensor& tensor, Picker pick, int channels_last_of = 0,
                          std::optional<int> only_axis = {}) {
  if (!tensor.defined()) return tensor;
  Dims dims(std::max(0, channels_last_of - tensor.rank()), 1);
  llvm::append_range(dims, tensor.dims());
  const Dims strides = RowMajorStrides(dims);
  Dims axes = All(std::ssize(dims));
  if (channels_last_of > 0) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  std::vector<Dims> picks;
  Dims new_dims;
  for (const int64_t axis : axes) {
    picks.push_back(only_axis.value_or(axis) == axis ? pick(dims[axis]) : All(dims[axis]));
    new_dims.push_back(std::ssize(picks.back()));
  }
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(tensor.dtype(), new_dims));
  const size_t width = SizeOf(tensor.dtype());
  for (int64_t i = 0; i < result.size(); ++i) {
    int64_t source = 0;
    int64_t rest = i;
    for (size_t k = axes.size(); k-- > 0; rest /= new_dims[k]) {
      source += picks[k][rest % new_dims[k]] * strides[axes[k]];
    }
    std::memcpy(result.raw() + i * width, tensor.raw() + source * width, width);
  }
  return result;
}

Result<Tensors> Mapped(const Tensors& tensors, FunctionRef<Result<Tensor>(const Tensor&)> map) {
  Tensors results;
  for (const Tensor& tensor : tensors) {
    ASSIGN_OR_RETURN(results.emplace_back(), tensor.defined() ? map(tensor) : tensor);
  }
  return results;
}

// A model of one node like the given one, compiled for these inputs.
class OneNode {
 public:
  // `in_place` puts a copy on either side of input 0 and output 0, so that both are the runtime's
  // own memory, which it then shares.
  static Result<OneNode> Compile(const Node& like, Attributes attrs, const Tensors& inputs,
                                 const Resolver& resolver, const std::string& device,
                                 bool in_place = false) {
    OneNode made;
    attrs.Erase(kSerializedAttr);
    if (DeclaresOutputs(attrs)) {
      // The declared shapes are for the trial's own inputs.
      std::vector<DeclaredOutput> types;
      for (const Value* output : like.outputs()) types.push_back({output->dtype()});
      DeclareOutputs(types, attrs);
    }
    Program program{.graph = std::make_unique<Graph>()};
    Graph& graph = *program.graph;
    Builder b(graph);
    const auto copy = [&](Value* x) { return b.Op("Expand", {x, b.Ints(x->shape().ToDims())}); };
    std::vector<Value*> operands(inputs.size());
    for (int i = 0; i < like.num_inputs(); ++i) {
      if (!inputs[i].defined()) continue;
      const bool is_fed = like.input(i)->constant() == nullptr || (in_place && i == 0);
      if (is_fed) made.fed_.push_back(i);
      operands[i] = is_fed ? graph.AddInput(std::to_string(i), Type::Of(inputs[i]))
                           : graph.AddConstant(inputs[i]);
    }
    if (in_place) operands[0] = copy(operands[0]);
    b.SetPlace(like.name, like.origin);
    std::vector<Value*> results =
        b.Apply(*like.def, operands, like.num_outputs(), std::move(attrs));
    RETURN_IF_ERROR(b.status());
    if (in_place) results[0] = copy(results[0]);
    for (Value* result : results) graph.AddOutput(std::to_string(graph.outputs().size()), result);
    CompileOptions options{.strict_math = true, .optimize = false};
    options.device = device;
    RETURN_IF_ERROR(RunPipeline(program, options));
    ASSIGN_OR_RETURN(made.model_, LoadedModel::Create(std::move(program), /*threads=*/1,
                                                      /*trust_embedded_code=*/false, resolver));
    return made;
  }

  Result<Tensors> Run(const Tensors& inputs) const {
    std::vector<Datum> fed;
    fed.reserve(fed_.size());
    for (const int i : fed_) fed.emplace_back(inputs[i]);
    ASSIGN_OR_RETURN(const std::vector<Datum> results, model_->Run(fed));
    Tensors outputs;
    for (const Datum& result : results) outputs.push_back(result.tensor());
    return outputs;
  }

 private:
  std::unique_ptr<LoadedModel> model_;
  std::vector<int> fed_;  // the node's inputs that are the model's
};

class ClaimChecker {
 public:
  ClaimChecker(const Node& node, const GuardedRun& run, const Comparison& comparison,
               const Resolver& resolver, const std::string& device)
      : node_(node), comparison_(comparison), resolver_(resolver), device_(device) {
    for (const Value* input : node.inputs()) {
      inputs_.push_back(input == nullptr ? Tensor() : run.values.at(input));
    }
    for (const Value* output : node.outputs()) outputs_.push_back(run.values.at(output));
  }

  void Check(bool is_repeatable, std::vector<ClaimOutcome>& outcomes) const {
    const auto check = [&](std::string_view claim, const auto& run, std::string_view obstacle) {
      if (!is_repeatable) obstacle = "the results differ from run to run";
      outcomes.push_back(
          {claim, obstacle.empty() ? run() : std::string(obstacle), !obstacle.empty()});
    };
    const OpDef& def = *node_.def;
    if (def.is_pure) outcomes.push_back({"pure", is_repeatable ? CheckPure() : NotPure()});
    if (def.is_elementwise) check("elementwise", [&] { return CheckElementwise(); }, "");
    if (!def.in_place_inputs.empty()) {
      const Case shared = SharingCase().value_or(Case());
      check(
          "in place", [&] { return CheckInPlace(shared); },
          !shared.inputs.empty() ? "" : "output 0 does not have the shape and width of input 0");
    }
    if (def.takes_channels_last) {
      check(
          "layout", [&] { return CheckChannelsLast(); },
          ImageRank() >= 3 && !HasChannelsLast(node_)
              ? ""
              : "give input 0 three axes or more, and leave channels_last unset");
    }
  }

 private:
  static Result<std::string> NotPure() {
    return Error(Code::kPlugin, "it claims to be pure, but equal inputs gave different results")
        .Fix("keep nothing from one run for the next, or drop the claim");
  }

  int ImageRank() const {
    return inputs_.empty() || !inputs_[0].defined() ? -1 : inputs_[0].rank();
  }

  Result<Tensors> RunOnce(const Tensors& inputs) const {
    ASSIGN_OR_RETURN(const OneNode model,
                     OneNode::Compile(node_, node_.attrs, inputs, resolver_, device_));
    return model.Run(inputs);
  }

  struct Case {
    Tensors inputs;
    Tensors outputs;

    bool can_share_memory() const { return inputs[0].dims() == outputs[0].dims(); }
  };

  // Inputs on which the runtime would use the claim. For a transpose, those have equal dims.
  std::optional<Case> SharingCase() const {
    if (ImageRank() < 0 || inputs_[0].dtype() == DType::kString ||
        !node_.output()->shape().is_static() || inputs_[0].bytes() != outputs_[0].bytes()) {
      return std::nullopt;
    }
    if (Case given{inputs_, outputs_}; given.can_share_memory()) return given;
    const Result<Tensors> inputs = Mapped(inputs_, [&](const Tensor& x) {
      return x.dims() == inputs_[0].dims() ? Rearranged(x, Four) : x;
    });
    const Result<Tensors> outputs = inputs.ok() ? RunOnce(*inputs) : inputs.status();
    if (!outputs.ok()) return std::nullopt;
    Case square{*inputs, *outputs};
    return square.can_share_memory() ? std::optional(std::move(square)) : std::nullopt;
  }

  // `when` and `remedy` are for the error.
  Status Expect(const Tensors& inputs, const Attributes& attrs, const Tensors& expected,
                std::string_view when, const std::string& remedy, bool in_place = false) const {
    const Status status = [&]() -> Status {
      ASSIGN_OR_RETURN(const OneNode model,
                       OneNode::Compile(node_, attrs, inputs, resolver_, device_, in_place));
      ASSIGN_OR_RETURN(const Tensors actual, model.Run(inputs));
      return comparison_.Run(actual, expected).status();
    }();
    if (status.ok()) return status;
    return Error(Code::kPlugin, "{}: {}", when, status.cause()).Fix(remedy + ", or drop the claim");
  }

  Result<std::string> CheckPure() const {
    ASSIGN_OR_RETURN(const OneNode model,
                     OneNode::Compile(node_, node_.attrs, inputs_, resolver_, device_));
    ASSIGN_OR_RETURN(const Tensors others,
                     Mapped(inputs_, [](const Tensor& x) { return Rearranged(x, Reversed); }));
    // Of another instance, since this one may keep something from its first run.
    ASSIGN_OR_RETURN(const Tensors first, RunOnce(inputs_));
    // The operator may refuse these, as it would offsets that are out of order.
    (void)model.Run(others);
    for (int repeat = 0; repeat < 2; ++repeat) {
      ASSIGN_OR_RETURN(const Tensors later, model.Run(inputs_));
      if (!std::ranges::equal(first, later, std::mem_fn(&Tensor::SameAs))) return NotPure();
    }
    return "the results do not depend on earlier runs";
  }

  Result<std::string> CheckElementwise() const {
    const int rank = outputs_[0].rank();
    const auto expect = [&](Picker pick, int channels_last_of, std::string_view when) -> Status {
      const auto output = [&](const Tensor& y) { return Rearranged(y, pick, channels_last_of); };
      // The compiler, too, leaves a single number as it is.
      const auto input = [&](const Tensor& x) { return x.size() == 1 ? x : output(x); };
      ASSIGN_OR_RETURN(const Tensors inputs, Mapped(inputs_, input));
      ASSIGN_OR_RETURN(const Tensors expected, Mapped(outputs_, output));
      return Expect(inputs, node_.attrs, expected, when,
                    "compute each element from that element of the broadcast inputs alone");
    };
    RETURN_IF_ERROR(expect(ReversedAndLonger, 0, "with the elements in another order"));
    RETURN_IF_ERROR(expect(First, 0, "with only the first element"));
    if (rank >= 3 && outputs_[0].size() > 1) {
      RETURN_IF_ERROR(expect(All, rank, "with the axes in another order"));
    }
    for (size_t input = 0; input < inputs_.size(); ++input) {
      for (int axis = 0; inputs_[input].defined() && axis < inputs_[input].rank(); ++axis) {
        RETURN_IF_ERROR(CheckBroadcast(input, axis));
      }
    }
    return "each element follows its inputs to other places and shapes";
  }

  // An axis of size 1 must act as if it were repeated, unless the operator refuses it.
  Status CheckBroadcast(size_t input, int axis) const {
    const Tensor& whole = inputs_[input];
    const int from_end = whole.rank() - axis;
    const auto spans_axis = [&](const Tensor& x) {
      return x.defined() && x.rank() >= from_end && x.dim(x.rank() - from_end) > 1;
    };
    if (!spans_axis(whole) || llvm::count_if(inputs_, spans_axis) < 2) return OkStatus();
    Tensors inputs = inputs_;
    ASSIGN_OR_RETURN(inputs[input], Rearranged(whole, FirstRepeated, 0, axis));
    const Result<Tensors> expected = RunOnce(inputs);
    // A kernel that reads on past the end finds other values there, and does not crash.
    ASSIGN_OR_RETURN(Tensor memory, Rearranged(whole, All));
    ASSIGN_OR_RETURN(const Tensor cut, Rearranged(whole, First, 0, axis));
    std::memcpy(memory.raw(), cut.raw(), cut.bytes());
    inputs[input] = Tensor::View(cut.dtype(), cut.dims(), memory.raw());
    const Result<Tensors> actual = RunOnce(inputs);
    if (!expected.ok() || !actual.ok()) return OkStatus();
    const Status status = comparison_.Run(*actual, *expected).status();
    if (status.ok()) return status;
    return Error(Code::kPlugin, "with input {} as {}: {}", input, cut.TypeText(), status.cause())
        .Fix("broadcast the inputs as NumPy does, or refuse those of unequal shapes");
  }

  Result<std::string> CheckInPlace(const Case& shared) const {
    RETURN_IF_ERROR(Expect(shared.inputs, node_.attrs, shared.outputs,
                           "with output 0 over input 0, as " + shared.inputs[0].TypeText(),
                           "read each element of input 0 before writing that of output 0",
                           /*in_place=*/true));
    return "the results are the same with output 0 over input 0";
  }

  Result<std::string> CheckChannelsLast() const {
    const int rank = ImageRank();
    const auto move = [rank](const Tensor& x) {
      return x.rank() == rank ? Rearranged(x, All, rank) : x;
    };
    ASSIGN_OR_RETURN(const Tensors inputs, Mapped(inputs_, move));
    ASSIGN_OR_RETURN(const Tensors expected, Mapped(outputs_, move));
    RETURN_IF_ERROR(Expect(inputs, WithChannelsLast(node_), expected, "with the channels last",
                           "have the rule and the kernel read the attribute channels_last"));
    return "the results are the same with the channels last";
  }

  const Node& node_;
  const Comparison& comparison_;
  const Resolver& resolver_;
  const std::string& device_;
  Tensors inputs_;
  Tensors outputs_;
};

}  // namespace

std::vector<ClaimOutcome> CheckClaims(const GuardedRun& run, bool is_repeatable,
                                      const Comparison& comparison, const Resolver& resolver,
                                      const std::string& device) {
  std::vector<ClaimOutcome> outcomes;
  for (const Node& node : run.program.graph->nodes()) {
    if (node.set() != OpSet::kCustom) continue;
    ClaimChecker(node, run, comparison, resolver, device).Check(is_repeatable, outcomes);
  }
  return outcomes;
}

}  // namespace openatc::opptool
