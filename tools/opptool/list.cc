// opptool list: what is registered, from which file, and what did not load.
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <optional>
#include <set>

#include "atc/operators/operator_list.h"
#include "base/log.h"
#include "plugin/origin.h"
#include "plugin/packages.h"
#include "tools/opptool/command.h"

namespace openatc::opptool {
namespace {

constexpr std::string_view kPageStart = R"(# Operators

`opptool list --markdown` writes this page from the registry.

Opsets lists the versions from which on an operator is imported in a new way; each serves the later
ones too. Types lists what the operator of that name accepts. An expansion is built from other
operators, and accepts what they do. `tests/conformance/` lists the cases of ONNX's own test suite
that do not pass.
)";

std::string VersionsText(const ListedOperator& op) {
  std::vector<std::string> texts;
  texts.reserve(op.versions.size());
  for (const int64_t version : op.versions) texts.push_back(std::to_string(version));
  return llvm::join(texts, ", ");
}

std::string TypesText(const OpDef& def) {
  std::vector<std::string> texts;
  texts.reserve(def.symbols.size());
  for (const auto& [symbol, types] : def.symbols)
    texts.push_back(symbol + ": " + AbbreviateTypes(types));
  return llvm::join(texts, "; ");
}

void PrintPage(const std::vector<ListedOperator>& operators) {
  fmt::print("{}", kPageStart);
  std::string_view domain;
  for (const ListedOperator& op : operators) {
    if (op.domain != domain) {
      domain = op.domain;
      fmt::print("\n## {}\n\n| Operator | Opsets | Source | Types |\n|---|---|---|---|\n", domain);
    }
    fmt::print("| {} | {} | {} | {} |\n", op.def.name, VersionsText(op), op.SourceText(),
               TypesText(op.def));
  }
}

void PrintBuiltIn(const std::vector<ListedOperator>& operators) {
  for (const ListedOperator& op : operators) {
    if (op.is_loaded()) continue;
    fmt::print("{:<17} {:<34} {:<16} {}\n", op.domain, op.def.name, VersionsText(op),
               op.SourceText());
  }
  // The parser itself reads Input, which makes no node.
  std::set<std::string_view> layers = {"Input"};
  for (const OriginMapping* mapping : ListOrigins(Framework::kCaffe)) {
    if (mapping->plugin == nullptr) layers.insert(mapping->key.type);
  }
  fmt::print("\n");
  for (const std::string_view type : layers) {
    fmt::print("{:<17} {:<34} {:<16} built in\n", "caffe", type, "");
  }
  fmt::print("\n");
}

void PrintLoaded(const std::vector<ListedOperator>& operators) {
  std::map<std::string, std::string> lines_by_file;
  for (const ListedOperator& op : operators) {
    if (!op.is_loaded()) continue;
    const bool is_custom = op.source == OperatorSource::kCustom;
    const std::string name = is_custom ? op.def.name : op.FullName();
    std::string& lines = lines_by_file[op.SourceText()];
    lines += fmt::format("  {:<34} {}\n", name,
                         is_custom ? "operator, on " + llvm::join(op.Devices(), ", ")
                                   : fmt::format("parser plugin for version {}, to {}",
                                                 VersionsText(op), op.target));
    for (const std::string& file : op.shadowed) lines += fmt::format("    shadows {}\n", file);
  }
  for (const OriginMapping* mapping : ListOrigins(Framework::kCaffe)) {
    if (mapping->plugin == nullptr) continue;
    const bool is_used = FindOrigin(mapping->key) == mapping;
    lines_by_file[mapping->library] +=
        fmt::format("  {:<34} Caffe parser plugin, to {}{}\n", mapping->key.type, mapping->target,
                    is_used ? "" : "; shadowed");
  }
  for (const auto& [file, lines] : lines_by_file) fmt::print("{}\n{}\n", file, lines);
}

Status List(const Arguments& arguments) {
  if (!arguments.words.empty()) {
    return Invalid("it takes only flags")
        .At("opptool list")
        .Fix("for one operator, use opptool doc");
  }
  // Libraries that did not load are part of the list.
  const MessageCapture capture([&](Severity, std::string_view text) {
    if (arguments.Has("markdown") || !text.starts_with("cannot load ")) {
      fmt::print(stderr, "warning: {}\n", text);
    }
  });
  ASSIGN_OR_RETURN(const Environment environment, LoadOperators(arguments));
  ASSIGN_OR_RETURN(const std::vector<ListedOperator> operators,
                   ListAllOperators(environment.options.resolver));
  if (arguments.Has("markdown")) {
    PrintPage(operators);
    return OkStatus();
  }
  if (!arguments.Has("loaded")) PrintBuiltIn(operators);
  PrintLoaded(operators);
  fmt::print("{}\n", DescribePackageSearch().substr(2));
  return OkStatus();
}

}  // namespace

Command ListCommand() {
  return {
      "list",
      {"[FLAGS]"},
      "Lists the operators, their files, what they shadow, and the libraries that did not load.",
      {{"loaded", "", "leave out the built-in operators"},
       {"markdown", "", "print a page with one table for each domain"},
       kPackageFlag,
       kPythonFilesFlag,
       kPythonFlag},
      {"--loaded", "--loaded --package=build/libscale.so", "| grep Conv"},
      List};
}

}  // namespace openatc::opptool
