#include "tools/omtool/profile.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/observer.h"
#include "tools/omtool/stopwatch.h"

namespace openatc::omtool {
namespace {

struct Row {
  std::string op;
  std::string detail;
  double ms = 0;
};

template <typename Pointer>
std::string TypesOf(ArrayRef<Pointer> values) {
  std::string text;
  for (const Datum* value : values) text += value == nullptr ? " _" : " " + value->TypeText();
  return text;
}

// A node's time leaves out that of the nodes in its subgraphs.
class Profiler final : public RunObserver {
 public:
  void BeforeNode(const Node& /*node*/) override { open_.emplace_back(); }

  void AfterNode(const Node& node, ArrayRef<const Datum*> inputs,
                 ArrayRef<Datum*> outputs) override {
    const double elapsed_ms = open_.back().watch.ElapsedMs();
    const auto [entry, is_new] = row_of_.try_emplace(&node, rows_.size());
    if (is_new) {
      rows_.push_back(
          {node.op(), fmt::format("{} ->{}  {}", TypesOf(inputs), TypesOf(outputs), node.name)});
    }
    rows_[entry->second].ms += elapsed_ms - open_.back().inner_ms;
    open_.pop_back();
    if (!open_.empty()) open_.back().inner_ms += elapsed_ms;
  }

  const std::vector<Row>& rows() const { return rows_; }  // in the order of running

 private:
  struct OpenNode {
    Stopwatch watch;
    double inner_ms = 0;
  };
  std::vector<OpenNode> open_;
  std::unordered_map<const Node*, size_t> row_of_;
  std::vector<Row> rows_;
};

std::vector<Row> ByOperator(const std::vector<Row>& nodes) {
  std::map<std::string, std::pair<int, double>> totals;
  for (const Row& node : nodes) {
    auto& [count, ms] = totals[node.op];
    ++count;
    ms += node.ms;
  }
  std::vector<Row> rows;
  for (const auto& [op, total] : totals) {
    rows.push_back({op, fmt::format(" x{}", total.first), total.second});
  }
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.ms > b.ms; });
  return rows;
}

void PrintTable(std::string_view title, const std::vector<Row>& rows, size_t runs) {
  double total_ms = 0;
  for (const Row& row : rows) total_ms += row.ms;
  fmt::print("\n{:>10} {:>6}  {}\n", "ms", "%", title);
  for (const Row& row : rows) {
    fmt::print("{:>10.4f} {:>6.1f}  {}{}\n", row.ms / runs, 100 * row.ms / total_ms, row.op,
               row.detail);
  }
}

}  // namespace

Status PrintProfile(const LoadedModel& model, ArrayRef<Datum> inputs, size_t runs) {
  Profiler profiler;
  for (size_t i = 0; i < runs; ++i) RETURN_IF_ERROR(model.Run(inputs, &profiler).status());
  PrintTable("node", profiler.rows(), runs);
  PrintTable("operator", ByOperator(profiler.rows()), runs);
  return OkStatus();
}

}  // namespace openatc::omtool
