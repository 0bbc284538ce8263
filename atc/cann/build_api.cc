// The aclgrph functions: atc's flags and steps, for a program to call.
#include <cstdio>
#include <exception>
#include <mutex>
#include <utility>

#include "atc/compile.h"
#include "atc/operators/python_files.h"
#include "atc/options/flags.h"
#include "atc/options/values.h"
#include "base/command_files.h"
#include "base/exceptions.h"
#include "base/file.h"
#include "base/thread_pool.h"
#include "ge/ge_ir_build.h"
#include "om/model_file.h"
#include "parser/caffe_parser.h"
#include "parser/onnx_parser.h"
#include "parser/plugin/ir_to_graph.h"
#include "parser/tensorflow_parser.h"
#include "passes/pass.h"

namespace openatc {
namespace {

using OptionMap = std::map<ge::AscendString, ge::AscendString>;

ge::graphStatus Answer(std::string_view function, FunctionRef<Status()> body) try {
  const CommandFiles files;
  const Status status = CatchingExceptions(body);
  if (status.ok()) return ge::GRAPH_SUCCESS;
  PrintError(status.At(function));
  return status.code() == Code::kParamInvalid ? ge::GRAPH_PARAM_INVALID : ge::GRAPH_FAILED;
} catch (const std::bad_alloc&) {
  PrintOutOfMemory();
  return ge::GRAPH_FAILED;
}

std::string_view FlagOfKey(std::string_view key) {
  if (key == ge::ir_option::SOC_VERSION) return "soc_version";
  if (key == ge::ir_option::INSERT_OP_FILE) return "insert_op_conf";
  return key == ge::ir_option::INPUT_FP16_NODES ? "input_fp16_nodes" : key;
}

Result<CompileOptions> ToOptions(const OptionMap& map) {
  std::vector<std::pair<std::string, std::string>> flags;
  for (const auto& [key, value] : map) {
    if (value.GetLength() > 0) flags.emplace_back(FlagOfKey(key.GetString()), value.GetString());
  }
  CompileOptions options;
  RETURN_IF_ERROR(SetFlags(options, flags));
  return options;
}

struct GlobalOptions {
  std::mutex mutex;
  OptionMap map;
};

GlobalOptions& Globals() {
  static auto* const globals = new GlobalOptions;
  return *globals;
}

void SetGlobals(const OptionMap& map) {
  const std::lock_guard lock(Globals().mutex);
  Globals().map = map;
}

OptionMap WithGlobals(OptionMap map) {
  const std::lock_guard lock(Globals().mutex);
  map.insert(Globals().map.begin(), Globals().map.end());
  return map;
}

Status Parse(const OptionMap& map, const char* path, std::optional<std::string_view> bytes,
             ge::Graph& graph) {
  ASSIGN_OR_RETURN(CompileOptions options, ToOptions(map));
  options.model = path == nullptr ? "" : path;
  options.model_bytes = bytes;
  NoteIgnoredFlags(options);
  ASSIGN_OR_RETURN(const Program program, ImportProgram(options));
  if (!program.gears.choices.empty() || !program.dim_bounds.empty()) {
    return Invalid("a graph has no place for gears or ranges")
        .Fix("write -1 here, and give them to aclgrphBuildModel");
  }
  EraseDeadNodes(*program.graph);
  ASSIGN_OR_RETURN(graph, ExposeGraph(*program.graph));
  return OkStatus();
}

Status Build(const ge::Graph& graph, const OptionMap& map, ge::ModelBufferData& model) {
  ASSIGN_OR_RETURN(CompileOptions options, ToOptions(WithGlobals(map)));
  options.graph = &graph;
  NoteIgnoredFlags(options);
  ASSIGN_OR_RETURN(const auto python_files, PythonFiles::LoadFor(options));
  ASSIGN_OR_RETURN(const Program program, BuildProgram(options));
  ASSIGN_OR_RETURN(std::string bytes, SerializeProgram(program));
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  model = {{owner, reinterpret_cast<uint8_t*>(owner->data())}, owner->size()};
  return OkStatus();
}

Status Save(const std::string& output, const ge::ModelBufferData& model) {
  if (output.empty() || model.data == nullptr || model.length == 0) {
    return Invalid("the file name or the model is empty").Fix("pass what aclgrphBuildModel made");
  }
  RETURN_IF_ERROR(CommandFiles::PlanOutput(OfflineModelPath(output), kModelOutput));
  return WriteFile(OfflineModelPath(output),
                   {reinterpret_cast<const char*>(model.data.get()), model.length});
}

}  // namespace
}  // namespace openatc

namespace ge {

using openatc::Answer;
using openatc::OptionMap;

graphStatus aclgrphParseONNX(const char* model_file, const OptionMap& options, Graph& graph) {
  return Answer(__func__, [&] { return openatc::Parse(options, model_file, {}, graph); });
}

graphStatus aclgrphParseONNXFromMem(const char* buffer, size_t size, const OptionMap& options,
                                    Graph& graph) {
  const std::string_view bytes(buffer, buffer == nullptr ? 0 : size);
  return Answer(__func__, [&] { return openatc::Parse(options, "", bytes, graph); });
}

graphStatus aclgrphParseCaffe(const char* model_file, const char* weights_file,
                              const OptionMap& options, Graph& graph) {
  return Answer(__func__, [&] {
    OptionMap complete = options;
    complete["framework"] = "0";
    complete["weight"] = weights_file == nullptr ? "" : weights_file;
    return openatc::Parse(complete, model_file, {}, graph);
  });
}

graphStatus aclgrphParseTensorFlow(const char* /*model_file*/, const OptionMap& /*options*/,
                                   Graph& /*graph*/) {
  return Answer(__func__, [] { return openatc::ParseFramework("3").status(); });
}

graphStatus aclgrphBuildInitialize(const OptionMap& options) {
  return Answer(__func__, [&] {
    RETURN_IF_ERROR(openatc::ToOptions(options).status());
    openatc::SetGlobals(options);
    return openatc::OkStatus();
  });
}

void aclgrphBuildFinalize() { openatc::SetGlobals({}); }

graphStatus aclgrphBuildModel(const Graph& graph, const OptionMap& options,
                              ModelBufferData& model) {
  return Answer(__func__, [&] { return openatc::Build(graph, options, model); });
}

graphStatus aclgrphSaveModel(NameRef output_file, const ModelBufferData& model) {
  return Answer(__func__, [&] { return openatc::Save(output_file.c_str(), model); });
}

}  // namespace ge
