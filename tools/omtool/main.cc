// omtool's command line.
#include <gflags/gflags.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "base/verbose.h"
#include "tools/omtool/commands.h"

DEFINE_string(output, "", "the folder for output_0.npy, output_1.npy, ...");
DEFINE_int32(threads, 0, "threads to run on; by default, all the cores that the process may use");
DEFINE_int32(runs, 0, "timed runs; by default, a second's worth and at least 10");
DEFINE_int32(warmup, 2, "untimed runs after the first; by default 2");
DEFINE_bool(json, false, "print JSON");
DEFINE_bool(graph, false, "print the compiled graph");
DEFINE_string(trace, "", "also write the last run as a Chrome trace");
DEFINE_bool(verbose, false, "log each registration, kernel choice and execution");
DEFINE_bool(skip_checksums, false, "load faster, without verifying the weights");

namespace openatc::omtool {
namespace {

struct Command {
  std::string_view name;
  Status (*run)(const Request&);
  bool takes_inputs;
  std::string_view arguments;
  std::string_view summary;
  std::vector<std::string> flags;
  std::string_view example;
};

const Command kCommands[] = {
    {"run",
     Run,
     true,
     "MODEL.om [NAME=]FILE... --output=DIR",
     "Runs a model once. Inputs are .npy, ONNX .pb or raw .bin files, in order or by name.",
     {"output", "threads", "verbose", "skip_checksums"},
     "net.om input_ids=ids.npy attention_mask=mask.npy --output=out"},
    {"bench",
     Bench,
     true,
     "MODEL.om [[NAME=]FILE...]",
     "Times loading and running a model. Inputs without a file are made up.",
     {"threads", "runs", "warmup", "json", "verbose", "skip_checksums"},
     "net.om --threads=2 --runs=100 --json"},
    {"profile",
     Profile,
     true,
     "MODEL.om [[NAME=]FILE...]",
     "Gives each node's time, GFLOP/s and share of this machine's limit.",
     {"threads", "runs", "warmup", "trace", "verbose", "skip_checksums"},
     "net.om image.npy --threads=1 --trace=trace.json"},
    {"info",
     Info,
     false,
     "MODEL.om",
     "Lists a model's inputs, outputs and operators, and the packages that it needs.",
     {"json", "graph", "skip_checksums"},
     "net.om --json"},
};

gflags::CommandLineFlagInfo FlagInfo(const std::string& name) {
  return gflags::GetCommandLineFlagInfoOrDie(name.c_str());
}

void PrintHelp(const Command& command) {
  fmt::print("usage: omtool {} {}\n  {}\n\n", command.name, command.arguments, command.summary);
  for (const std::string& name : command.flags) {
    const gflags::CommandLineFlagInfo flag = FlagInfo(name);
    const char* value = flag.type == "bool" ? "" : flag.type == "string" ? "=PATH" : "=N";
    fmt::print("  --{:<16}{}\n", name + value, flag.description);
  }
  fmt::print("\n  example: omtool {} {}\n\n", command.name, command.example);
}

Status SetFlag(const std::string& name, const std::string& value) {
  const bool is_number = FlagInfo(name).type == "int32";
  if (!(is_number && value.find('-') != std::string::npos) &&
      !gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty()) {
    return OkStatus();
  }
  return Invalid("\"{}\" is not a value for --{}", value, name)
      .Fix(is_number ? "give a whole number, 0 or more" : "give true or false");
}

// Sets the flags and returns the other arguments. gflags' own parser would accept the flags of
// every command and library, and exit with its own kind of message.
Result<std::vector<std::string>> ParseFlags(const Command& command, ArrayRef<std::string> words) {
  std::vector<std::string> rest;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--") {
      rest.insert(rest.end(), words.begin() + i + 1, words.end());
      break;
    }
    if (!word.starts_with('-')) {
      rest.push_back(word);
      continue;
    }
    const size_t equals = word.find('=');
    std::string name = word.substr(0, equals).substr(word.starts_with("--") ? 2 : 1);
    std::replace(name.begin(), name.end(), '-', '_');
    if (std::find(command.flags.begin(), command.flags.end(), name) == command.flags.end()) {
      std::string known;
      for (const std::string& flag : command.flags) known += " --" + flag;
      return Invalid("there is no flag {}", word.substr(0, equals)).Fix("its flags are" + known);
    }
    if (equals != std::string::npos) {
      RETURN_IF_ERROR(SetFlag(name, word.substr(equals + 1)));
    } else if (FlagInfo(name).type == "bool") {
      RETURN_IF_ERROR(SetFlag(name, "true"));
    } else if (++i < words.size() && !words[i].starts_with("--")) {
      RETURN_IF_ERROR(SetFlag(name, words[i]));
    } else {
      return Invalid("--{} has no value", name).Fix(fmt::format("write --{}=VALUE", name));
    }
  }
  return rest;
}

Result<Request> ParseRequest(const Command& command, ArrayRef<std::string> words) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, ParseFlags(command, words));
  if (files.empty() || (files.size() > 1 && !command.takes_inputs)) {
    return Invalid("it takes one model, and got {}", files.size())
        .Fix(fmt::format("omtool {} {}", command.name, command.arguments));
  }
  return Request{.model = files[0],
                 .inputs = {files.begin() + 1, files.end()},
                 .read = {.verify_checksums = !FLAGS_skip_checksums, .threads = FLAGS_threads},
                 .output = FLAGS_output,
                 .runs = FLAGS_runs,
                 .warmup = FLAGS_warmup,
                 .json = FLAGS_json,
                 .graph = FLAGS_graph,
                 .trace = FLAGS_trace};
}

bool IsHelp(const std::string& word) { return word == "--help" || word == "-h" || word == "-help"; }

Status Main(ArrayRef<std::string> words) {
  constexpr std::string_view kRemedy = "give run, bench, profile or info; see omtool --help";
  if (words.empty()) return Invalid("there is no command").At("omtool").Fix(kRemedy);
  if (words[0] == "--version") {
    fmt::print("omtool (OpenATC) {}\n", OPENATC_VERSION);
    return OkStatus();
  }
  if (IsHelp(words[0]) || words[0] == "help") {
    for (const Command& command : kCommands) PrintHelp(command);
    return OkStatus();
  }
  for (const Command& command : kCommands) {
    if (command.name != words[0]) continue;
    if (std::any_of(words.begin(), words.end(), IsHelp)) {
      PrintHelp(command);
      return OkStatus();
    }
    const Result<Request> request = ParseRequest(command, words.drop_front());
    const VerboseScope verbose(FLAGS_verbose);
    return request.ok() ? command.run(*request) : request.status().At("omtool " + words[0]);
  }
  return Invalid("there is no command \"{}\"", words[0]).At("omtool").Fix(kRemedy);
}

Status MainWithoutExceptions(ArrayRef<std::string> words) {
  try {
    RETURN_IF_ERROR(Main(words));
  } catch (const std::bad_alloc&) {
    return Error(Code::kOutOfMemory, "out of memory").Fix("use smaller inputs");
  } catch (const std::exception& exception) {
    return Error(Code::kInternal, "{}", exception.what());
  }
  if (std::fflush(stdout) == 0) return OkStatus();
  return Error(Code::kIo, "cannot write to standard output").Fix("check where it is redirected");
}

}  // namespace
}  // namespace openatc::omtool

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const openatc::Status status = openatc::omtool::MainWithoutExceptions(words);
  if (status.ok()) return 0;
  fmt::print(stderr, "{}\n", status.ToString());
  return 1;
}
