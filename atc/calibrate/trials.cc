#include "atc/calibrate/trials.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "runtime/observer.h"

namespace openatc {
namespace {

// Rounding errors are sums over many elements, so a few runs rank the nodes.
constexpr int64_t kRunsForLosses = 8;
constexpr int64_t kRunsForEffects = 3;
// Rounding to float32 loses less than this, and to 8 bits far more.
constexpr double kNegligibleError = 2e-5;

constexpr std::string_view kProducts[] = {"Conv",           "ConvTranspose", "Linear",
                                          "Gemm",           "MatMul",        "MatMulTransposed",
                                          "FusedAttention", "HalfAttention"};

using Run = CalibrationData::Run;
using NodeVisitor = llvm::function_ref<Status(const Node&, ArrayRef<const Datum*> inputs,
                                              ArrayRef<Datum*> outputs)>;

// Shows each node's operands to `visit`, which may change the results.
Result<std::vector<Datum>> RunWatched(const LoadedModel& model, ArrayRef<Datum> inputs,
                                      NodeVisitor visit) {
  struct Watcher final : RunObserver {
    void BeforeNode(const Node& /*node*/) override {}
    void AfterNode(const Node& node, ArrayRef<const Datum*> operands, ArrayRef<Datum*> results,
                   const Work& /*work*/) override {
      if (status.ok()) status = visit(node, operands, results).At(node.Describe());
    }
    NodeVisitor visit;
    Status status;
  } watcher;
  watcher.visit = visit;
  Result<std::vector<Datum>> outputs = model.Run(inputs, &watcher);
  RETURN_IF_ERROR(watcher.status);
  return outputs;
}

class TensorRecord {
 public:
  Status Add(const Tensor& tensor) {
    if (!histogram_.Add(tensor.values<float>())) {
      return Invalid("in float32, this data gives values that are not finite")
          .Fix("check how the file was prepared, or pin the nodes with --keep_dtype");
    }
    if (tensor.size() == 0) return OkStatus();
    is_seen_ = true;
    if (tensor.rank() < 3) return OkStatus();
    const int64_t channels = tensor.dim(1);
    const int64_t pixels = Product(tensor.dims().drop_front(2));
    channel_sums_.resize(channels);
    for (int64_t plane = 0; plane < tensor.dim(0) * channels; ++plane) {
      const float* first = tensor.data<float>() + (plane * pixels);
      channel_sums_[plane % channels] += std::accumulate(first, first + pixels, 0.0);
    }
    pixels_ += tensor.dim(0) * pixels;
    return OkStatus();
  }

  bool is_seen() const { return is_seen_; }

  TensorStatistics Statistics(RangeMethod method, double percentile) const {
    TensorStatistics statistics{histogram_.Extremes(), channel_sums_};
    if (method == RangeMethod::kKl) statistics.range = histogram_.LeastDivergence();
    if (method == RangeMethod::kPercentile) statistics.range = histogram_.Percentile(percentile);
    for (double& mean : statistics.channel_means) mean /= static_cast<double>(pixels_);
    return statistics;
  }

 private:
  Histogram histogram_;
  std::vector<double> channel_sums_;
  int64_t pixels_ = 0;
  bool is_seen_ = false;
};

}  // namespace

// One node of the reference, as a reduced-precision model of its own.
struct Trials::Probe {
  Result<Datum> Run(ArrayRef<const Datum*> operands) const {
    std::vector<Datum> inputs;
    for (int i = 0; i < node->num_inputs(); ++i) {
      if (IsFed(node->input(i))) inputs.push_back(*operands[i]);
    }
    ASSIGN_OR_RETURN(const std::vector<Datum> outputs, model->Run(inputs));
    return outputs[0];
  }
  static bool IsFed(const Value* input) { return input != nullptr && input->constant() == nullptr; }

  const Node* node;
  std::unique_ptr<LoadedModel> model;
  NodeLoss loss;
};

Program Trials::Around(std::unique_ptr<Graph> graph) const {
  return {.graph = std::move(graph), .strict_math = program_.strict_math};
}

Status Trials::LoadReference() {
  Program copy = Around(CopyGraph(*program_.graph, in_reference_));
  RETURN_IF_ERROR(steps_.finish(copy));
  Result<std::unique_ptr<LoadedModel>> model = LoadedModel::Create(std::move(copy), /*threads=*/0);
  RETURN_IF_ERROR(model.status().At("the float32 model that runs --calibration_data"));
  reference_ = *std::move(model);
  return data_.CheckImageSizes(*reference_);
}

Result<Calibration> Trials::Calibrate(RangeMethod method, double percentile,
                                      const PassOptions& options) {
  const std::vector<const Value*> values = ValuesToCalibrate(*program_.graph, options);
  if (values.empty()) return Calibration();
  std::vector<TensorRecord> records(values.size());
  // A value is recorded where a convolution reads it, since its producer may be no running node: an
  // input, a view, or arithmetic on shapes. Others are recorded where they are made.
  llvm::DenseMap<const Node*, TensorRecord*> at_input;
  llvm::DenseMap<const Value*, TensorRecord*> at_output;
  for (size_t i = 0; i < values.size(); ++i) {
    const Value* value = in_reference_.lookup(values[i]);
    const auto* reader = llvm::find_if(
        value->uses(), [](const Use& use) { return use.node->Is("Conv") && use.index == 0; });
    (reader != value->uses().end() ? at_input[reader->node] : at_output[value]) = &records[i];
  }
  const auto record = [&](const Node& node, ArrayRef<const Datum*> inputs,
                          ArrayRef<Datum*> outputs) {
    if (TensorRecord* read = at_input.lookup(&node))
      RETURN_IF_ERROR(read->Add(inputs[0]->tensor()));
    for (int i = 0; i < node.num_outputs(); ++i) {
      TensorRecord* made = at_output.lookup(node.output(i));
      if (made != nullptr) RETURN_IF_ERROR(made->Add(outputs[i]->tensor()));
    }
    return OkStatus();
  };
  RETURN_IF_ERROR(data_.ForEach("Calibrating", data_.runs(), [&](const Run& run) {
    return Status(RunWatched(*reference_, run.inputs, record).status());
  }));

  Calibration calibration;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!records[i].is_seen()) continue;
    calibration[values[i]] = calibration_[in_reference_.lookup(values[i])] =
        records[i].Statistics(method, percentile);
  }
  return calibration;
}

// `copies` leads from the reference's values to the program's.
Result<std::unique_ptr<LoadedModel>> Trials::LoadReduced(Program program, const ValueMap& copies,
                                                         const PassOptions& options,
                                                         int threads) const {
  Calibration calibration;
  for (const auto& [value, copy] : copies) {
    const auto found = calibration_.find(value);
    if (found != calibration_.end()) calibration[copy] = found->second;
  }
  RETURN_IF_ERROR(InsertQdq(*program.graph, calibration, options));
  RETURN_IF_ERROR(steps_.lower(*program.graph, options));
  RETURN_IF_ERROR(steps_.finish(program));
  return LoadedModel::Create(std::move(program), threads);
}

Result<std::vector<OutputAccuracy>> Trials::MeasureOutputs(const PassOptions& options) const {
  // The reference's custom operators are compiled already, so the copy is of the program.
  ValueMap from_program;
  Program copy = Around(CopyGraph(*program_.graph, from_program));
  ValueMap copies;
  for (const auto& [value, twin] : from_program) copies[in_reference_.lookup(value)] = twin;
  ASSIGN_OR_RETURN(const auto reduced,
                   LoadReduced(std::move(copy), copies, options, /*threads=*/0));

  std::vector<OutputAccuracy> outputs;
  for (int i = 0; i < std::ssize(program_.graph->outputs()); ++i) {
    outputs.push_back({.name = program_.graph->output_name(i)});
  }
  const auto compare = [&](const Run& run) -> Status {
    ASSIGN_OR_RETURN(const std::vector<Datum> expected, reference_->Run(run.inputs));
    ASSIGN_OR_RETURN(const std::vector<Datum> actual, reduced->Run(run.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (const Similarity& sample : Similarity::BySample(actual[i], expected[i], run.samples)) {
        outputs[i].similarity.Add(sample);
        if (outputs[i].worst_file.empty() || sample.Cosine() < outputs[i].worst_cosine) {
          outputs[i].worst_cosine = sample.Cosine();
          outputs[i].worst_file = run.file;
        }
      }
    }
    return OkStatus();
  };
  RETURN_IF_ERROR(data_.ForEach("Comparing with float32", data_.runs(), compare));
  return outputs;
}

Status Trials::AddProbes(const Graph& graph, const PassOptions& options,
                         std::vector<Probe>& probes) const {
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(AddProbes(*subgraph.graph, options, probes));
    }
    const auto is_it = [&](std::string_view op) { return node.Is(op); };
    if (options.IsPinned(node) || llvm::none_of(kProducts, is_it)) continue;
    auto alone = std::make_unique<Graph>();
    ValueMap copies;
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs()) {
      Value*& copy = inputs.emplace_back();
      if (Probe::IsFed(input)) {
        copies[input] = copy = alone->AddInput(fmt::format("x{}", inputs.size()),
                                               Type::OfTensor(input->dtype(), input->shape()));
      } else if (input != nullptr) {
        copy = alone->AddConstant(*input->constant());
      }
    }
    alone->AddOutput("y", CopyNode(node, inputs, *alone, copies)->output());
    Result<std::unique_ptr<LoadedModel>> model =
        LoadReduced(Around(std::move(alone)), copies, options, /*threads=*/1);
    RETURN_IF_ERROR(model.status());
    probes.push_back({&node, *std::move(model), {.name = node.name, .origin = node.origin}});
  }
  return OkStatus();
}

Status Trials::WeighEffects(MutableArrayRef<Probe> probes) const {
  const auto weigh = [&](const Run& run) -> Status {
    ASSIGN_OR_RETURN(const std::vector<Datum> expected, reference_->Run(run.inputs));
    for (Probe& probe : probes) {
      const auto swap_in = [&](const Node& node, ArrayRef<const Datum*> operands,
                               ArrayRef<Datum*> results) -> Status {
        if (&node != probe.node) return OkStatus();
        ASSIGN_OR_RETURN(const Datum rough, probe.Run(operands));
        std::memcpy(results[0]->tensor().raw(), rough.tensor().raw(), rough.tensor().bytes());
        return OkStatus();
      };
      ASSIGN_OR_RETURN(const std::vector<Datum> actual,
                       RunWatched(*reference_, run.inputs, swap_in));
      for (size_t i = 0; i < actual.size(); ++i) {
        for (const Similarity& sample : Similarity::BySample(actual[i], expected[i], run.samples)) {
          probe.loss.effect += 1 - sample.Cosine();
        }
      }
    }
    return OkStatus();
  };
  return data_.ForEach("Weighing the nodes", kRunsForEffects, weigh);
}

Result<std::vector<NodeLoss>> Trials::MeasureNodes(const PassOptions& options,
                                                   bool weighs_effects) const {
  std::vector<Probe> probes;
  RETURN_IF_ERROR(AddProbes(reference_->graph(), options, probes));
  llvm::DenseMap<const Node*, Probe*> probe_of;
  for (Probe& probe : probes) probe_of[probe.node] = &probe;
  const auto compare = [&](const Node& node, ArrayRef<const Datum*> operands,
                           ArrayRef<Datum*> results) -> Status {
    Probe* probe = probe_of.lookup(&node);
    if (probe == nullptr) return OkStatus();
    ASSIGN_OR_RETURN(const Datum rough, probe->Run(operands));
    probe->loss.own.Add(rough, *results[0]);
    return OkStatus();
  };
  RETURN_IF_ERROR(data_.ForEach("Comparing the nodes", kRunsForLosses, [&](const Run& run) {
    return Status(RunWatched(*reference_, run.inputs, compare).status());
  }));
  std::erase_if(probes, [](const Probe& probe) {
    return probe.loss.own.RelativeError() < kNegligibleError &&
           probe.loss.own.Cosine() > 1 - kNegligibleError;
  });
  if (weighs_effects) RETURN_IF_ERROR(WeighEffects(probes));

  std::vector<NodeLoss> losses;
  losses.reserve(probes.size());
  for (Probe& probe : probes) losses.push_back(std::move(probe.loss));
  llvm::stable_sort(losses, [](const NodeLoss& a, const NodeLoss& b) {
    return std::pair(a.effect, a.own.RelativeError()) > std::pair(b.effect, b.own.RelativeError());
  });
  return losses;
}

}  // namespace openatc
