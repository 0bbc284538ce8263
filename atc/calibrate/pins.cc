#include "atc/calibrate/pins.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <map>
#include <optional>
#include <vector>

#include "atc/ports/aipp/aipp.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "base/text_file.h"

namespace openatc {
namespace {

using llvm::StringRef;

constexpr std::string_view kTypePrefix = "OpType::";

// The nodes that each valid line stands for.
using Meanings = std::map<std::string, NodeNames, std::less<>>;

// "Conv" of "Conv, opset 17", and "Scale" of "custom::1::Scale".
std::string SourceType(const Node& node) {
  const StringRef key = StringRef(node.origin.empty() ? node.op() : node.origin).split(',').first;
  return key.substr(key.find_last_of(':') + 1).str();
}

void AddMeanings(const Graph& graph, const NodeNames& enclosing, Meanings& meanings) {
  for (const Node& node : graph.nodes()) {
    NodeNames lines = enclosing;
    lines.insert({node.name, std::string(kTypePrefix) + SourceType(node)});
    for (const std::string& line : lines) meanings[line].insert(node.name);
    for (const Subgraph& subgraph : node.subgraphs) AddMeanings(*subgraph.graph, lines, meanings);
  }
}

Status Unknown(StringRef line, const Meanings& meanings) {
  RETURN_IF_ERROR(RefuseCurlyQuote(line));
  const Status error = Invalid("{} names no node that the model runs", Quote(line));
  std::vector<std::string> lines;
  for (const auto& entry : meanings) lines.push_back(entry.first);
  if (const std::optional<std::string> nearest = NearestName(line, lines)) {
    return error.Fix(fmt::format("did you mean {}?", Quote(*nearest)));
  }
  return error.Fix("write one node name on each line; --check_report lists the names");
}

}  // namespace

Result<NodeNames> ReadPins(const CompileOptions& options, const Graph& graph) {
  const std::string& path = options.keep_dtype;
  NodeNames pins = {std::string(kColorMatrixNode)};
  if (path.empty() && options.float_nodes.empty()) return pins;
  Meanings meanings;
  AddMeanings(graph, {}, meanings);
  for (const auto& [name, place] : options.float_nodes) {
    const auto found = meanings.find(name);
    if (found == meanings.end()) return Unknown(name, meanings).At(place);
    pins.insert(found->second.begin(), found->second.end());
  }
  if (path.empty()) return pins;
  ASSIGN_OR_RETURN(const std::string text, ReadPlainText(path));
  int number = 0;
  for (const StringRef written : llvm::split(text, '\n')) {
    ++number;
    const StringRef line = written.trim();
    if (line.empty()) continue;
    // A name may itself have spaces, quotes or a # at its ends.
    auto found = meanings.end();
    for (const StringRef spelling : {written, line, line.trim("\"'")}) {
      if (found == meanings.end()) found = meanings.find(spelling.str());
    }
    if (found != meanings.end()) {
      pins.insert(found->second.begin(), found->second.end());
    } else if (line.front() != '#') {
      return Unknown(line, meanings).At(fmt::format("{}:{}", path, number));
    }
  }
  return pins;
}

}  // namespace openatc
