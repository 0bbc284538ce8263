// From a source model and the flags that shape it to a program.
#include <filesystem>
#include <set>
#include <utility>

#include "atc/cann/custom_passes.h"
#include "atc/compile.h"
#include "atc/ports/aipp/aipp.h"
#include "atc/ports/gears.h"
#include "atc/ports/input_shape.h"
#include "atc/ports/port_types.h"
#include "atc/summary.h"
#include "base/error_number.h"
#include "base/log.h"
#include "base/progress.h"
#include "graph/ir/compile_budget.h"
#include "graph/ir/verify.h"
#include "parser/caffe/parser.h"
#include "parser/onnx/parser.h"
#include "parser/plugin/graph_ports.h"
#include "parser/plugin/graph_to_ir.h"
#include "plugin/packages.h"

namespace openatc {
namespace {

class Importer {
 public:
  explicit Importer(const CompileOptions& options) : options_(options) {}

  Result<Program> Run() {
    ASSIGN_OR_RETURN(program_.graph, ReadGraph());
    Graph& graph = *program_.graph;
    if (options_.input_format) {
      program_.input_formats.assign(graph.inputs().size(), *options_.input_format);
    }
    RETURN_IF_ERROR(InsertNormalization(options_.input_recipes, graph));
    if (options_.calibration_data.empty()) {
      RETURN_IF_ERROR(InsertPixelConversion(options_.input_recipes, graph, program_.input_formats));
    }
    RETURN_IF_ERROR(InsertPreprocessing());
    RETURN_IF_ERROR(ApplyFp16Inputs(options_.input_fp16_nodes, graph).At("--input_fp16_nodes"));
    RETURN_IF_ERROR(ApplyOutputTypes(options_.output_type, aliases_, graph).At("--output_type"));
    graph.Compact();
    return std::move(program_);
  }

  const GearColumns& gear_columns() const { return gear_columns_; }

 private:
  Result<std::unique_ptr<Graph>> ReadGraph() {
    const auto edit_inputs = [this](std::vector<ModelInput>& inputs) { return EditInputs(inputs); };
    const std::vector<std::string>& outputs = options_.out_nodes;
    if (options_.graph == nullptr) {
      const OnnxSource source{options_.model, options_.model_bytes, edit_inputs, outputs,
                              &aliases_};
      return FrameworkOf(options_) == Framework::kCaffe ? ParseCaffe(source, options_.weight)
                                                        : ParseOnnx(source);
    }
    ASSIGN_OR_RETURN(const ge::Graph graph, WithOutputs(*options_.graph, outputs));
    aliases_ = ResultAliases(graph);
    return ConvertGeGraph(graph, edit_inputs);
  }

  Status EditInputs(std::vector<ModelInput>& inputs) {
    RETURN_IF_ERROR(ApplyRecipeShapes(options_.input_recipes, inputs));
    std::vector<InputShape> shapes = options_.input_shape;
    llvm::append_range(shapes, options_.input_shape_range);
    const Result<ShapeEdits> edits = ApplyInputShapes(shapes, inputs);
    RETURN_IF_ERROR(edits.status().At(options_.input_shape_range.empty() ? "--input_shape"
                                                                         : "--input_shape_range"));
    program_.dim_bounds = edits->bounds;
    program_.gears = options_.gears;
    if (options_.gears.choices.empty()) return OkStatus();
    const std::string_view flag = FlagOf(options_.gears.kind);
    if (!edits->bounds.empty()) {
      return Invalid("gears and ranges exclude each other").At(flag).Fix("keep one of the two");
    }
    const Result<GearColumns> columns = AssignGearColumns(options_.gears, edits->freed, inputs);
    if (columns.ok()) gear_columns_ = *columns;
    return columns.status().At(flag);
  }

  Status InsertPreprocessing() {
    if (options_.insert_op_conf.empty()) return OkStatus();
    ASSIGN_OR_RETURN(const std::vector<Aipp> list, ReadAippFile(options_.insert_op_conf));
    Graph& graph = *program_.graph;
    std::vector<int>& formats = program_.input_formats;
    for (const Value* input : graph.inputs().drop_front(formats.size())) {
      formats.push_back(input->shape().rank() == 4 ? ge::FORMAT_NCHW : ge::FORMAT_ND);
    }
    std::set<const Value*> done;
    for (const Aipp& aipp : list) {
      const Result<size_t> index = FindAippInput(aipp, graph);
      RETURN_IF_ERROR(index.status().At(aipp.place));
      Value* input = graph.inputs()[*index];
      if (!done.insert(input).second) {
        return Invalid("input \"{}\" has an aipp_op already", input->name)
            .At(aipp.place)
            .Fix("give each aipp_op its own related_input_rank");
      }
      const bool is_channels_last =
          std::exchange(formats[*index], ge::FORMAT_NHWC) == ge::FORMAT_NHWC;
      RETURN_IF_ERROR(InsertAipp(aipp, input, is_channels_last, graph).At(aipp.place));
    }
    return OkStatus();
  }

  const CompileOptions& options_;
  Program program_;
  std::vector<std::string> aliases_;
  GearColumns gear_columns_;
};

uint64_t FileBytes(const std::string& path) {
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(path, error);
  return error ? 0 : bytes;
}

// External data, and the constants of a GE graph, are added as they are read.
uint64_t SourceBytes(const CompileOptions& options) {
  return FileBytes(options.weight) +
         (options.model_bytes ? options.model_bytes->size() : FileBytes(options.model));
}

}  // namespace

Result<Program> ImportProgram(const CompileOptions& options) {
  if (options.model.empty() && !options.model_bytes && options.graph == nullptr) {
    return Numbered(ErrorNumber::kEmptyFlag, Invalid("no model is given"))
        .At("--model")
        .Fix("name the file, as in --model=net.onnx");
  }
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile));
  if (options.is_verbose) Note("operator packages\n" + DescribePackageSearch());
  const ProgressBar progress("Reading the model", options.shows_progress ? 1 : 0);
  const CompileBudget budget;
  CompileBudget::AddSource(SourceBytes(options));
  Importer importer(options);
  ASSIGN_OR_RETURN(Program program, importer.Run());
  RETURN_IF_ERROR(Verify(*program.graph).At(options.model));
  program.gears.dims = FindGearDims(*program.graph, importer.gear_columns());
  return program;
}

Result<Program> BuildProgram(const CompileOptions& options, size_t* num_imported_nodes) {
  const VerboseScope verbose(options.has_verbose_log);
  const CompileBudget budget;
  ASSIGN_OR_RETURN(Program program, ImportProgram(options));
  const size_t num_imported = CountNodes(*program.graph);
  if (num_imported_nodes != nullptr) *num_imported_nodes = num_imported;
  RETURN_IF_ERROR(RunCustomPasses(program.graph).At(options.model));
  RETURN_IF_ERROR(RunPipeline(program, options).At(options.model));
  if (!options.calibration_data.empty()) {
    // Only now, because samples are in the form that the model was trained on.
    RETURN_IF_ERROR(
        InsertPixelConversion(options.input_recipes, *program.graph, program.input_formats));
    program.graph->Compact();
  }
  if (options.is_verbose) {
    Note(fmt::format("{} imported nodes became {}", num_imported, CountNodes(*program.graph)));
  }
  return program;
}

}  // namespace openatc
