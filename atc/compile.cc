#include "atc/compile.h"

#include <utility>

#include "atc/input_shape.h"
#include "om/model_file.h"
#include "parser/onnx/parser.h"
#include "register/packages.h"

namespace openatc {
namespace {

// A decoder with a cache has dozens of inputs and outputs.
constexpr size_t kMaxListedPorts = 6;

std::string ListPorts(std::string_view role, ArrayRef<Value*> values,
                      llvm::function_ref<std::string_view(int)> name_of) {
  std::string text;
  for (int i = 0; i < values.size() && i < kMaxListedPorts; ++i) {
    text += fmt::format("  {:6} {}: {}\n", role, name_of(i), values[i]->type);
  }
  if (values.size() > kMaxListedPorts) {
    text += fmt::format("  {:6} and {} more\n", role, values.size() - kMaxListedPorts);
  }
  return text;
}

std::string Summarize(const Graph& graph, const std::string& path) {
  const size_t num_nodes = graph.nodes().size();
  const auto input_name = [&](int i) -> std::string_view { return graph.inputs()[i]->name; };
  const auto output_name = [&](int i) -> std::string_view { return graph.output_name(i); };
  return fmt::format("Wrote {} ({} node{})\n{}{}", path, num_nodes, num_nodes == 1 ? "" : "s",
                     ListPorts("input", graph.inputs(), input_name),
                     ListPorts("output", graph.outputs(), output_name));
}

Status CheckModelGiven(const CompileOptions& options) {
  if (!options.model.empty() || options.model_bytes) return OkStatus();
  return Invalid("no model is given").At("--model").Fix("name the file, as in --model=net.onnx");
}

}  // namespace

Result<Program> BuildProgram(const CompileOptions& options) {
  RETURN_IF_ERROR(CheckModelGiven(options));
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile));

  Program program;
  program.strict_math = options.strict_math;
  const auto apply_shapes = [&](std::vector<ModelInput>& inputs) {
    Result<std::vector<DimBound>> bounds = ApplyInputShapes(options.input_shape, inputs);
    if (bounds.ok()) program.dim_bounds = *bounds;
    return bounds.status().At("--input_shape");
  };
  ASSIGN_OR_RETURN(program.graph, ParseOnnx({options.model, options.model_bytes, apply_shapes}));
  RETURN_IF_ERROR(RunPipeline(program, options).At(options.model));
  return program;
}

Status Compile(const CompileOptions& options, std::string* summary) {
  RETURN_IF_ERROR(CheckModelGiven(options));
  if (options.output.empty() || options.output.ends_with('/')) {
    return Invalid("no output file is given")
        .At("--output")
        .Fix("name it, as in --output=net, which writes net.om");
  }
  const std::string path = options.output + (options.output.ends_with(".om") ? "" : ".om");
  ASSIGN_OR_RETURN(const Program program, BuildProgram(options));
  RETURN_IF_ERROR(WriteProgram(program, path));
  if (summary != nullptr) *summary = Summarize(*program.graph, path);
  return OkStatus();
}

}  // namespace openatc
