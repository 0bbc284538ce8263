#include "passes/quantize/insert_qdq.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "opp/conv/conv_layer.h"
#include "passes/activation_match.h"
#include "register/definition/op_def.h"
#include "register/nodes/builder.h"

namespace openatc {
namespace {

constexpr float kActivationSteps = 255;
constexpr float kLargestWeight = 127;
// The product of two scales must not be a denormal.
constexpr float kSmallestScale = 1e-18F;

bool IsFiniteConstant(const Value* value) {
  const Tensor* tensor = value->constant();
  return tensor != nullptr && tensor->dtype() == DType::kF32 && tensor->size() > 0 &&
         HasFiniteWeights(*tensor);
}

// Its result holds only elements of its first input.
bool OnlyMoves(const Node& node) {
  if (node.set() != OpSet::kBuiltin) return false;
  if (node.Is("Resize")) {
    return node.attrs.String("mode") == "nearest" && node.attrs.Float("extrapolation_value") == 0;
  }
  if (node.Is("MaxPool")) return node.num_outputs() == 1;
  return node.Is("Transpose") || node.Is("Slice") || node.Is("Split") || node.def->is_view;
}

bool Joins(const Node& node) { return node.Is("Add") || node.Is("Mul") || node.Is("Concat"); }

ArrayRef<Value*> DataInputs(const Node& node) {
  return Joins(node) ? node.inputs() : node.inputs().take_front();
}

// Which nodes of one graph compute on integers, and which values are rounded for them.
class IntegerRegion {
 public:
  // Without a calibration, every value is taken to have statistics.
  IntegerRegion(const Graph& graph, const PassOptions& options, const Calibration* calibration) {
    llvm::DenseSet<const Node*> downstream;
    for (const Node& node : graph.nodes()) {
      positions_.try_emplace(&node, positions_.size());
      if (options.IsPinned(node)) continue;
      const auto is_downstream = [&](const Value* x) { return downstream.contains(x->producer()); };
      if (node.Is("Conv") ? CanQuantize(node, calibration)
                          : CanPassOn(node) && llvm::all_of(DataInputs(node), is_downstream)) {
        downstream.insert(&node);
      }
    }
    // Rounding only costs accuracy where no convolution follows.
    llvm::DenseSet<const Node*> upstream;
    for (const Node& node : llvm::reverse(graph.nodes())) {
      if (!downstream.contains(&node) || !(node.Is("Conv") || upstream.contains(&node))) continue;
      nodes_.insert(&node);
      for (const Value* input : DataInputs(node)) upstream.insert(input->producer());
    }
    for (const Node& node : graph.nodes()) {
      for (Value* input : Has(&node) ? DataInputs(node) : ArrayRef<Value*>()) {
        if (!StaysInEpilogue(input, node)) rounded_.insert(input);
      }
    }
  }

  bool Has(const Node* node) const { return nodes_.contains(node); }
  ArrayRef<Value*> rounded() const { return rounded_.getArrayRef(); }

  // The value whose range this one takes. Sharing a range spares a second rounding.
  const Value* RangeOwner(const Value* value) const {
    while (Has(value->producer()) && OnlyMoves(*value->producer())) {
      value = value->producer()->input(0);
    }
    while (Has(value->OnlyUser()) && value->OnlyUser()->Is("Concat")) {
      value = value->OnlyUser()->output();
    }
    return value;
  }

 private:
  static bool CanQuantize(const Node& conv, const Calibration* calibration) {
    return IsFiniteConstant(conv.input(1)) &&
           (conv.input(2) == nullptr || conv.input(2)->constant() != nullptr) &&
           (calibration == nullptr || calibration->count(conv.input(0)) > 0);
  }

  static bool CanPassOn(const Node& node) {
    return Joins(node) || OnlyMoves(node) || ActivationOf(node) || node.Is("AveragePool") ||
           node.Is("ReduceMean");
  }

  static bool CouldTakeResidual(const Value* input, const Node& add) {
    return input->HasOneUse() && input->ProducerIf("Conv") != nullptr &&
           !ProvablyDiffer(input->shape(), add.output()->shape());
  }

  // A convolution adds a residual and applies an activation before it rounds.
  bool StaysInEpilogue(const Value* input, const Node& reader) const {
    if (ActivationOf(reader)) {
      return input->HasOneUse() && (input->producer()->Is("Conv") || input->producer()->Is("Add"));
    }
    if (!reader.Is("Add") || !CouldTakeResidual(input, reader)) return false;
    const Value* other = reader.input(reader.input(0) == input ? 1 : 0);
    return !CouldTakeResidual(other, reader) ||
           positions_.lookup(other->producer()) < positions_.lookup(input->producer());
  }

  llvm::DenseMap<const Node*, size_t> positions_;
  llvm::DenseSet<const Node*> nodes_;
  llvm::SetVector<Value*> rounded_;
};

// A scale for each output channel. The bias takes back what the rounding adds on average.
Status QuantizeWeights(Node& conv, ArrayRef<double> input_means, Builder& b) {
  const Tensor& weights = *conv.input(1)->constant();
  const int64_t filters = weights.dim(0);
  const int64_t channels = weights.dim(1);
  const int64_t taps = Product(weights.dims().drop_front(2));
  const int64_t group_filters = filters / conv.attrs.Int("group");
  ASSIGN_OR_RETURN(Tensor levels, Tensor::Allocate(DType::kI8, weights.dims()));
  std::vector<float> scales(filters);
  std::vector<float> bias(filters);
  if (conv.input(2) != nullptr) bias = conv.input(2)->constant()->values<float>().vec();
  auto* level = levels.data<int8_t>();
  for (int64_t m = 0; m < filters; ++m) {
    const ArrayRef<float> filter =
        weights.values<float>().slice(m * channels * taps, channels * taps);
    float largest = 0;
    for (const float weight : filter) largest = std::max(largest, std::abs(weight));
    scales[m] = largest == 0 ? 1 : std::max(largest / kLargestWeight, kSmallestScale);
    double shift = 0;
    for (int64_t c = 0; c < channels; ++c) {
      double error = 0;
      for (const float weight : filter.slice(c * taps, taps)) {
        const float rounded = std::rint(weight / scales[m]);
        *level++ = static_cast<int8_t>(rounded);
        error += (rounded * scales[m]) - weight;
      }
      if (!input_means.empty()) shift += error * input_means[(m / group_filters * channels) + c];
    }
    bias[m] -= static_cast<float>(shift);
  }
  b.SetPlace(conv.name, conv.origin, &conv);
  // Not through the builder, which would fold small weights back to floats.
  Node* dequantize = b.graph().AddNode(
      OpSet::kBuiltin, "DequantizeLinear",
      {b.Constant(levels), b.Constant(Tensor::Of<float>({filters}, scales))}, 1, &conv);
  dequantize->name = conv.name;
  dequantize->origin = conv.origin;
  dequantize->attrs.Set("axis", 0);
  conv.SetInput(1, dequantize->output());
  conv.SetInput(2, b.Constant(Tensor::Of<float>({filters}, bias)));
  return InferNode(*dequantize);
}

Value* RoundTo(ValueRange range, Value* value, Builder& b) {
  const float width = (range.high / kActivationSteps) - (range.low / kActivationSteps);
  const float step = width == 0 ? 1 : std::max(width, kSmallestScale);
  Value* scale = b.Scalar(DType::kF32, step);
  Value* zero_point = b.Scalar(DType::kU8, std::rint(-range.low / step));
  Value* levels = b.Op("QuantizeLinear", {value, scale, zero_point});
  return b.Op("DequantizeLinear", {levels, scale, zero_point});
}

void RoundForReaders(Value* value, ValueRange range, const IntegerRegion& region,
                     const PassOptions& options, Builder& b) {
  // What an integer node makes exists only rounded, unless a pinned node asks for it.
  std::vector<Use> readers = value->uses().vec();
  std::erase_if(readers, [&](const Use& use) {
    return !region.Has(use.node) && (!region.Has(value->producer()) || options.IsPinned(*use.node));
  });
  const Node& owner = region.Has(value->producer()) ? *value->producer() : *readers.front().node;
  b.SetPlace(owner.name, owner.origin);
  Value* rounded = RoundTo(range, value, b);
  rounded->source = value->source;
  for (const Use& use : readers) use.node->SetInput(use.index, rounded);
}

}  // namespace

std::vector<const Value*> ValuesToCalibrate(const Graph& graph, const PassOptions& options) {
  const IntegerRegion region(graph, options, nullptr);
  std::vector<const Value*> values(region.rounded().begin(), region.rounded().end());
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      llvm::append_range(values, ValuesToCalibrate(*subgraph.graph, options));
    }
  }
  return values;
}

Status InsertQdq(Graph& graph, const Calibration& calibration, const PassOptions& options) {
  const IntegerRegion region(graph, options, &calibration);
  Builder b(graph);
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(InsertQdq(*subgraph.graph, calibration, options));
    }
    if (!region.Has(&node) || !node.Is("Conv")) continue;
    const TensorStatistics& input = calibration.find(node.input(0))->second;
    RETURN_IF_ERROR(QuantizeWeights(node, input.channel_means, b).At(node.Describe()));
  }
  // Owners are found by following uses, which the rounding changes.
  std::vector<std::pair<Value*, ValueRange>> ranges;
  for (Value* value : region.rounded()) {
    const auto found = calibration.find(region.RangeOwner(value));
    if (found != calibration.end()) ranges.emplace_back(value, found->second.range);
  }
  for (const auto& [value, range] : ranges) RoundForReaders(value, range, region, options, b);
  RETURN_IF_ERROR(b.status());
  graph.Compact();
  return graph.SortNodes();
}

}  // namespace openatc
