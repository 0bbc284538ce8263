// opptool: shows which ONNX operators can be imported, and by what.
#include <llvm/ADT/STLExtras.h>

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "atc/operator_list.h"

namespace openatc {
namespace {

constexpr std::string_view kHelp = R"(usage: opptool list [--markdown]
  Lists the ONNX operators that atc imports: the built-in ones, and those of the packages on
  ASCEND_CUSTOM_OPP_PATH.

  --markdown      print a page with one table for each domain

  example: opptool list | grep Conv
)";

constexpr std::string_view kPageStart = R"(# Operators

`opptool list --markdown` writes this page from the registry.

Opsets lists the versions from which on an operator is imported in a new way; each serves the later
ones too. Types lists what the operator of that name accepts. An expansion is built from other
operators, and accepts what they do. `tests/conformance/` lists the cases of ONNX's own test suite
that do not pass.
)";

void PrintPage(const std::vector<ListedOperator>& operators) {
  fmt::print("{}", kPageStart);
  std::string_view domain;
  for (const ListedOperator& entry : operators) {
    if (entry.domain != domain) {
      domain = entry.domain;
      fmt::print("\n## {}\n\n| Operator | Opsets | Source | Types |\n|---|---|---|---|\n", domain);
    }
    fmt::print("| {} | {} | {} | {} |\n", entry.type, entry.versions, entry.source, entry.types);
  }
}

Status Main(const std::vector<std::string_view>& words) {
  if (llvm::is_contained(words, "--help") || llvm::is_contained(words, "-h")) {
    fmt::print("{}", kHelp);
    return OkStatus();
  }
  const bool as_page = words.size() == 2 && words[1] == "--markdown";
  if (words.empty() || words[0] != "list" || (words.size() > 1 && !as_page)) {
    return Invalid("this is not a command").At("opptool").Fix("write opptool list [--markdown]");
  }
  ASSIGN_OR_RETURN(const std::vector<ListedOperator> operators, ListOnnxOperators());
  if (as_page) {
    PrintPage(operators);
    return OkStatus();
  }
  for (const ListedOperator& entry : operators) {
    fmt::print("{:<17} {:<34} {:<16} {}\n", entry.domain, entry.type, entry.versions, entry.source);
  }
  return OkStatus();
}

}  // namespace
}  // namespace openatc

int main(int argc, char** argv) {
  const openatc::Status status = openatc::Main({argv + 1, argv + argc});
  if (!status.ok()) fmt::print(stderr, "{}\n", status.ToString());
  return status.ok() ? 0 : 1;
}
