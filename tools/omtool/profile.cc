// Where the time of a run goes, and how near each node is to the machine's limit.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/command_files.h"
#include "base/file.h"
#include "base/printable.h"
#include "kernels/simd/machine_limits.h"
#include "runtime/model_loader.h"
#include "runtime/observer.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/inputs.h"
#include "tools/omtool/node_numbers.h"
#include "tools/omtool/stopwatch.h"

namespace openatc::omtool {
namespace {

// What a node, or a group of nodes, costs in one run.
struct Cost {
  void operator+=(const Cost& other) {
    ms += other.ms;
    least_ms += other.least_ms;
    multiply_adds += other.multiply_adds;
  }

  double ms = 0;
  double least_ms = 0;
  double multiply_adds = 0;
};

struct NodeRecord {
  Cost Median() const {
    std::vector<Cost> sorted = runs;
    std::sort(sorted.begin(), sorted.end(),
              [](const Cost& a, const Cost& b) { return a.ms < b.ms; });
    return sorted[sorted.size() / 2];
  }

  const Node* node;
  std::string types;
  std::vector<Cost> runs;
};

struct Span {
  const Node* node;
  double start_ms;
  double ms = 0;
  double inner_ms = 0;
};

template <typename Pointer>
std::string TypesOf(ArrayRef<Pointer> values) {
  std::string text;
  for (const Datum* value : values) text += value == nullptr ? " _" : " " + value->TypeText();
  return text;
}

class Profiler final : public RunObserver {
 public:
  explicit Profiler(const MachineLimits& limits) : limits_(limits) {}

  bool ReadsValues() const override { return false; }

  void StartRun() {
    ++runs_;
    spans_.clear();
    clock_ = Stopwatch();
  }

  void BeforeNode(const Node& node) override { open_.push_back({&node, clock_.ElapsedMs()}); }

  void AfterNode(const Node& node, ArrayRef<const Datum*> inputs, ArrayRef<Datum*> outputs,
                 double multiply_adds) override {
    open_.back().ms = clock_.ElapsedMs() - open_.back().start_ms;
    const Span span = spans_.emplace_back(open_.back());
    open_.pop_back();
    if (!open_.empty()) open_.back().inner_ms += span.ms;

    const auto [entry, is_new] = index_of_.try_emplace(&node, records_.size());
    if (is_new) records_.push_back({&node, TypesOf(inputs) + " ->" + TypesOf(outputs)});
    std::vector<Cost>& runs = records_[entry->second].runs;
    runs.resize(runs_);
    runs.back() += {span.ms - span.inner_ms, LeastMs(node, multiply_adds), multiply_adds};
  }

  size_t runs() const { return runs_; }
  const std::vector<NodeRecord>& records() const { return records_; }  // in the order of running
  const std::vector<Span>& last_run() const { return spans_; }

 private:
  // Only a node that multiplies is known to read all of its constants.
  double LeastMs(const Node& node, double multiply_adds) const {
    if (multiply_adds == 0) return 0;
    size_t bytes = 0;
    for (const Value* input : node.inputs()) {
      if (input != nullptr && input->constant() != nullptr) bytes += input->constant()->bytes();
    }
    return 1e3 * std::max(multiply_adds / limits_.multiply_adds_per_second,
                          static_cast<double>(bytes) / limits_.bytes_per_second);
  }

  MachineLimits limits_;
  size_t runs_ = 0;
  Stopwatch clock_;
  std::vector<Span> open_;
  std::vector<Span> spans_;
  std::unordered_map<const Node*, size_t> index_of_;
  std::vector<NodeRecord> records_;
};

void PrintHeading(std::string_view title) {
  fmt::print("\n{:>10} {:>6} {:>8} {:>9}  {}\n", "ms", "%", "GFLOP/s", "of limit", title);
}

void PrintRow(const Cost& cost, const Cost& total, std::string_view label) {
  const std::string rates =
      cost.multiply_adds == 0
          ? ""
          : fmt::format("{:>8.1f} {:>8.0f}%", 2e-6 * cost.multiply_adds / cost.ms,
                        100 * cost.least_ms / cost.ms);
  fmt::print("{:>10.4f} {:>6.1f} {:>18}  {}\n", cost.ms, 100 * cost.ms / total.ms, rates,
             Printable(label));
}

// With the convolution algorithm, which is the first thing to know of a slow layer.
std::string OperatorOf(const Node& node) {
  const Attribute* algorithm = node.attrs.Find("algorithm");
  if (algorithm == nullptr || algorithm->kind() != AttrKind::kString) return node.op();
  return fmt::format("{}({})", node.op(), algorithm->String());
}

void PrintTables(const std::vector<NodeRecord>& records) {
  Cost total;
  std::map<std::string, std::pair<int, Cost>> by_operator;
  for (const NodeRecord& record : records) {
    auto& [count, cost] = by_operator[OperatorOf(*record.node)];
    ++count;
    cost += record.Median();
    total += record.Median();
  }
  PrintHeading("node");
  for (const NodeRecord& record : records) {
    PrintRow(record.Median(), total,
             fmt::format("{}  {}{}", record.node->name, OperatorOf(*record.node), record.types));
  }
  std::multimap<double, std::string, std::greater<>> slowest_first;
  for (const auto& [op, group] : by_operator) slowest_first.emplace(group.second.ms, op);
  PrintHeading("operator");
  for (const auto& [ms, op] : slowest_first) {
    PrintRow(by_operator[op].second, total, fmt::format("{} x{}", op, by_operator[op].first));
  }
  if (!records.empty()) PrintRow(total, total, "all");
}

// Each event's "args", and "nodes", are for omtool view.
std::string ChromeTrace(const Profiler& profiler, const Graph& graph) {
  const std::vector<const Node*> nodes = NumberNodes(graph);
  std::unordered_map<const Node*, nlohmann::json> details;
  for (size_t i = 0; i < nodes.size(); ++i)
    details[nodes[i]] = {{"node", i}, {"op", nodes[i]->op()}};
  for (const NodeRecord& record : profiler.records())
    details[record.node]["median_ms"] = record.Median().ms;
  nlohmann::json events = nlohmann::json::array();
  for (const Span& span : profiler.last_run()) {
    events.push_back({{"name", span.node->name.empty() ? span.node->op() : span.node->name},
                      {"cat", OperatorOf(*span.node)},
                      {"ph", "X"},
                      {"ts", 1e3 * span.start_ms},
                      {"dur", 1e3 * span.ms},
                      {"pid", 0},
                      {"tid", 0},
                      {"args", details[span.node]}});
  }
  // A model's names need not be UTF-8.
  return nlohmann::json({{"traceEvents", events}, {"nodes", nodes.size()}})
      .dump(1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Status Profile(const Request& request) {
  ASSIGN_OR_RETURN(const auto model, LoadModel(request.model, request.read));
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, ReadInputs(*model, request.inputs));
  RETURN_IF_ERROR(CommandFiles::PlanOutput(request.trace, kJsonOutput).At("--trace"));
  RETURN_IF_ERROR(GenerateMissingInputs(model->program(), inputs));
  ThreadPool pool(model->threads());
  const MachineLimits limits = MeasureLimits(pool);
  for (int i = 0; i <= request.warmup; ++i) {
    RETURN_IF_ERROR(model->Run(inputs).status().At(request.model));
  }
  Profiler profiler(limits);
  for (const Stopwatch all; WantsAnotherRun(request, profiler.runs(), all.ElapsedMs());) {
    profiler.StartRun();
    RETURN_IF_ERROR(model->Run(inputs, &profiler).status().At(request.model));
  }
  fmt::print("threads {}, runs {}; limits: {:.1f} GFLOP/s, and {:.1f} GB/s from memory\n",
             model->threads(), profiler.runs(), 2e-9 * limits.multiply_adds_per_second,
             1e-9 * limits.bytes_per_second);
  PrintTables(profiler.records());
  return request.trace.empty() ? OkStatus()
                               : WriteFile(request.trace, ChromeTrace(profiler, model->graph()));
}

}  // namespace openatc::omtool
