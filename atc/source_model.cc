#include "atc/source_model.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>
#include <utility>

#include "atc/options/config/end_removals.h"
#include "atc/ports/input_shape.h"
#include "graph/ir/compile_budget.h"
#include "parser/caffe/parser.h"
#include "parser/onnx/parser.h"
#include "parser/plugin/graph_ports.h"
#include "parser/plugin/graph_to_ir.h"

namespace openatc {
namespace {

uint64_t FileBytes(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(path, error);
  return error ? 0 : bytes;
}

Status EditInputs(const CompileOptions& options, std::vector<ModelInput>& inputs,
                  SourceModel& model) {
  RETURN_IF_ERROR(ApplyRecipeShapes(options.input_recipes, inputs));
  std::vector<InputShape> shapes = options.input_shape;
  llvm::append_range(shapes, options.input_shape_range);
  const Result<ShapeEdits> edits = ApplyInputShapes(shapes, inputs);
  RETURN_IF_ERROR(edits.status().At(options.input_shape_range.empty() ? "--input_shape"
                                                                      : "--input_shape_range"));
  model.program.dim_bounds = edits->bounds;
  model.program.gears = options.gears;
  if (options.gears.choices.empty()) return OkStatus();
  const std::string_view flag = FlagOf(options.gears.kind);
  if (!edits->bounds.empty()) {
    return Invalid("gears and ranges exclude each other").At(flag).Fix("keep one of the two");
  }
  const Result<GearColumns> columns = AssignGearColumns(options.gears, edits->freed, inputs);
  if (columns.ok()) model.gear_columns = *columns;
  return columns.status().At(flag);
}

Result<std::unique_ptr<Graph>> ReadGraph(const CompileOptions& options, SourceModel& model) {
  const auto edit_inputs = [&](std::vector<ModelInput>& inputs) {
    return EditInputs(options, inputs, model);
  };
  if (options.graph == nullptr) {
    const OnnxSource source{options.model,
                            options.model_bytes,
                            edit_inputs,
                            options.out_nodes,
                            &model.output_aliases,
                            options.resolver,
                            &model.program.description};
    return FrameworkOf(options) == Framework::kCaffe ? ParseCaffe(source, options.weight)
                                                     : ParseOnnx(source);
  }
  ASSIGN_OR_RETURN(const ge::Graph graph, WithOutputs(*options.graph, options.out_nodes));
  model.output_aliases = ResultAliases(graph);
  return ConvertGeGraph(graph, edit_inputs, options.resolver);
}

}  // namespace

Result<SourceModel> ReadSourceModel(const CompileOptions& options) {
  // External data, and the constants of a GE graph, are added as they are read.
  CompileBudget::AddSource(FileBytes(options.weight) + (options.model_bytes
                                                            ? options.model_bytes->size()
                                                            : FileBytes(options.model)));
  SourceModel model;
  Program& program = model.program;
  ASSIGN_OR_RETURN(program.graph, ReadGraph(options, model));
  RETURN_IF_ERROR(CheckEndRemovals(options.end_removals, *program.graph));
  if (options.input_format) {
    program.input_formats.assign(program.graph->inputs().size(), *options.input_format);
  }
  return model;
}

}  // namespace openatc
