#include <algorithm>

#include "runtime/model_loader.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/inputs.h"
#include "tools/omtool/stopwatch.h"

namespace openatc::omtool {
namespace {

Result<double> TimeRun(const Request& request, const LoadedModel& model, ArrayRef<Datum> inputs) {
  const Stopwatch watch;
  const Status status = model.Run(inputs).status();
  if (!status.ok()) return status.At(request.model);
  return watch.ElapsedMs();
}

// Sorted.
Result<std::vector<double>> TimeRuns(const Request& request, const LoadedModel& model,
                                     ArrayRef<Datum> inputs) {
  for (int i = 0; i < request.warmup; ++i) {
    RETURN_IF_ERROR(TimeRun(request, model, inputs).status());
  }
  std::vector<double> times;
  for (const Stopwatch all; WantsAnotherRun(request, times.size(), all.ElapsedMs());) {
    ASSIGN_OR_RETURN(times.emplace_back(), TimeRun(request, model, inputs));
  }
  std::sort(times.begin(), times.end());
  return times;
}

double Quantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * (sorted.size() - 1);
  const size_t below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (position - below) * (sorted[above] - sorted[below]);
}

}  // namespace

Status Bench(const Request& request) {
  const Stopwatch loading;
  ASSIGN_OR_RETURN(const auto model, LoadModel(request.model, request.read));
  const double load_ms = loading.ElapsedMs();
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, ReadInputs(*model, request.inputs));
  RETURN_IF_ERROR(GenerateMissingInputs(model->program(), inputs));
  ASSIGN_OR_RETURN(const double first_run_ms, TimeRun(request, *model, inputs));
  ASSIGN_OR_RETURN(const std::vector<double> times, TimeRuns(request, *model, inputs));

  const std::pair<std::string_view, double> figures[] = {
      {"load", load_ms},      {"first_run", first_run_ms},   {"median", Quantile(times, 0.5)},
      {"min", times.front()}, {"p90", Quantile(times, 0.9)}, {"max", times.back()}};
  if (request.json) {
    fmt::print(R"({{"threads": {}, "runs": {})", model->threads(), times.size());
    for (const auto& [name, ms] : figures) fmt::print(R"(, "{}_ms": {:.6f})", name, ms);
    fmt::print("}}\n");
  } else {
    fmt::print("{:<10}{:>10}\n{:<10}{:>10}\n", "threads", model->threads(), "runs", times.size());
    for (const auto& [name, ms] : figures) fmt::print("{:<10}{:>10.3f} ms\n", name, ms);
  }
  return OkStatus();
}

}  // namespace openatc::omtool
