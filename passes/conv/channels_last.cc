// Lowers convolutions and pools to their channels-last kernels, each between two Transposes. In the
// same forward sweep, a node that reads such a closing Transpose moves ahead of it where it can, so
// that the Transposes meet and cancel. Any other node sees the model's order, and so does a plugin
// that has not claimed to be elementwise or to take channels last.
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <numeric>
#include <utility>
#include <vector>

#include "opp/conv/conv_layer.h"
#include "passes/conv/pack_conv.h"
#include "passes/conv/pack_int_conv.h"
#include "passes/movement/rearrange.h"
#include "passes/rewriter.h"
#include "register/definition/claims.h"
#include "register/definition/moved_axes.h"
#include "register/definition/op_def.h"

namespace openatc {
namespace {

// With fewer channels, a pool's vectors would not repay two Transposes.
constexpr int64_t kMinPoolChannels = 4;
// Nor would a normalisation's.
constexpr int64_t kMinNormChannels = 8;

// Where each axis of the model's order is in the channels-last one. As a Transpose's perm, it
// restores the model's order.
Dims AxisPlaces(int rank) {
  Dims places(rank);
  std::iota(places.begin(), places.end(), -1);
  places[0] = 0;
  places[1] = rank - 1;
  return places;
}

// As a Transpose's perm, it puts the channels last.
Dims LastOrder(int rank) {
  Dims perm(rank);
  std::iota(perm.begin(), perm.end(), 1);
  perm.front() = 0;
  perm.back() = 1;
  return perm;
}

// The channels-last tensor of which `value` is the Transpose, if there is one.
Value* SourceOf(const Value* value) {
  const Node* transpose = value != nullptr ? value->ProducerIf("Transpose") : nullptr;
  if (transpose == nullptr || !transpose->attrs.Has("perm")) return nullptr;
  const int rank = value->shape().rank();
  const bool restores = rank >= 3 && transpose->attrs.Ints("perm") == DimsRef(AxisPlaces(rank));
  return restores ? transpose->input(0) : nullptr;
}

bool IsConv(const Node& node) {
  return node.Is("Conv") || node.Is("ConvTranspose") || node.Is("ConvInteger");
}
bool IsPool(const Node& node) { return node.Is("MaxPool") || node.Is("AveragePool"); }

// Bytes, and averages that will be taken of bytes, have vector kernels only with their channels
// last. Floats repay two Transposes only where a line of pixels would leave much of a vector empty.
bool PoolsFasterChannelsLast(const Value& x) {
  constexpr int64_t kVectorFloats = 16;
  return x.dtype() != DType::kF32 || x.ProducerIf("DequantizeLinear") != nullptr ||
         (ProvablyAtLeast(x.shape()[1], kVectorFloats) &&
          ProvablyAtLeast(kVectorFloats - 1, x.shape()[-1]));
}

// With one scale for the whole tensor, these do the same to every element.
bool ScalesWholeTensor(const Node& node) {
  return (node.Is("QuantizeLinear") || node.Is("DequantizeLinear")) &&
         node.input(1)->shape().NumElements() == 1;
}

class LayoutSweep {
 public:
  LayoutSweep(Graph& graph, const PassOptions& options) : b_(graph), options_(options) {}

  Result<bool> Run() {
    FindFeeders();
    for (Node& node : llvm::make_early_inc_range(b_.graph().nodes())) {
      b_.SetPlace(node.name, node.origin, &node);
      verdict_ = {};
      const Results results = Convert(node);
      RETURN_IF_ERROR(b_.status().At(node.Describe()));
      if (!results.empty()) Replace(node, results);
      if (options_.trace && !verdict_.empty()) {
        options_.trace(fmt::format("{}: {}", node.Describe(), verdict_));
      }
    }
    return has_replaced_;
  }

 private:
  // What stands for a node's outputs, in the model's order. Empty where the node stays.
  using Results = std::vector<Value*>;

  Results Skip(std::string_view reason) {
    verdict_ = reason;
    return {};
  }

  void Replace(Node& node, const Results& results) {
    verdict_ = "rewritten";
    has_replaced_ = true;
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]->name.empty()) results[i]->name = node.outputs()[i]->name;
      b_.graph().ReplaceAllUses(node.outputs()[i], results[i]);
    }
    // The unpacked weights go at once, so that the model is not held twice.
    Value* weights = IsConv(node) ? node.input(1) : nullptr;
    b_.graph().Erase(&node);
    if (weights != nullptr) Graph::ReleaseIfUnused(weights);
  }

  using Conversion = Results (LayoutSweep::*)(const Node&);

  // Null for an operator that needs the model's order.
  static Conversion ConversionFor(const Node& node) {
    if (node.def->is_elementwise) return &LayoutSweep::ConvertElementwise;
    if (node.set() != OpSet::kBuiltin) {
      return node.def->takes_channels_last ? &LayoutSweep::ConvertPlugin : nullptr;
    }
    if (node.def->is_view) return &LayoutSweep::ConvertView;
    if (ScalesWholeTensor(node) || node.Is("DynamicQuantizeLinear")) {
      return &LayoutSweep::ConvertQuantization;
    }
    if (node.Is("Concat") || node.Is("Split")) return &LayoutSweep::ConvertAlongAxis;
    if (node.Is("Slice") || node.Is("Pad")) return &LayoutSweep::ConvertWithAxesInput;
    if (node.Is("Resize")) return &LayoutSweep::ConvertResize;
    if (node.Is("Shape")) return &LayoutSweep::ConvertShape;
    if (node.Is("BatchNormalization")) return &LayoutSweep::ConvertBatchNorm;
    if (node.Is("InstanceNormalization") || node.Is("GroupNormalization")) {
      return &LayoutSweep::ConvertGroupNorm;
    }
    if (node.Is("DepthToSpace") || node.Is("SpaceToDepth")) return &LayoutSweep::ConvertBlocks;
    if (node.op().starts_with("Reduce")) return &LayoutSweep::ConvertReduction;
    return nullptr;
  }

  // Those of the node's inputs that are images rather than parameters.
  static ArrayRef<Value*> ImageInputs(const Node& node) {
    const bool takes_many =
        node.Is("Concat") || ConversionFor(node) == &LayoutSweep::ConvertPlugin ||
        (ConversionFor(node) == &LayoutSweep::ConvertElementwise && !node.Is("Clip"));
    return takes_many ? node.inputs() : node.inputs().take_front();
  }

  void FindFeeders() {
    for (const Node& node : llvm::reverse(b_.graph().nodes())) {
      const bool passes_on =
          feeders_.contains(&node) && ConversionFor(node) != nullptr && !node.Is("Shape");
      if (!IsConv(node) && !IsPool(node) && !passes_on) continue;
      for (const Value* input : ImageInputs(node)) {
        if (input != nullptr && input->producer() != nullptr) feeders_.insert(input->producer());
      }
    }
  }

  // If `value` is dequantised from a tensor that we have transposed, the result of that.
  Value* TransposedLevelsOf(const Value* value) const {
    const Node* node = value->ProducerIf("DequantizeLinear");
    if (node == nullptr || !ScalesWholeTensor(*node)) return nullptr;
    return transposed_.lookup({node->input(0), value->shape().rank()});
  }

  // Whether an operand has one value for all pixels of an image, however many those are.
  static bool HasOnePixel(const Shape& operand, const Shape& image) {
    return operand.DropFront(std::max(0, operand.rank() - image.rank() + 2)).NumElements() == 1;
  }

  // Whether converting the node moves one of our Transposes on, and adds no other large one.
  bool MovesForFree(const Node& node) const {
    const auto adds_transpose = [&](const Value* input) {
      return input != nullptr && SourceOf(input) == nullptr && input->constant() == nullptr &&
             transposed_.count({input, input->shape().rank()}) == 0 &&
             TransposedLevelsOf(input) == nullptr &&
             (node.Is("Concat") || (!ProvablyDiffer(input->shape(), node.output()->shape()) &&
                                    !HasOnePixel(input->shape(), node.output()->shape())));
    };
    // Among convolutions, the model's own Transposes are as good as ours.
    const auto is_closed = [this](const Value* input) {
      return has_closed_ && SourceOf(input) != nullptr;
    };
    return llvm::any_of(ImageInputs(node), is_closed) &&
           llvm::none_of(ImageInputs(node), adds_transpose);
  }

  Results Convert(const Node& node) {
    if (node.Is("ConvInteger")) return ConvertIntegerConv(node);
    if (IsConv(node)) return ConvertConv(node);
    if (IsPool(node)) return ConvertPool(node);
    if (llvm::none_of(ImageInputs(node), SourceOf)) return ConvertRearrangement(node);
    if (node.Is("Transpose") && node.attrs.Has("perm")) return MergeTranspose(node);
    const Conversion conversion = ConversionFor(node);
    if (conversion == nullptr) return Skip("the operator needs the model's own order");
    // Without every rank, the node's rule has not checked its axes.
    const auto lacks_rank = [](const Value* v) { return v != nullptr && !v->shape().has_rank(); };
    if (llvm::any_of(node.inputs(), lacks_rank) || llvm::any_of(node.outputs(), lacks_rank)) {
      return Skip("a rank is not known");
    }
    if (!feeders_.contains(&node) && !MovesForFree(node)) return Skip("it would save no Transpose");
    return (this->*conversion)(node);
  }

  // `value`, broadcast to `rank`, with its channels last.
  Value* ToLast(Value* value, int rank) {
    Value* source = SourceOf(value);
    if (source != nullptr && value->shape().rank() == rank) return source;
    Value* levels = value->shape().rank() == rank ? TransposedLevelsOf(value) : nullptr;
    Value*& last = transposed_[{value, rank}];
    if (last != nullptr) return last;
    if (levels != nullptr) {
      const Node& node = *value->producer();
      return last = b_.Op(node.op(), {levels, node.input(1), node.input(2)}, node.attrs);
    }
    if (value->shape().has_rank() && value->shape().rank() < rank) {
      Dims leading(rank - value->shape().rank());
      std::iota(leading.begin(), leading.end(), 0);
      value = b_.Op("Unsqueeze", {value, b_.Ints(leading)});
    }
    return last = b_.Op("Transpose", {value}, {{"perm", LastOrder(rank)}});
  }

  // The node's operator on other operands, and a Transpose for each result.
  Results Emit(const Node& node, std::string_view op, ArrayRef<Value*> inputs, Attributes attrs,
               int rank) {
    Results results = b_.MultiOp(op, inputs, node.num_outputs(), std::move(attrs));
    for (Value*& result : results) result = Close(result, rank);
    return results;
  }

  Value* Close(Value* image, int rank) {
    has_closed_ = true;
    return b_.Op("Transpose", {image}, {{"perm", AxisPlaces(rank)}});
  }

  Results ConvertConv(const Node& conv) {
    const Tensor* weights = conv.input(1)->constant();
    if (weights == nullptr || weights->dtype() != DType::kF32 || weights->size() == 0) {
      return Skip("the weights are not an f32 constant");
    }
    if (!conv.Is("Conv") && !HasFiniteWeights(*weights)) return Skip("a weight is not finite");
    const Result<PackedWeights> packed = PackConv(conv, options_);
    if (packed.status().code() == Code::kOutOfMemory) return Skip("there is no room to pack");
    if (!packed.ok()) return {b_.Fail(packed.status())};
    Value* x = ToLast(conv.input(0), weights->rank());
    return Emit(conv, "PackedConv", {x, b_.Constant(packed->weights), conv.input(2)}, packed->attrs,
                weights->rank());
  }

  Results ConvertIntegerConv(const Node& conv) {
    if (!HasConstantFilter(conv)) return Skip("the weights are not constant");
    if (conv.input(0)->dtype() != DType::kU8) return Skip("the input is signed");
    const int rank = conv.input(1)->shape().rank();
    return {Close(AddPackedIntConv(b_, conv, ToLast(conv.input(0), rank)), rank)};
  }

  // Only the first input and the first result are images.
  Results ConvertQuantization(const Node& node) {
    std::vector<Value*> inputs = node.inputs().vec();
    inputs[0] = SourceOf(inputs[0]);
    Results results = b_.MultiOp(node.op(), inputs, node.num_outputs(), node.attrs);
    results[0] = Close(results[0], node.input(0)->shape().rank());
    return results;
  }

  Results ConvertPool(const Node& pool) {
    Value* x = pool.input(0);
    if (!TypeSet{DType::kF32, DType::kU8}.Has(x->dtype()) || pool.num_outputs() > 1 ||
        pool.attrs.Bool("channels_last")) {
      return Skip("the vector kernel takes f32 or u8, and gives no indices");
    }
    if (SourceOf(x) == nullptr && ProvablyAtLeast(kMinPoolChannels - 1, x->shape()[1])) {
      return Skip("there are few channels");
    }
    if (SourceOf(x) == nullptr && transposed_.count({x, x->shape().rank()}) == 0 &&
        !PoolsFasterChannelsLast(*x)) {
      return Skip("it is as fast in the model's order");
    }
    Attributes attrs = pool.attrs;
    attrs.Set("channels_last", 1);
    const int rank = pool.output()->shape().rank();
    return Emit(pool, pool.op(), {ToLast(x, rank)}, attrs, rank);
  }

  Results ConvertElementwise(const Node& node) {
    const int rank = node.output()->shape().rank();
    const auto leads = [rank](const Value* x) {
      return SourceOf(x) != nullptr && x->shape().rank() == rank;
    };
    if (llvm::none_of(ImageInputs(node), leads)) return Skip("broadcasting changes the rank");
    std::vector<Value*> inputs = node.inputs().vec();
    for (size_t i = 0; i < ImageInputs(node).size(); ++i) {
      const bool is_number = inputs[i] == nullptr || inputs[i]->shape().NumElements() == 1;
      if (!is_number || leads(inputs[i])) inputs[i] = ToLast(inputs[i], rank);
    }
    Attributes attrs = node.attrs;
    MoveDeclaredAxes(node, inputs, rank, attrs);
    RecordLayoutClaim(*node.def, attrs);
    Results results = b_.Apply(*node.def, inputs, node.num_outputs(), std::move(attrs));
    for (Value*& result : results) result = Close(result, rank);
    return results;
  }

  // Each input and output that has the rank of input 0 is an image.
  Results ConvertPlugin(const Node& node) {
    if (node.input(0) == nullptr || node.input(0)->shape().rank() < 3 || HasChannelsLast(node)) {
      return Skip("input 0 is no image with its channels first");
    }
    const int rank = node.input(0)->shape().rank();
    std::vector<Value*> inputs = node.inputs().vec();
    for (Value*& input : inputs) {
      if (input != nullptr && input->shape().rank() == rank) input = ToLast(input, rank);
    }
    Attributes attrs = WithChannelsLast(node);
    MoveDeclaredAxes(node, inputs, rank, attrs);
    RecordLayoutClaim(*node.def, attrs);
    Results results = b_.Apply(*node.def, inputs, node.num_outputs(), std::move(attrs));
    Node* converted = results[0]->producer();
    bool keeps_dims = true;
    for (int i = 0; i < node.num_outputs() && b_.status().ok(); ++i) {
      const Shape& shape = node.output(i)->shape();
      const Shape moved = shape.rank() == rank
                              ? shape.Slice(0, 1).Append(shape.DropFront(2)).Append({shape[1]})
                              : shape;
      keeps_dims &= results[i]->shape().ToString() == moved.ToString();
      if (!ProvablyDiffer(results[i]->shape(), moved)) continue;
      return {b_.Fail(
          Error(Code::kPlugin,
                "{} claims to take channels last, but its rule then gives output {} the shape {}, "
                "which should be {}",
                node.op(), i, results[i]->shape(), moved)
              .Fix("have the shape rule read the attribute channels_last, or drop the claim"))};
    }
    if (!keeps_dims) {
      if (converted != nullptr) b_.graph().Erase(converted);
      has_replaced_ = true;  // so that the new Transposes are cleared away
      return Skip("its readers rely on dims that its rule would no longer give");
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (node.output(i)->shape().rank() == rank) results[i] = Close(results[i], rank);
    }
    return results;
  }

  Results MergeTranspose(const Node& transpose) {
    Value* source = SourceOf(transpose.input(0));
    const Dims perm = MovedAxes(transpose.attrs.Ints("perm"), transpose.input(0)->shape().rank());
    return {llvm::is_sorted(perm) ? source : b_.Op("Transpose", {source}, {{"perm", perm}})};
  }

  // A view that only regroups the spatial axes.
  Results ConvertView(const Node& view) {
    const Shape& from = view.input(0)->shape();
    const Shape& to = view.output()->shape();
    const Shape image = to.DropFront(2).Append({to[1]});
    if (to.rank() < 3 || from.Slice(0, 2) != to.Slice(0, 2) || !image.is_static() ||
        image.NumElements() == 0 || from.DropFront(1).NumElements() != image.NumElements()) {
      verdict_ = "the view may mix channels and pixels";
      return ConvertRearrangement(view);
    }
    // The 0 copies the batch.
    Value* target = b_.Ints(Shape{0}.Append(image).ToDims());
    return Emit(view, "Reshape", {SourceOf(view.input(0)), target}, {}, to.rank());
  }

  // The last view of a channel shuffle, say. Its Transpose can just as well leave the channels
  // last.
  Results ConvertRearrangement(const Node& view) {
    const int rank = view.def->is_view ? view.output()->shape().rank() : 0;
    if (rank < 3 || !feeders_.contains(&view) || !view.output()->shape()[1].is_constant())
      return {};
    // A Transpose that follows would have to undo the work.
    const auto is_moved_on = [](const Use& use) {
      return use.node->Is("Transpose") || use.node->def->is_view;
    };
    if (llvm::all_of(view.output()->uses(), is_moved_on)) return {};
    const std::optional<ViewedTranspose> chain = ViewedTranspose::Of(view.output());
    if (!chain) return {};
    return {Close(chain->rearrangement.Before(LastOrder(rank)).Apply(b_, chain->source), rank)};
  }

  Results ConvertBlocks(const Node& node) {
    const std::optional<Rearrangement> moves = Rearrangement::OfBlocks(node);
    if (!moves) return Skip("the channels are not known");
    const Rearrangement last = moves->After(AxisPlaces(4)).Before(LastOrder(4));
    return {Close(last.Apply(b_, SourceOf(node.input(0))), 4)};
  }

  Results ConvertGroupNorm(const Node& norm) {
    const Shape& x = norm.input(0)->shape();
    if (norm.input(0)->dtype() != DType::kF32 || !x[1].is_constant() ||
        x[1].value() < kMinNormChannels) {
      return Skip("the vector kernel takes f32, with many channels");
    }
    const int64_t groups =
        norm.attrs.Has("num_groups") ? norm.attrs.Int("num_groups") : x[1].value();
    return Emit(norm, "PixelGroupNormalization",
                {SourceOf(norm.input(0)), norm.input(1), norm.input(2)},
                {{"num_groups", groups}, {"epsilon", norm.attrs.Float("epsilon")}}, x.rank());
  }

  Results ConvertAlongAxis(const Node& node) {
    const int rank = node.output()->shape().rank();
    std::vector<Value*> inputs = node.inputs().vec();
    for (size_t i = 0; i < ImageInputs(node).size(); ++i) inputs[i] = ToLast(inputs[i], rank);
    Attributes attrs = node.attrs;
    attrs.Set("axis", MovedAxes({node.attrs.Int("axis")}, rank)[0]);
    return Emit(node, node.op(), inputs, attrs, rank);
  }

  // The rules have accepted `axes`.
  static Dims MovedAxes(DimsRef axes, int rank) {
    const Dims places = AxisPlaces(rank);
    Dims moved;
    for (const int64_t axis : axes) moved.push_back(places[(axis + rank) % rank]);
    return moved;
  }

  // The constant axes in `input`, if they are valid.
  static std::optional<Dims> ConstantAxes(const Value* input, int rank) {
    if (input == nullptr || input->constant() == nullptr) return std::nullopt;
    const Result<Dims> axes = NormalizeAxes(input->constant()->ToInts(), rank);
    if (!axes.ok()) return std::nullopt;
    return *axes;
  }

  // Slice and Pad list their axes in input 3. The other lists keep their order.
  Results ConvertWithAxesInput(const Node& node) {
    const int rank = node.input(0)->shape().rank();
    std::optional<Dims> axes = ConstantAxes(node.input(3), rank);
    const Dim count = node.Is("Pad") ? Dim(rank) : node.input(1)->shape()[0];
    if (node.input(3) == nullptr && count.is_constant() && count.value() <= rank) {
      axes.emplace(count.value());
      std::iota(axes->begin(), axes->end(), 0);
    }
    if (!axes) return Skip("the axes are not known");
    std::vector<Value*> inputs = node.inputs().vec();
    inputs.resize(std::max<size_t>(4, inputs.size()));
    inputs[0] = SourceOf(inputs[0]);
    inputs[3] = b_.Ints(MovedAxes(*axes, rank));
    return Emit(node, node.op(), inputs, node.attrs, rank);
  }

  Results ConvertResize(const Node& node) {
    const int rank = node.input(0)->shape().rank();
    std::vector<Value*> inputs = node.inputs().vec();
    inputs[0] = SourceOf(inputs[0]);
    Attributes attrs = node.attrs;
    attrs.Set("axes", attrs.Has("axes") ? MovedAxes(attrs.Ints("axes"), rank) : AxisPlaces(rank));
    return Emit(node, "Resize", inputs, attrs, rank);
  }

  Results ConvertShape(const Node& node) {
    const int rank = node.input(0)->shape().rank();
    const auto clamp = [rank](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t start = clamp(node.attrs.Int("start"));
    const int64_t end = node.attrs.Has("end") ? clamp(node.attrs.Int("end")) : rank;
    const Dims places = AxisPlaces(rank);
    Value* indices = b_.Ints(DimsRef(places).slice(start, std::max(start, end) - start));
    return {b_.Op("Gather", {b_.Op("Shape", {SourceOf(node.input(0))}), indices})};
  }

  // (x - mean) * factor + bias, whose parameters broadcast along the last axis.
  Results ConvertBatchNorm(const Node& norm) {
    if (norm.attrs.Bool("training_mode") || norm.num_outputs() > 1) return Skip("it is training");
    Value* epsilon = b_.Scalar(norm.input(4)->dtype(), norm.attrs.Float("epsilon"));
    Value* deviation = b_.Op("Sqrt", {b_.Op("Add", {norm.input(4), epsilon})});
    Value* centred = b_.Op("Sub", {SourceOf(norm.input(0)), norm.input(3)});
    Value* scaled = b_.Op("Mul", {centred, b_.Op("Div", {norm.input(1), deviation})});
    return Emit(norm, "Add", {scaled, norm.input(2)}, {}, norm.input(0)->shape().rank());
  }

  Results ConvertReduction(const Node& node) {
    const int rank = node.input(0)->shape().rank();
    const std::optional<Dims> axes = ConstantAxes(node.input(1), rank);
    if (!axes || axes->empty()) return Skip("the axes are not known");
    const bool keeps_axes = node.attrs.Bool("keepdims");
    if (!keeps_axes && !llvm::is_contained(*axes, 1) &&
        llvm::count_if(*axes, [](int64_t axis) { return axis > 1; }) < rank - 2) {
      return Skip("the axes that remain would change their order");
    }
    const std::vector<Value*> inputs = {SourceOf(node.input(0)), b_.Ints(MovedAxes(*axes, rank))};
    if (keeps_axes) return Emit(node, node.op(), inputs, node.attrs, rank);
    return {b_.Op(node.op(), inputs, node.attrs)};
  }

  Builder b_;
  const PassOptions& options_;
  std::string_view verdict_;
  bool has_replaced_ = false;
  bool has_closed_ = false;  // whether there is a closing Transpose yet
  // The nodes whose results reach a convolution or a pool through convertible ones.
  llvm::DenseSet<const Node*> feeders_;
  llvm::DenseMap<std::pair<const Value*, int>, Value*> transposed_;
};

Result<bool> RunChannelsLast(Graph& graph, const GraphSurvey& /*survey*/,
                             const PassOptions& options) {
  return LayoutSweep(graph, options).Run();
}

const PassRegistration kPass("channels-last", RunChannelsLast);

}  // namespace
}  // namespace openatc
