#include "atc/precision/pins.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <map>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/suggest.h"
#include "graph/quote.h"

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

Result<std::string> ReadText(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  std::string converted;
  const ArrayRef<char> bytes(text.data(), text.size());
  if (llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, converted)) {
    text = converted;
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

Status Unknown(StringRef line, const Meanings& meanings) {
  const Status error = Invalid("{} names no node that the model runs", Quote(line));
  std::vector<std::string> lines;
  for (const auto& entry : meanings) lines.push_back(entry.first);
  if (const std::optional<std::string> nearest = NearestName(line, lines)) {
    return error.Fix(fmt::format("did you mean {}?", Quote(*nearest)));
  }
  return error.Fix("write one node name on each line; --check_report lists the names");
}

}  // namespace

Result<NodeNames> ReadPins(const std::string& path, const Graph& graph) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  Meanings meanings;
  AddMeanings(graph, {}, meanings);
  NodeNames pins;
  int number = 0;
  for (StringRef rest = text; !rest.empty();) {
    const StringRef written = rest.take_front(rest.find_first_of("\r\n"));
    rest = rest.drop_front(written.size());
    rest.consume_front("\r");
    rest.consume_front("\n");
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
