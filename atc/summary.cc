#include "atc/summary.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "atc/ports/shape_hint.h"
#include "base/printable.h"
#include "om/checksum.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

// A decoder with a cache has dozens of inputs and outputs.
constexpr size_t kMaxListedPorts = 6;

std::string Line(std::string_view label, std::string_view text) {
  return fmt::format("  {:6} {}\n", label, Printable(text));
}

std::string SizeText(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} bytes", bytes);
  for (const char* unit : {"KiB", "MiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return fmt::format("{:.1f} {}", bytes, unit);
  }
  return fmt::format("{:.1f} GiB", bytes / 1024);
}

std::string Heading(const std::string& path) {
  std::error_code error;
  const auto bytes = static_cast<double>(std::filesystem::file_size(path, error));
  return error ? path + "\n" : fmt::format("{} ({})\n", path, SizeText(bytes));
}

std::string PortLines(std::string_view role, ArrayRef<Value*> values,
                      llvm::function_ref<std::string_view(int)> name_of) {
  std::string text;
  for (int i = 0; i < values.size() && i < kMaxListedPorts; ++i) {
    text += Line(role, fmt::format("{}: {}", name_of(i), values[i]->type));
  }
  if (values.size() > kMaxListedPorts) {
    text += Line(role, fmt::format("and {} more", values.size() - kMaxListedPorts));
  }
  return text;
}

std::string PluginLines(const Program& program) {
  std::map<std::string, std::vector<std::string>> by_source;
  for (const CustomOpRecord& op : program.custom_ops) {
    by_source[op.package + (op.is_embedded ? " (embedded)" : "")].push_back(op.name);
  }
  std::string text;
  for (const auto& [source, names] : by_source) {
    text += Line("plugin", fmt::format("{}: {}", source, llvm::join(names, ", ")));
  }
  const std::vector<EmbeddedFile>& files = program.embedded.files;
  if (files.empty()) return text;
  double bytes = 0;
  for (const EmbeddedFile& file : files) bytes += static_cast<double>(file.content.size());
  return text +
         Line("code", fmt::format("{} in {} file{}, which runs only if the caller trusts it",
                                  SizeText(bytes), files.size(), files.size() == 1 ? "" : "s"));
}

struct SeenWeights {
  std::set<std::pair<const void*, size_t>> places;
  std::set<uint64_t> hashes;
};

// The file has equal constants once.
double WeightBytes(const Graph& graph, SeenWeights& seen) {
  double total = 0;
  for (const Value* value : graph.constants()) {
    const Tensor& tensor = *value->constant();
    if (seen.places.emplace(tensor.raw(), tensor.bytes()).second &&
        seen.hashes.insert(Hash({tensor.raw<char>(), tensor.bytes()})).second) {
      total += static_cast<double>(tensor.bytes());
    }
  }
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) total += WeightBytes(*subgraph.graph, seen);
  }
  return total;
}

// Nothing has checked the nodes of a file that is only shown.
bool IsView(const Node& node) {
  const OpDef* def = node.set() == OpSet::kBuiltin ? FindBuiltIn(node.op()) : nullptr;
  return def != nullptr && def->is_view && node.num_inputs() > 0 && node.num_outputs() > 0;
}

// The most that the nodes' results hold at one time; nothing if a size is not known. The runtime's
// own plan would need the plugins' kernels and their devices.
std::optional<double> PeakBytes(const Graph& graph, const DimHints& hints) {
  llvm::DenseMap<const Value*, const Value*> viewed;
  const auto memory_of = [&](const Value* value) {
    return viewed.count(value) != 0 ? viewed[value] : value;
  };
  llvm::DenseMap<const Value*, const Node*> last_user;
  for (const Node& node : graph.nodes()) {
    for (const Value* input : node.inputs()) last_user[memory_of(input)] = &node;
    for (const Value* output : node.outputs()) last_user[output] = &node;
    if (IsView(node)) viewed.try_emplace(node.output(0), memory_of(node.input(0)));
  }
  for (const Value* output : graph.outputs()) last_user[memory_of(output)] = nullptr;

  llvm::DenseMap<const Node*, double> released;
  double alive = 0;
  double peak = 0;
  for (const Node& node : graph.nodes()) {
    for (const Value* output : node.outputs()) {
      if (viewed.count(output) != 0) continue;
      const Dim count = hints.Apply(output->shape()).NumElements();
      if (!output->type.is_tensor() || !count.is_constant()) return std::nullopt;
      const double bytes =
          static_cast<double>(count.value()) * static_cast<double>(SizeOf(output->dtype()));
      alive += bytes;
      released[last_user[output]] += bytes;
    }
    peak = std::max(peak, alive);
    for (const Subgraph& subgraph : node.subgraphs) {
      const std::optional<double> inner = PeakBytes(*subgraph.graph, hints);
      if (!inner) return std::nullopt;
      peak = std::max(peak, alive + *inner);
    }
    alive -= released[&node];
  }
  return peak;
}

std::string MemoryLine(const Graph& graph, ArrayRef<InputShape> shape_hint) {
  SeenWeights seen;
  const Result<DimHints> hints = ResolveShapeHint(shape_hint, graph);
  const std::optional<double> peak = PeakBytes(graph, hints.ok() ? *hints : DimHints());
  return Line("memory",
              fmt::format("{} of weights, and {}", SizeText(WeightBytes(graph, seen)),
                          peak ? fmt::format("about {} of tensors in a run{}", SizeText(*peak),
                                             shape_hint.empty() ? "" : " at the hint")
                               : "tensors whose sizes depend on the inputs"));
}

}  // namespace

size_t CountNodes(const Graph& graph) {
  size_t count = graph.nodes().size();
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) count += CountNodes(*subgraph.graph);
  }
  return count;
}

std::string Summarize(const Program& program, const SummaryFacts& facts) {
  const Graph& graph = *program.graph;
  const auto input_name = [&](int i) -> std::string_view { return graph.inputs()[i]->name; };
  const auto output_name = [&](int i) -> std::string_view { return graph.output_name(i); };
  std::string text = Heading(facts.path) + PortLines("input", graph.inputs(), input_name) +
                     PortLines("output", graph.outputs(), output_name);
  std::vector<std::string> gears;
  for (const DimsRef choice : program.gears.choices) gears.push_back(ToString(choice));
  if (!gears.empty()) text += Line("gears", llvm::join(gears, " "));
  const size_t num_nodes = CountNodes(graph);
  text += Line("nodes", facts.num_imported_nodes ? fmt::format("{} imported, {} compiled",
                                                               *facts.num_imported_nodes, num_nodes)
                                                 : std::to_string(num_nodes));
  return text + PluginLines(program) + MemoryLine(graph, facts.shape_hint);
}

}  // namespace openatc
