#include "tools/omtool/tracer.h"

#include <llvm/ADT/DenseMap.h>

#include <cmath>
#include <cstring>

#include "base/quote.h"
#include "opp/quantize/byte_types.h"
#include "runtime/observer.h"
#include "tools/cli/elements.h"
#include "tools/omtool/run_plan.h"

namespace openatc::omtool {
namespace {

// Undoes a transposition by `axes`.
Result<Tensor> InSourceOrder(const Tensor& tensor, ArrayRef<int> axes) {
  if (axes.empty()) return tensor;
  if (std::ssize(axes) != tensor.rank()) {
    return Error(Code::kInternal, "{} has a source of rank {}", tensor.TypeText(), axes.size());
  }
  Dims dims(axes.size());
  Dims strides(axes.size());
  int64_t stride = 1;
  for (int i = tensor.rank(); i-- > 0; stride *= tensor.dim(i)) {
    dims[axes[i]] = tensor.dim(i);
    strides[axes[i]] = stride;
  }
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(tensor.dtype(), dims));
  const size_t width = SizeOf(tensor.dtype());
  Dims position(axes.size());
  for (int64_t to = 0, from = 0; to < result.size(); ++to) {
    std::memcpy(result.raw() + (to * width), tensor.raw() + (from * width), width);
    for (int axis = result.rank(); axis-- > 0;) {
      from += strides[axis];
      if (++position[axis] < dims[axis]) break;
      from -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
  if (result.dtype() == DType::kString) result.OwnStrings();
  return result;
}

Result<Tensor> Dequantize(const Tensor& bytes, const ByteLevels& levels) {
  ASSIGN_OR_RETURN(Tensor reals, Tensor::Allocate(DType::kF32, bytes.dims()));
  const int64_t zero = int64_t{levels.zero_point} + (bytes.dtype() == DType::kI8 ? INT8_MIN : 0);
  for (int64_t i = 0; i < bytes.size(); ++i) {
    reals.raw<float>()[i] = static_cast<float>(bytes.IntAt(i) - zero) * levels.scale;
  }
  return reals;
}

Status CheckNoNan(const Datum& datum, const Value& value) {
  if (datum.is_sequence() || datum.is_map()) {
    for (const Datum& item : datum.items()) RETURN_IF_ERROR(CheckNoNan(item, value));
  }
  if (!datum.is_tensor()) return OkStatus();
  if (!TypeSet{kFloatTypes, kTinyFloatTypes}.Has(datum.tensor().dtype())) return OkStatus();
  const auto is_nan = [](double x) { return std::isnan(x); };
  const int64_t count = llvm::count_if(datum.tensor().ToDoubles(), is_nan);
  if (count == 0) return OkStatus();

  ASSIGN_OR_RETURN(const Tensor tensor, InSourceOrder(datum.tensor(), value.source.axes));
  const std::vector<double> numbers = tensor.ToDoubles();
  const Node* node = value.producer();
  const bool has_source = node != nullptr && !value.source.name.empty();
  const std::string& name = has_source ? value.source.name : value.name;
  std::string cause =
      fmt::format("{} of the {} elements of {} are NaN, the first at {}", count, tensor.size(),
                  name.empty() ? "its result" : Quote(name),
                  PositionText(tensor.dims(), llvm::find_if(numbers, is_nan) - numbers.begin()));
  if (node == nullptr) return Invalid("{}", cause).Fix("give an input without NaN");
  if (!node->fused_from.empty()) cause += "\n    fused into it: " + NameList(node->fused_from);
  return Invalid("{}", cause)
      .Fix("look at this node's inputs and weights; --dump=DIR saves the tensors up to here");
}

class Tracer final : public RunObserver {
 public:
  Tracer(const Program& program, const RunPlan& plan, const TraceOptions& options)
      : program_(program), plan_(plan), options_(options) {
    for (const ScheduledNode& scheduled : plan.schedule().nodes)
      nodes_[scheduled.node] = &scheduled;
  }

  // The inputs, and what the plan has computed from their shapes.
  Status Start(ArrayRef<Datum> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& input = *program_.graph->inputs()[i];
      if (options_.stop_at_nan) {
        RETURN_IF_ERROR(CheckNoNan(inputs[i], input).At("input " + Quote(input.name)));
      }
      RETURN_IF_ERROR(ShowViews(input, inputs[i]));
    }
    for (size_t slot = 0; slot < plan_.plan->known.size(); ++slot) {
      const Value& value = *plan_.schedule().slots[slot];
      const Tensor& known = plan_.plan->known[slot];
      if (!known.defined() || value.producer() == nullptr) continue;
      RETURN_IF_ERROR(Inspect(value, known).At(value.producer()->Describe()));
    }
    return OkStatus();
  }

  void BeforeNode(const Node& /*node*/) override {}

  void AfterNode(const Node& node, ArrayRef<const Datum*> /*inputs*/, ArrayRef<Datum*> outputs,
                 const Work& /*work*/) override {
    for (int i = 0; i < node.num_outputs() && verdict_.ok(); ++i) {
      verdict_ = Inspect(*node.output(i), *outputs[i]);
    }
  }

  Status Verdict() const override { return verdict_; }

  Status Finish(ArrayRef<Datum> outputs) const {
    for (int i = 0; i < std::ssize(outputs) && options_.sink; ++i) {
      RETURN_IF_ERROR(
          Emit(program_.graph->output_name(i), outputs[i], *program_.graph->outputs()[i]));
    }
    return OkStatus();
  }

 private:
  Status Inspect(const Value& value, const Datum& datum) const {
    // A subgraph's names are its own, and its values change with each turn of a loop.
    if (nodes_.count(value.producer()) != 0) RETURN_IF_ERROR(Show(value, datum));
    return options_.stop_at_nan ? CheckNoNan(datum, value) : OkStatus();
  }

  Status Show(const Value& value, const Datum& datum) const {
    if (options_.sink && !value.source.name.empty()) RETURN_IF_ERROR(ShowSource(value, datum));
    return ShowViews(value, datum);
  }

  // A view needs no work, so the run does not report it.
  Status ShowViews(const Value& value, const Datum& datum) const {
    for (const Use& use : value.uses()) {
      const ScheduledNode& user = *nodes_.lookup(use.node);
      if (!user.def->is_view || use.index != 0 || !datum.is_tensor()) continue;
      const Shape& shape = plan_.plan->types[user.first_output].shape;
      if (!shape.is_static() || Product(shape.ToDims()) != datum.tensor().size()) continue;
      RETURN_IF_ERROR(Show(*use.node->output(), datum.tensor().Reshaped(shape.ToDims())));
    }
    return OkStatus();
  }

  Status ShowSource(const Value& value, const Datum& datum) const {
    if (!datum.is_tensor()) return Emit(value.source.name, datum, value);
    ASSIGN_OR_RETURN(Tensor tensor, InSourceOrder(datum.tensor(), value.source.axes));
    const auto levels = program_.source_levels.find(value.source.name);
    if (levels == program_.source_levels.end()) return Emit(value.source.name, tensor, value);
    if (kByteTypes.Has(tensor.dtype())) {
      ASSIGN_OR_RETURN(tensor, Dequantize(tensor, levels->second));
    }
    return options_.sink({value.source.name, tensor, levels->second.scale, &value});
  }

  Status Emit(const std::string& name, const Datum& datum, const Value& value) const {
    for (TracedTensor& part : TensorsOf(name, datum)) {
      const auto levels = program_.source_levels.find(part.name);
      if (levels != program_.source_levels.end()) part.step = levels->second.scale;
      part.value = &value;
      RETURN_IF_ERROR(options_.sink(part));
    }
    return OkStatus();
  }

  const Program& program_;
  const RunPlan& plan_;
  const TraceOptions& options_;
  llvm::DenseMap<const Node*, const ScheduledNode*> nodes_;  // of the main graph
  Status verdict_;
};

}  // namespace

Result<std::vector<Datum>> RunTraced(const LoadedModel& model, ArrayRef<Datum> inputs,
                                     const TraceOptions& options) {
  ASSIGN_OR_RETURN(const RunPlan plan, RunPlan::For(model, inputs));
  Tracer tracer(model.program(), plan, options);
  RETURN_IF_ERROR(tracer.Start(inputs));
  ASSIGN_OR_RETURN(std::vector<Datum> outputs, model.Run(inputs, &tracer));
  RETURN_IF_ERROR(tracer.Finish(outputs));
  return outputs;
}

std::vector<TracedTensor> TensorsOf(const std::string& name, const Datum& datum) {
  if (datum.is_tensor()) return {{name, datum.tensor()}};
  if (!datum.is_sequence()) return {};
  const std::vector<Datum>& items = datum.items();
  std::vector<TracedTensor> parts = {
      {name + "[length]", Tensor::Scalar(DType::kI64, static_cast<double>(items.size()))}};
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].is_tensor()) parts.push_back({fmt::format("{}[{}]", name, i), items[i].tensor()});
  }
  return parts;
}

std::string NameList(ArrayRef<std::string> names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + Quote(name);
  return text;
}

}  // namespace openatc::omtool
