#include "atc/cli/help.h"

#include <llvm/ADT/StringExtras.h>

#include "atc/options/flags.h"

namespace openatc {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kMeaningColumn = 38;

constexpr std::string_view kIntroduction =
    R"(Compiles an ONNX or Caffe model into an offline model for the CPU, which omtool runs.

Usage: atc --model=FILE --output=NAME [FLAG...]

Examples:
  atc --model=net.onnx --framework=5 --output=net
  atc --model=net.onnx --output=net --input_shape="image:1,3,224,224"
  atc --model=net.prototxt --weight=net.caffemodel --output=net
  atc --model=net.onnx --output=net --precision=int8 --calibration_data=samples
  ASCEND_CUSTOM_OPP_PATH=my_package atc --model=net.onnx --output=net --embed_opp
  atc --config=convert.yaml

Each flag is shown with an example of its value. Write --name=value or --name value.
A true-or-false flag on its own means true. --help and --version print and exit.
)";

// Continues `line`, which has `indent` characters.
std::string Wrapped(std::string line, std::string_view text, size_t indent) {
  SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  std::string lines;
  for (const llvm::StringRef word : words) {
    if (line.size() > indent && line.size() + 1 + word.size() > kWidth) {
      lines += line + "\n";
      line.assign(indent, ' ');
    }
    line += (line.size() > indent ? " " : "") + word.str();
  }
  return lines + line + "\n";
}

std::string Entry(const Flag& flag) {
  std::string usage = fmt::format("  --{}={}", flag.name, flag.example);
  std::string own_line;
  if (usage.size() + 2 > kMeaningColumn) {
    own_line = usage + "\n";
    usage.clear();
  }
  usage.resize(kMeaningColumn, ' ');
  return own_line + Wrapped(usage, flag.help, kMeaningColumn);
}

std::string_view KindOf(const Flag& flag) {
  using enum Flag::Type;
  if (flag.type == kSwitch) return "switch true false";
  return flag.type == kPath || flag.type == kPaths || flag.type == kProgram ? "file" : "value";
}

}  // namespace

std::string CompletionText() {
  std::string text = "--help switch\n--version switch\n";
  for (const Flag& flag : AllFlags()) {
    text += fmt::format("--{} {} {}\n", flag.name, KindOf(flag), flag.choices);
  }
  return text;
}

std::string HelpText() {
  std::string text(kIntroduction);
  for (const FlagGroup& group : FlagGroups()) {
    text += fmt::format("\n{}:\n", group.title);
    std::string bare_names;
    for (const Flag& flag : group.flags) {
      if (flag.is_ignored) {
        bare_names += fmt::format(" --{}", flag.name);
      } else {
        text += Entry(flag);
      }
    }
    if (!bare_names.empty()) text += Wrapped("  ", bare_names, 2);
  }
  return text;
}

}  // namespace openatc
