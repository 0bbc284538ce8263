// opptool doc: an operator's text, ports, attributes and devices.
#include "atc/operators/operator_list.h"
#include "register/lookup/registry.h"
#include "tools/opptool/command.h"

namespace openatc::opptool {
namespace {

Status Doc(const Arguments& arguments) {
  if (arguments.words.size() != 1) {
    return Invalid("it takes one operator, and got {}", arguments.words.size())
        .At("opptool doc")
        .Fix("write opptool doc NAME");
  }
  const std::string& name = arguments.words[0];
  ASSIGN_OR_RETURN(const Environment environment, LoadOperators(arguments));
  ASSIGN_OR_RETURN(const std::vector<ListedOperator> operators,
                   ListAllOperators(environment.options.resolver));
  const std::vector<const ListedOperator*> named = OperatorsNamed(operators, name);
  for (const ListedOperator* op : named) {
    fmt::print("{}{}\n\n{}", op == named[0] ? "" : "\n\n", op->FullName(), DescribeOperator(*op));
  }
  if (!named.empty()) return OkStatus();
  // Profiles show these.
  const OpDef* internal = FindBuiltIn(name);
  if (internal == nullptr) return FindOperator(environment.options.resolver, name).status();
  fmt::print("{}, which only the compiler makes\n\n{}", name, DescribeOperator({.def = *internal}));
  return OkStatus();
}

}  // namespace

Command DocCommand() {
  return {"doc",
          {"[DOMAIN::]NAME"},
          "Shows the text, ports, attributes and devices of each operator of a name.",
          {kPackageFlag, kPythonFilesFlag, kPythonFlag},
          {"Conv", "com.microsoft::Attention", "Scale --package=build/libscale.so"},
          Doc};
}

}  // namespace openatc::opptool
