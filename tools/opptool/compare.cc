// opptool compare: where the Python and C++ forms of an operator differ.
#include "plugin/packages.h"
#include "tools/opptool/difference.h"
#include "tools/opptool/guarded_run.h"

namespace openatc::opptool {
namespace {

Status CheckBothForms(const Resolver& resolver, const std::string& op) {
  if (resolver.FindPythonForm(op) == nullptr) {
    return Error(Code::kNotFound, "{} has no Python form", op)
        .Fix("name its file with --op_register_files");
  }
  if (resolver.FindCppForm(op) != nullptr) return OkStatus();
  return Error(Code::kNotFound, "{} has no C++ form\n{}", op, DescribePackageSearch())
      .Fix("name its library with --package, or put its package on ASCEND_CUSTOM_OPP_PATH");
}

Result<std::vector<Trial>> FindTrials(const Arguments& arguments, CompileOptions options) {
  if (options.model.empty()) {
    if (!arguments.words.empty())
      RETURN_IF_ERROR(CheckBothForms(options.resolver, arguments.words[0]));
    ASSIGN_OR_RETURN(Trial trial, TrialOfCall(arguments, options.resolver));
    return std::vector{std::move(trial)};
  }
  Status lack;
  const auto has_both = [&](const Node& node) {
    const Status status = CheckBothForms(options.resolver, node.op()).At(node.Describe());
    if (status.ok()) return true;
    fmt::print("skip  {}: {}\n", node.Describe(),
               status.cause().substr(0, status.cause().find('\n')));
    lack = status;
    return false;
  };
  // Each node gets what the Python forms before it computed, so one fault does not spread.
  options.resolver.prefers_python = true;
  ASSIGN_OR_RETURN(std::vector<Trial> trials, TrialsOfModel(arguments, options, has_both));
  if (trials.empty()) return lack;
  return trials;
}

Status Compare(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Comparison comparison, Comparison::Of(arguments));
  comparison.actual_name = "C++";
  comparison.expected_name = "Python";
  ASSIGN_OR_RETURN(const Environment environment, LoadOperators(arguments));
  ASSIGN_OR_RETURN(const std::vector<Trial> trials, FindTrials(arguments, environment.options));
  const Resolver& for_cpp = environment.options.resolver;
  Resolver for_python = for_cpp;
  for_python.prefers_python = true;
  const Trial* first_different = nullptr;
  for (const Trial& trial : trials) {
    ASSIGN_OR_RETURN(const GuardedRun python, RunGuarded(trial, for_python, kFiller));
    ASSIGN_OR_RETURN(const GuardedRun cpp, RunGuarded(trial, for_cpp, kFiller));
    RETURN_IF_ERROR(cpp.stray_write.At(trial.name));
    const Result<std::string> outcome = comparison.Run(cpp.outputs, python.outputs);
    fmt::print("{:<5} {}\n    {}\n", outcome.ok() ? "ok" : "FAIL", Heading(trial, python.outputs),
               outcome.ok() ? *outcome : outcome.status().cause());
    if (!outcome.ok() && first_different == nullptr) first_different = &trial;
  }
  if (first_different == nullptr) return OkStatus();
  return Error(Code::kPlugin, "the C++ and Python forms differ")
      .At(first_different->name)
      .Fix("correct one of them, or widen --rtol and --atol");
}

}  // namespace

Command CompareCommand() {
  return {
      "compare",
      {"OPERATOR [INPUT]... [FLAGS]", "--model=FILE [--node=NAME] [[NAME=]FILE]... [FLAGS]"},
      "Runs an operator's Python and C++ forms on the same inputs, and shows where they differ.",
      TrialFlags(),
      {"--config=convert.yaml --package=liblayers.so image.npy",
       "Scale 'f32[2,3]' --attr alpha=2 --op_register_files=scale.py"},
      Compare,
      kInputHelp};
}

}  // namespace openatc::opptool
