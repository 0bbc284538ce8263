// Where the time of a run goes, and how near each node is to the machine's limit.
#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/command_files.h"
#include "base/file.h"
#include "base/printable.h"
#include "kernels/machine_limits.h"
#include "runtime/model_loader.h"
#include "runtime/observer.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/inputs.h"
#include "tools/omtool/node_numbers.h"
#include "tools/omtool/stopwatch.h"

namespace openatc::omtool {
namespace {

struct Arithmetic {
  std::string_view name;
  std::string_view unit;
  double (*measure_limit)(ThreadPool&);
};

// By Multiplier.
constexpr std::array<Arithmetic, 3> kArithmetics = {{{"f32", "GFLOP/s", MeasureFloatLimit},
                                                     {"bf16", "GFLOP/s", MeasureBf16Limit},
                                                     {"int8", "GOP/s", MeasureInt8Limit}}};

const Arithmetic& ArithmeticOf(Multiplier multiplier) {
  return kArithmetics.at(static_cast<size_t>(multiplier));
}

// What a node, or a group of nodes, costs in one run.
struct Cost {
  void operator+=(const Cost& other) {
    ms += other.ms;
    least_ms += other.least_ms;
    multiply_adds += other.multiply_adds;
    weight_bytes += other.weight_bytes;
    if (!other.arithmetic.empty()) {
      arithmetic =
          arithmetic.empty() || arithmetic == other.arithmetic ? other.arithmetic : "mixed";
    }
  }

  double ms = 0;
  double multiply_adds = 0;
  double weight_bytes = 0;
  // These two are set once the limits are known.
  double least_ms = 0;
  std::string_view arithmetic;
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
  Multiplier multiplier = Multiplier::kFloat32;
};

// Only those that the nodes need, since each takes time to measure.
class Limits {
 public:
  Limits(const std::vector<NodeRecord>& records, int threads) {
    ThreadPool pool(threads);
    multiply_adds_per_second_[Multiplier::kFloat32] = 0;
    for (const NodeRecord& record : records) multiply_adds_per_second_[record.multiplier] = 0;
    for (auto& [multiplier, rate] : multiply_adds_per_second_) {
      rate = ArithmeticOf(multiplier).measure_limit(pool);
    }
    bytes_per_second_ = MeasureMemoryLimit(pool);
  }

  Cost Judge(const NodeRecord& record) const {
    Cost cost = record.Median();
    if (cost.multiply_adds == 0) return cost;
    cost.least_ms =
        1e3 * std::max(cost.multiply_adds / multiply_adds_per_second_.at(record.multiplier),
                       cost.weight_bytes / bytes_per_second_);
    cost.arithmetic = ArithmeticOf(record.multiplier).name;
    return cost;
  }

  std::string Text() const {
    std::string text;
    for (const auto& [multiplier, rate] : multiply_adds_per_second_) {
      const Arithmetic& arithmetic = ArithmeticOf(multiplier);
      text += fmt::format("{:.1f} {} in {}, ", 2e-9 * rate, arithmetic.unit, arithmetic.name);
    }
    return text + fmt::format("and {:.1f} GB/s from memory", 1e-9 * bytes_per_second_);
  }

 private:
  std::map<Multiplier, double> multiply_adds_per_second_;
  double bytes_per_second_ = 0;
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

double WeightBytes(const Node& node) {
  size_t bytes = 0;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && input->constant() != nullptr) bytes += input->constant()->bytes();
  }
  return static_cast<double>(bytes);
}

class Profiler final : public RunObserver {
 public:
  bool ReadsValues() const override { return false; }

  void StartRun() {
    ++runs_;
    spans_.clear();
    clock_ = Stopwatch();
  }

  void BeforeNode(const Node& node) override { open_.push_back({&node, clock_.ElapsedMs()}); }

  void AfterNode(const Node& node, ArrayRef<const Datum*> inputs, ArrayRef<Datum*> outputs,
                 const Work& work) override {
    open_.back().ms = clock_.ElapsedMs() - open_.back().start_ms;
    const Span span = spans_.emplace_back(open_.back());
    open_.pop_back();
    if (!open_.empty()) open_.back().inner_ms += span.ms;

    const auto [entry, is_new] = index_of_.try_emplace(&node, records_.size());
    if (is_new) records_.push_back({&node, TypesOf(inputs) + " ->" + TypesOf(outputs)});
    NodeRecord& record = records_[entry->second];
    record.runs.resize(runs_);
    record.runs.back().ms += span.ms - span.inner_ms;
    // Only a node that multiplies is known to read all of its constants.
    if (work.multiply_adds == 0) return;
    record.runs.back() += {.multiply_adds = work.multiply_adds, .weight_bytes = WeightBytes(node)};
    record.multiplier = work.multiplier;
  }

  size_t runs() const { return runs_; }
  const std::vector<NodeRecord>& records() const { return records_; }  // in the order of running
  const std::vector<Span>& last_run() const { return spans_; }

 private:
  size_t runs_ = 0;
  Stopwatch clock_;
  std::vector<Span> open_;
  std::vector<Span> spans_;
  std::unordered_map<const Node*, size_t> index_of_;
  std::vector<NodeRecord> records_;
};

void PrintHeading(std::string_view title) {
  fmt::print("\n{:>10} {:>6} {:>8} {:>9} {:<5}  {}\n", "ms", "%", "GFLOP/s", "of limit", "in",
             title);
}

void PrintRow(const Cost& cost, const Cost& total, std::string_view label) {
  const std::string rates =
      cost.multiply_adds == 0
          ? ""
          : fmt::format("{:>8.1f} {:>8.0f}%", 2e-6 * cost.multiply_adds / cost.ms,
                        100 * cost.least_ms / cost.ms);
  fmt::print("{:>10.4f} {:>6.1f} {:>18} {:<5}  {}\n", cost.ms, 100 * cost.ms / total.ms, rates,
             cost.arithmetic, Printable(label));
}

// With the convolution algorithm, which is the first thing to know of a slow layer.
std::string OperatorOf(const Node& node) {
  const Attribute* algorithm = node.attrs.Find("algorithm");
  if (algorithm == nullptr || algorithm->kind() != AttrKind::kString) return node.op();
  return fmt::format("{}({})", node.op(), algorithm->String());
}

void PrintTables(const std::vector<NodeRecord>& records, const Limits& limits) {
  Cost total;
  std::map<std::string, std::pair<int, Cost>> by_operator;
  for (const NodeRecord& record : records) {
    auto& [count, cost] = by_operator[OperatorOf(*record.node)];
    ++count;
    cost += limits.Judge(record);
    total += limits.Judge(record);
  }
  PrintHeading("node");
  for (const NodeRecord& record : records) {
    PrintRow(limits.Judge(record), total,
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
  for (int i = 0; i <= request.warmup; ++i) {
    RETURN_IF_ERROR(model->Run(inputs).status().At(request.model));
  }
  Profiler profiler;
  for (const Stopwatch all; WantsAnotherRun(request, profiler.runs(), all.ElapsedMs());) {
    profiler.StartRun();
    RETURN_IF_ERROR(model->Run(inputs, &profiler).status().At(request.model));
  }
  const Limits limits(profiler.records(), model->threads());
  fmt::print("threads {}, runs {}; limits: {}\n", model->threads(), profiler.runs(), limits.Text());
  PrintTables(profiler.records(), limits);
  return request.trace.empty() ? OkStatus()
                               : WriteFile(request.trace, ChromeTrace(profiler, model->graph()));
}

}  // namespace openatc::omtool
