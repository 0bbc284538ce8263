// The hb_mapper command: Horizon's command line over the compiler.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "atc/compile.h"
#include "atc/options/values.h"
#include "base/file.h"
#include "base/log.h"
#include "base/printable.h"
#include "base/quote.h"
#include "tools/cli/command_line.h"

namespace openatc {
namespace {

using Flags = std::vector<std::pair<std::string, std::string>>;
using Job = Result<std::string> (*)(const cli::Arguments&);

Status Require(const cli::Arguments& arguments, std::string_view flag, std::string_view example) {
  if (arguments.Has(flag)) return OkStatus();
  return Invalid("--{} is missing", flag)
      .At(arguments.place)
      .Fix(fmt::format("add --{} {}", flag, example));
}

// As a value of atc's --framework.
Result<std::string> FrameworkIn(const cli::Arguments& arguments) {
  RETURN_IF_ERROR(Require(arguments, "model-type", "onnx"));
  const Result<const char*> number =
      ParseWord<const char*>(arguments.Get("model-type"), {{"onnx", "5"}, {"caffe", "0"}});
  RETURN_IF_ERROR(number.status().At("--model-type"));
  return std::string(*number);
}

Result<std::string> MakeModel(const cli::Arguments& arguments) {
  if (!arguments.words.empty()) {
    return Invalid("{} is not a flag", Quote(arguments.words[0]))
        .At(arguments.place)
        .Fix("name the file with --config");
  }
  RETURN_IF_ERROR(Require(arguments, "config", "convert.yaml"));
  ASSIGN_OR_RETURN(const std::string framework, FrameworkIn(arguments));
  CompileOptions options{.output_suffix = ".bin", .shows_progress = true};
  RETURN_IF_ERROR(
      SetFlags(options, Flags{{"config", arguments.Get("config")}, {"framework", framework}}));
  std::string summary;
  RETURN_IF_ERROR(Compile(options, &summary));
  return summary;
}

// "--input-shape image 1x3x224x224" leaves its second value among the words.
Result<std::string> InputShapesIn(const cli::Arguments& arguments) {
  std::vector<std::string> shapes = arguments.All("input-shape");
  if (shapes.size() != arguments.words.size()) {
    return Invalid("{} inputs are named, with {} shapes", shapes.size(), arguments.words.size())
        .At(arguments.place)
        .Fix("write each as --input-shape image 1x3x224x224");
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::string dims = arguments.words[i];
    std::ranges::replace(dims, 'x', ',');
    shapes[i] += ":" + dims;
  }
  return llvm::join(shapes, ";");
}

Result<std::string> CheckModel(const cli::Arguments& arguments) {
  RETURN_IF_ERROR(Require(arguments, "model", "net.onnx"));
  ASSIGN_OR_RETURN(const std::string framework, FrameworkIn(arguments));
  ASSIGN_OR_RETURN(const std::string shapes, InputShapesIn(arguments));
  Flags flags = {{"framework", framework}, {"input_shape", shapes}};
  if (arguments.Get("model-type") == "caffe") {
    RETURN_IF_ERROR(Require(arguments, "proto", "net.prototxt"));
    flags.insert(flags.end(),
                 {{"model", arguments.Get("proto")}, {"weight", arguments.Get("model")}});
  } else {
    RETURN_IF_ERROR(arguments.Refuse({"proto"}, "with an ONNX model"));
    flags.emplace_back("model", arguments.Get("model"));
  }
  CompileOptions options;
  RETURN_IF_ERROR(SetFlags(options, flags));
  ASSIGN_OR_RETURN(const Program program, ImportProgram(options));
  std::string table;
  for (const Node& node : program.graph->nodes()) {
    const std::string row =
        fmt::format("{:<40} CPU  {}\n", Printable(node.name), Printable(node.origin));
    if (!table.ends_with(row)) table += row;
  }
  return fmt::format("{:<40} ON   Type\n{}Every node of {} is supported.\n", "Node", table,
                     Printable(options.model));
}

// Scripts pick the log up from the present folder, whatever the outcome.
Status RunWithLog(Job job, const cli::Arguments& arguments, const std::string& log_path) {
  std::string log;
  const Result<std::string> report = [&] {
    const MessageCapture capture([&](Severity severity, std::string_view text) {
      const std::string line = fmt::format(
          "{}: {}\n", severity == Severity::kNote ? "note" : "warning", Printable(text));
      fmt::print(stderr, "{}", line);
      log += line;
    });
    return job(arguments);
  }();
  const Status written =
      WriteFile(log_path, log + (report.ok() ? *report : report.status().ToString() + "\n"));
  RETURN_IF_ERROR(report.status());
  fmt::print("{}", *report);
  return written;
}

std::vector<cli::Command> Commands() {
  const cli::Flag type = {"model-type", "onnx|caffe", "the source model's format"};
  return {
      {"makertbin",
       {"--config FILE --model-type onnx|caffe"},
       "Compiles the model that a YAML file describes into WORKING_DIR/PREFIX.bin.",
       {{"config", "FILE", "the YAML file"}, type},
       {"--config convert.yaml --model-type onnx"},
       [](const cli::Arguments& arguments) {
         return RunWithLog(MakeModel, arguments, "hb_mapper_makertbin.log");
       }},
      {"checker",
       {"--model-type onnx --model FILE", "--model-type caffe --proto FILE --model FILE"},
       "Lists a model's nodes, or says which of them are not supported.",
       {type,
        {"model", "FILE", "the .onnx or .caffemodel file"},
        {"proto", "FILE", "the .prototxt file"},
        {"input-shape", "NAME SHAPE", "fixes an input's shape", /*repeats=*/true},
        {"march", "CHIP", "has no effect"},
        {"output", "FILE", "has no effect; the log is hb_mapper_checker.log"}},
       {"--model-type onnx --march bayes-e --model net.onnx --input-shape image 1x3x224x224"},
       [](const cli::Arguments& arguments) {
         return RunWithLog(CheckModel, arguments, "hb_mapper_checker.log");
       }},
  };
}

}  // namespace
}  // namespace openatc

int main(int argc, char** argv) {
  return openatc::cli::Main("hb_mapper", openatc::Commands(), {argv + 1, argv + argc});
}
