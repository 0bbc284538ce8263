// omtool's command line.
#include <climits>
#include <optional>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/log.h"
#include "tools/cli/command_line.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/expected.h"
#include "tools/omtool/stopwatch.h"

namespace openatc::omtool {
namespace {

using cli::Flag;

constexpr Flag kThreads = {"threads", "N", "by default, all the cores that the process may use"};
constexpr Flag kRuns = {"runs", "N", "timed runs; by default, a second's worth and at least 10"};
constexpr Flag kWarmup = {"warmup", "N", "untimed runs after the first; by default 2"};
constexpr Flag kJson = {"json", "", "print JSON"};
constexpr Flag kVerbose = {"verbose", "", "log each registration, kernel choice and execution"};
constexpr Flag kSkipChecksums = {"skip_checksums", "",
                                 "load faster, without verifying the weights"};
constexpr Flag kCopy = {"copy", "", "read the model instead of mapping it"};
constexpr Flag kTimeout = {"timeout", "SECONDS", "after this time, fail before the next node"};
constexpr Flag kTrust = {"trust_embedded_code", "",
                         "run the libraries in the file, with all your rights"};

// For a command that loads a model to run it.
std::vector<Flag> WithLoadFlags(std::vector<Flag> flags) {
  llvm::append_range(flags, ArrayRef(kImageFlags));
  flags.insert(flags.end(), {kThreads, kVerbose, kSkipChecksums, kCopy, kTrust, kTimeout});
  return flags;
}

// What follows the model.
enum class Files : uint8_t { kNone, kInputs, kReferenceAndInputs };

Result<Request> ParseRequest(const cli::Arguments& arguments, Files rest) {
  std::vector<std::string> files = arguments.words;
  std::string reference;
  std::vector<std::string> expected = arguments.All("expect");
  if (rest == Files::kReferenceAndInputs && expected.empty()) {
    if (files.size() < 2) {
      return Invalid("it takes a model and a reference")
          .Fix(
              "after the model, name another .om, a folder from python -m openatc.dump, or a .npy "
              "file of the expected output");
    }
    if (NamesExpectedValues(files[1])) {
      expected = {files[1]};
    } else {
      reference = files[1];
    }
    files.erase(files.begin() + 1);
  }
  if (files.empty() || (files.size() > 1 && rest == Files::kNone)) {
    return Invalid("it takes one model, and got {}", files.size())
        .Fix(fmt::format("see {} --help", arguments.place));
  }
  Request request{.model = files[0],
                  .read = {.verify_checksums = !arguments.Has("skip_checksums"),
                           .copy = arguments.Has("copy"),
                           .trust_embedded_code = arguments.Has("trust_embedded_code")},
                  .output = arguments.Get("output"),
                  .json = arguments.Has("json"),
                  .graph = arguments.Has("graph"),
                  .trace = arguments.Get("trace"),
                  .profile = arguments.Get("profile"),
                  .dump = arguments.Get("dump"),
                  .stop_at_nan = arguments.Has("stop_at_nan"),
                  .all = arguments.Has("all"),
                  .reference = reference,
                  .expected = expected};
  ASSIGN_OR_RETURN(request.inputs, InputFiles::Of({files.begin() + 1, files.end()}, arguments));
  ASSIGN_OR_RETURN(request.read.threads, arguments.Count("threads", 0));
  ASSIGN_OR_RETURN(request.runs, arguments.Count("runs", 0, INT_MAX));
  ASSIGN_OR_RETURN(request.warmup, arguments.Count("warmup", 2));
  ASSIGN_OR_RETURN(request.rtol, arguments.Number("rtol"));
  ASSIGN_OR_RETURN(request.atol, arguments.Number("atol"));
  return request;
}

template <Status (*kRun)(const Request&), Files kRest = Files::kInputs>
Status Start(const cli::Arguments& arguments) {
  const Result<Request> request = ParseRequest(arguments, kRest);
  RETURN_IF_ERROR(request.status().At(arguments.place));
  const VerboseScope verbose(arguments.Has("verbose"));
  const Result<std::optional<double>> timeout = arguments.Number("timeout");
  RETURN_IF_ERROR(timeout.status().At(arguments.place));
  if (!timeout->has_value()) return kRun(*request);
  const auto is_late = [watch = Stopwatch(), limit_ms = 1000 * timeout->value_or(0)] {
    return watch.ElapsedMs() >= limit_ms;
  };
  const CancelScope cancel(is_late);
  return kRun(*request);
}

std::vector<cli::Command> Commands() {
  return {
      {"run",
       {"MODEL.om [NAME=]FILE... --output=DIR"},
       "Runs a model once. Inputs are .npy, .npz, .pb, image or raw files, in order or by name.",
       WithLoadFlags({{"output", "DIR", "the folder for output_0.npy, output_1.npy, ..."},
                      {"dump", "DIR", "also save the inputs and the intermediate tensors"},
                      {"stop_at_nan", "", "fail at the first node that makes a NaN"}}),
       {"net.om input_ids=ids.npy attention_mask=mask.npy --output=out",
        "net.om photo.jpg --image_resize=256 --image_scale=1/255 --output=out",
        "net.om x.npy --dump=tensors --stop_at_nan"},
       Start<Run>},
      {"bench",
       {"MODEL.om [[NAME=]FILE...]"},
       "Times loading and running a model. Inputs without a file are made up.",
       WithLoadFlags({kRuns, kWarmup, kJson}),
       {"net.om --threads=2 --runs=100 --json"},
       Start<Bench>},
      {"profile",
       {"MODEL.om [[NAME=]FILE...]"},
       "Gives each node's time, GFLOP/s and share of this machine's limit.",
       WithLoadFlags({kRuns, kWarmup, {"trace", "FILE", "also write a Chrome trace of a run"}}),
       {"net.om image.npy --threads=1 --trace=trace.json"},
       Start<Profile>},
      {"info",
       {"MODEL.om"},
       "Lists a model's inputs, outputs and operators, the packages that it needs and the code "
       "that it holds.",
       {kJson, {"graph", "", "print the compiled graph"}, kSkipChecksums},
       {"net.om --json", "net.om --graph"},
       Start<Info, Files::kNone>},
      {"diff",
       {"MODEL.om REFERENCE.om [[NAME=]FILE...]", "MODEL.om DUMP_DIR [[NAME=]FILE...]",
        "MODEL.om EXPECTED [[NAME=]FILE...]", "MODEL.om [[NAME=]FILE...] --expect=[NAME=]FILE..."},
       "Names the first node whose result differs from another compile, a dump or given files.",
       WithLoadFlags({{"expect", "[NAME=]FILE",
                       "the right value of an output or tensor; may be repeated", true},
                      kJson,
                      {"rtol", "X", "share of a tensor's largest value; 1e-3, or 2e-2 for halves"},
                      {"atol", "X", "allowed on top of that; by default 1e-6"},
                      {"all", "", "list every tensor with its error"}}),
       {"net.om unoptimized.om x.npy", "net_int8.om reference --rtol=0.1 --all",
        "net.om x.npy --expect=boxes=boxes.npy --expect=scores=scores.npy"},
       Start<Diff, Files::kReferenceAndInputs>,
       "EXPECTED is a .npy or .pb file of the first output, a .npz archive, or a folder of\n"
       "output_0.npy, output_1.npy, ...\n"
       "To dump ONNX Runtime's tensors: python -m openatc.dump net.onnx x.npy "
       "--output=reference\n"},
      {"view",
       {"MODEL.om [[NAME=]FILE...]"},
       "Draws the graph, its fusions, memory plan and times as one HTML page. Needs Graphviz.",
       WithLoadFlags({{"output", "FILE", "the page; by default MODEL.om.html"},
                      {"profile", "FILE", "show the times in this trace of omtool profile"}}),
       {"net.om", "net.om x.npy --profile=trace.json --output=net.html"},
       Start<View>,
       "The inputs only give the shapes for the memory plan.\n"},
  };
}

}  // namespace
}  // namespace openatc::omtool

int main(int argc, char** argv) {
  return openatc::cli::Main("omtool", openatc::omtool::Commands(), {argv + 1, argv + argc});
}
