#include "atc/calibrate/reduce.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "atc/calibrate/pins.h"
#include "atc/calibrate/report.h"
#include "base/file.h"
#include "base/log.h"
#include "base/quote.h"

namespace openatc {
namespace {

constexpr double kDefaultPercentile = 99.999;
// Below this, a classifier changes its mind about more than a few inputs.
constexpr double kDoubtfulCosine = 0.99;

using Outputs = std::vector<OutputAccuracy>;

// A sum alone would let one large sample hide all the others.
double LeastCosine(const OutputAccuracy& output) {
  return std::min(output.worst_cosine, output.similarity.Cosine());
}

const OutputAccuracy* FirstBelow(double floor, const Outputs& outputs) {
  const auto found = llvm::find_if(
      outputs, [&](const OutputAccuracy& output) { return LeastCosine(output) < floor; });
  return found != outputs.end() ? &*found : nullptr;
}

void WarnIfPoor(const Outputs& outputs) {
  for (const OutputAccuracy& output : outputs) {
    // A label of one sample is either equal or not, which says little.
    const Similarity& all = output.similarity;
    const double cosine = all.has_floats() ? LeastCosine(output) : all.Cosine();
    if (cosine >= kDoubtfulCosine) continue;
    Warn(fmt::format("output {} is far from float32's, at {:.4f}; try --accuracy_floor",
                     Quote(output.name), cosine));
    return;
  }
}

// Pins the nodes that harm the outputs most, and as few of them as a bisection finds.
Status HoldFloor(double floor, const Trials& trials, PassOptions& passes, AccuracyReport& report) {
  const auto with_pins = [&](size_t count) {
    PassOptions pinning = passes;
    for (size_t i = 0; i < count; ++i) pinning.pinned.insert(report.nodes[i].name);
    return pinning;
  };
  const size_t all = report.nodes.size();
  size_t too_few = 0;
  size_t enough = all + 1;
  while (too_few + 1 < enough) {
    // Until a count is enough, it doubles: most often a few nodes do most of the harm.
    const size_t count =
        enough > all ? std::clamp<size_t>(2 * too_few, 1, all) : (too_few + enough) / 2;
    ASSIGN_OR_RETURN(Outputs outputs, trials.MeasureOutputs(with_pins(count)));
    (FirstBelow(floor, outputs) == nullptr ? enough : too_few) = count;
    if (count == enough || enough > all) report.outputs = std::move(outputs);
  }
  if (const OutputAccuracy* failed = FirstBelow(floor, report.outputs)) {
    return Invalid(
               "output {} reaches only {:.9f} for {}, with every node that loses accuracy in float",
               Quote(failed->name), LeastCosine(*failed), failed->worst_file)
        .At("--accuracy_floor")
        .Fix("lower the floor; or, if the output is random, leave it out with --out_nodes");
  }
  if (enough == all) Warn("--accuracy_floor holds only with every node in float");
  passes = with_pins(enough);
  for (size_t i = 0; i < enough; ++i) report.pinned.push_back(report.nodes[i].name);
  std::erase_if(report.nodes, [&](auto& node) { return passes.pinned.contains(node.name); });
  return OkStatus();
}

}  // namespace

Status ChoosePrecision(const CompileOptions& options, const Graph& graph, PassOptions& passes) {
  const Precision precision = options.precision.value_or(Precision::kF32);
  if (!options.optimize) {
    if (precision != Precision::kF32)
      Warn("--optimize=false keeps float32, whatever --precision says");
    return OkStatus();
  }
  if (precision == Precision::kF32) {
    if (!options.calibration_data.empty()) {
      Warn("--calibration_data is not used in float32; add --precision=int8 or --precision=bf16");
    }
    if (!options.keep_dtype.empty()) Note("ignoring --keep_dtype: every node stays in float");
    return OkStatus();
  }
  if (!options.unread_precision_settings.empty()) {
    return Unsupported(
               "this setting is not read, so the nodes that it protects would lose precision")
        .At(options.unread_precision_settings[0])
        .Fix("remove it, and name those nodes in --keep_dtype or give --accuracy_floor");
  }
  passes.precision = precision;
  passes.full_range_weights = options.full_range_weights;
  ASSIGN_OR_RETURN(passes.pinned, ReadPins(options, graph));
  return OkStatus();
}

Status ReducePrecision(Program& program, const CompileOptions& options, const PipelineSteps& steps,
                       PassOptions& passes) {
  if (passes.precision == Precision::kF32) return OkStatus();
  const bool is_int8 = passes.precision == Precision::kInt8;
  if (options.calibration_data.empty()) {
    if (is_int8 && !ValuesToCalibrate(*program.graph, passes).empty()) {
      Note("convolutions stay in float: in int8 they need --calibration_data");
    }
    return OkStatus();
  }
  ASSIGN_OR_RETURN(const CalibrationData data, CalibrationData::Open(program, options));
  Trials trials(program, data, steps);
  RETURN_IF_ERROR(trials.LoadReference());
  Calibration calibration;
  if (is_int8) {
    const double percentile = options.calibration_percentile.value_or(kDefaultPercentile);
    ASSIGN_OR_RETURN(calibration, trials.Calibrate(options.calibration_method, percentile, passes));
  }

  AccuracyReport report{.precision = passes.precision, .samples = data.samples()};
  ASSIGN_OR_RETURN(report.outputs, trials.MeasureOutputs(passes));
  const double floor = options.accuracy_floor.value_or(-1);
  const bool is_too_low = FirstBelow(floor, report.outputs) != nullptr;
  ASSIGN_OR_RETURN(report.nodes, trials.MeasureNodes(passes, /*weighs_effects=*/is_too_low));
  if (is_too_low) RETURN_IF_ERROR(HoldFloor(floor, trials, passes, report));
  Note(report.Text());
  if (!options.accuracy_floor) WarnIfPoor(report.outputs);
  if (!options.accuracy_report.empty()) {
    RETURN_IF_ERROR(WriteFile(options.accuracy_report, report.Json()));
  }
  return InsertQdq(*program.graph, calibration, passes);
}

}  // namespace openatc
