#include "atc/calibrate/report.h"

#include <nlohmann/json.hpp>

#include "base/quote.h"

namespace openatc {
namespace {

constexpr size_t kShownNodes = 5;

const char* NameOf(Precision precision) { return precision == Precision::kInt8 ? "int8" : "bf16"; }

std::string Figures(const Similarity& similarity) {
  if (!similarity.has_floats()) return fmt::format("{:.6f} equal{:16}", similarity.Cosine(), "");
  return fmt::format("cosine {:.6f}  error {:6.2f}%", similarity.Cosine(),
                     100 * similarity.RelativeError());
}

}  // namespace

std::string AccuracyReport::Text() const {
  std::string text =
      fmt::format("{} against float32, on {} sample{}\n  outputs:", NameOf(precision), samples,
                  samples == 1 ? "" : "s");
  for (const OutputAccuracy& output : outputs) {
    text += fmt::format("\n    {}  {}, at worst {:.6f} for {}", Figures(output.similarity),
                        Quote(output.name), output.worst_cosine, output.worst_file);
  }
  text += nodes.empty() ? "\n  no node loses accuracy"
                        : "\n  nodes that lose most, each on float32 inputs:";
  for (const NodeLoss& node : ArrayRef<NodeLoss>(nodes).take_front(kShownNodes)) {
    text += fmt::format("\n    {}  {} ({})", Figures(node.own), Quote(node.name), node.origin);
  }
  if (!pinned.empty()) text += "\n  kept in float for --accuracy_floor:";
  for (const std::string& name : pinned) text += "\n    " + Quote(name);
  return text;
}

std::string AccuracyReport::Json() const {
  using Object = nlohmann::ordered_json;
  Object report = {{"precision", NameOf(precision)},
                   {"samples", samples},
                   {"outputs", Object::array()},
                   {"nodes", Object::array()},
                   {"pinned", pinned}};
  const auto entry = [](const std::string& name, const Similarity& similarity) {
    return Object{{"name", name},
                  {"cosine", similarity.Cosine()},
                  {"relative_error", similarity.RelativeError()}};
  };
  for (const OutputAccuracy& output : outputs) {
    Object& added = report["outputs"].emplace_back(entry(output.name, output.similarity));
    added["worst_cosine"] = output.worst_cosine;
    added["worst_file"] = output.worst_file;
  }
  for (const NodeLoss& node : nodes) report["nodes"].push_back(entry(node.name, node.own));
  return report.dump(2, ' ', false, Object::error_handler_t::replace) + "\n";
}

}  // namespace openatc
