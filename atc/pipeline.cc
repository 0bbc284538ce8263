// Every step of a compile, in order: the two lists of passes, and the three functions at the end.
#include <filesystem>
#include <map>
#include <utility>

#include "atc/calibrate/reduce.h"
#include "atc/cann/custom_passes.h"
#include "atc/compile.h"
#include "atc/embed.h"
#include "atc/ports/aipp/aipp.h"
#include "atc/ports/port_types.h"
#include "atc/ports/shape_hint.h"
#include "atc/source_model.h"
#include "atc/summary.h"
#include "base/error_number.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/quote.h"
#include "base/result_folder.h"
#include "graph/ir/compile_budget.h"
#include "graph/ir/verify.h"
#include "graph/text/text.h"
#include "passes/pass.h"
#include "passes/placement.h"
#include "passes/provenance.h"
#include "passes/survey.h"
#include "plugin/packages.h"
#include "register/definition/traced_shapes.h"
#include "register/nodes/kernel_choice.h"

namespace openatc {
namespace {

// Each pass that changes the graph is followed by dead-code removal and inference.
constexpr std::string_view kSimplifyingPasses[] = {
    // Simplify, so that the patterns below meet one spelling of each thing.
    "fold-constants",
    "inline-if",
    "sink-weights",
    "fold-constants",
    "keep-halves-wide",
    "recognize-integer-products",
    "fold-constants",
    "simplify-elementwise",
    "hoist-shapes",
    "simplify-reshapes",
    "merge-transposes",
    "drop-no-ops",
    "merge-common",

    // Recognise what exporters decompose, and fold what can go into weights.
    "recognize-norms",
    "recognize-group-norms",
    "recognize-piecewise-linear",
    "recognize-activations",
    "recognize-log-softmax",
    "recognize-rotations",
    "fuse-attention",
    "shrink-masks",
    "hoist-shapes",
    "make-linear",
    "fuse-linear",
    "attend-in-place",
    "merge-projections",
    "attend-in-place",
    "fuse-residual-norm",
    "fold-into-conv",
};

// Calibration comes between the two lists. So whatever reads QuantizeLinear, or the precision and
// its pins, belongs here.
constexpr std::string_view kLoweringPasses[] = {
    // Lower to the tuned kernels: layout, packed weights and epilogues.
    "lower-quantized-linear",
    "move-quantization",
    "lower-quantized-conv",
    "lower-quantized-elementwise",
    "fold-dequantized",
    "pack-linear",
    "attend-in-bf16",
    "narrow-weights",
    "tie-tables",
    "channels-last",
    "fuse-int-conv-epilogue",
    "lower-quantized-images",
    "fuse-conv-epilogue",
    "fuse-conv-blocks",
    "fuse-norm-activation",

    // Tidy up after lowering.
    "pick-before-transposing",
    "merge-transposes",
    "merge-transposes-across-views",
    "hoist-shapes",
    "gather-rows",
    "transpose-to-view",
    "simplify-reshapes",
    "drop-no-ops",
    "fold-constants",
    "merge-common",

    // A normalisation over channels is now one over the last axis.
    "recognize-norms",
    "fuse-residual-norm",

    // Spare the convolutions the sweeps around them, and wide products some multiplications.
    "gather-conv-inputs",
    "chain-convs",
    "pair-weights",

    // Last, because it hides its operators from every other pattern.
    "fuse-elementwise",
};

// Weights would make a dump unreadable.
constexpr int64_t kMaxDumpedElements = 16;

Status CheckPassNames(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (llvm::is_contained(kSimplifyingPasses, name)) continue;
    if (llvm::is_contained(kLoweringPasses, name) || name == kTraceShapesStep) continue;
    std::string known;
    for (const std::string& pass : ListPasses()) known += pass + ", ";
    known += kTraceShapesStep;
    return Invalid("there is no pass {}", Quote(name)).Fix("use one of these: " + known);
  }
  return OkStatus();
}

// The text form after each pass, followed by what its patterns did and why they refused.
class PassDumper {
 public:
  explicit PassDumper(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::function<void(std::string_view)> Trace() {
    if (folder_.empty()) return nullptr;
    return [this](std::string_view line) { trace_ += fmt::format("// {}\n", line); };
  }

  Status Dump(std::string_view pass, const Graph& graph) {
    if (folder_.empty()) return OkStatus();
    if (count_ == 0) RETURN_IF_ERROR(StartResults(folder_, "[0-9][0-9]-+([-_a-z0-9]).txt"));
    return WriteResult(folder_ / fmt::format("{:02}-{}.txt", count_++, pass),
                       PrintGraph(graph, kMaxDumpedElements) + std::exchange(trace_, ""));
  }

 private:
  std::filesystem::path folder_;
  std::string trace_;
  int count_ = 0;
};

// Without a stage, it is hidden.
ProgressBar ProgressOf(std::string_view stage, size_t steps, const CompileOptions& options) {
  const bool is_shown = options.shows_progress && !stage.empty();
  return {std::string(stage), is_shown ? static_cast<int64_t>(steps) : 0};
}

Status RunPasses(std::string_view stage, ArrayRef<std::string_view> passes, Graph& graph,
                 const CompileOptions& options, const PassOptions& pass_options, PassDumper& dumper,
                 SourceLevels* levels = nullptr) {
  ProgressBar progress = ProgressOf(stage, passes.size(), options);
  GraphSurvey survey(graph);
  if (options.optimize) RETURN_IF_ERROR(CleanUpGraph(graph, survey));
  for (const std::string_view pass : passes) {
    progress.Advance();
    if (!options.optimize || llvm::is_contained(options.disabled_passes, pass)) continue;
    for (const size_t position : survey.PositionsOf("DequantizeLinear")) {
      if (levels != nullptr) TraceSourceToBytes(*survey.nodes()[position], *levels);
    }
    RETURN_IF_ERROR(RunPass(pass, graph, survey, pass_options));
    RETURN_IF_ERROR(dumper.Dump(pass, graph));
  }
  return OkStatus();
}

Status PlaceNodes(Graph& graph, const std::string& device, PassDumper& dumper) {
  if (device.empty()) return OkStatus();
  ASSIGN_OR_RETURN(const int count, PlaceOnDevice(graph, device));
  if (count == 0) {
    Warn(
        fmt::format("no node has a kernel for {}, so the model runs on the CPU, as built-in "
                    "operators always do",
                    device));
  }
  return dumper.Dump("place", graph);
}

Status CompileOperators(Graph& graph, std::map<std::string, const OpDef*>& custom_ops,
                        std::map<std::string, uint32_t>& versions, ProgressBar& progress) {
  for (Node& node : graph.nodes()) {
    progress.Advance();
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(
          CompileOperators(*subgraph.graph, custom_ops, versions, progress).At(node.Describe()));
    }
    const OpDef* def = node.def;
    RETURN_IF_ERROR(CompileNode(node).At(node.Describe()));
    if (def->set == OpSet::kCustom) custom_ops[def->name] = def;
    if (def->set == OpSet::kBuiltin) versions[def->name] = def->version;
  }
  return OkStatus();
}

Status RecordOperators(std::string_view stage, Program& program, const CompileOptions& options) {
  ProgressBar progress = ProgressOf(stage, CountNodes(*program.graph), options);
  std::map<std::string, const OpDef*> custom_ops;
  RETURN_IF_ERROR(CompileOperators(*program.graph, custom_ops, program.op_versions, progress));
  for (const auto& [name, def] : custom_ops) {
    RETURN_IF_ERROR(CheckNoneSkippedAbove(def->library).At("custom operator " + Quote(name)));
    program.custom_ops.push_back(
        {name, def->has_other_forms ? AnySignature(name) : def->Signature(), def->package});
  }
  return OkStatus();
}

// The later steps, without dumps, progress or warnings.
PipelineSteps StepsForTrials(const CompileOptions& options) {
  const auto lower = [&options](Graph& graph, PassOptions pass_options) {
    PassDumper no_dumps("");
    pass_options.trace = nullptr;
    return RunPasses("", kLoweringPasses, graph, options, pass_options, no_dumps);
  };
  const auto finish = [&options](Program& program) {
    if (!options.device.empty()) {
      RETURN_IF_ERROR(PlaceOnDevice(*program.graph, options.device).status());
    }
    return RecordOperators("", program, options);
  };
  return {lower, finish};
}

// Samples have the form that the model was trained on. So the conversion from what the application
// feeds, such as NV12, goes in only once they have been run.
bool ConvertsPixelsLate(const CompileOptions& options) {
  return !options.calibration_data.empty() && !options.input_recipes.empty();
}

// Returns whether it has added nodes.
Result<bool> ConvertPixels(Program& program, const CompileOptions& options) {
  Graph& graph = *program.graph;
  const size_t num_nodes = graph.nodes().size();
  const GearColumns columns = GearColumnsOf(program);
  RETURN_IF_ERROR(InsertPixelConversion(options.input_recipes, program));
  program.gears.dims = FindGearDims(graph, columns);
  graph.Compact();
  RETURN_IF_ERROR(Verify(graph));
  return graph.nodes().size() > num_nodes;
}

}  // namespace

Result<Program> ImportProgram(const CompileOptions& options) {
  if (options.model.empty() && !options.model_bytes && options.graph == nullptr) {
    return Numbered(ErrorNumber::kEmptyFlag, Invalid("no model is given"))
        .At("--model")
        .Fix("name the file, as in --model=net.onnx");
  }
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile, options.resolver));
  if (options.is_verbose) Note("operator packages\n" + DescribePackageSearch());
  const ProgressBar progress = ProgressOf("Reading the model", 1, options);
  const CompileBudget budget;
  ASSIGN_OR_RETURN(SourceModel source, ReadSourceModel(options));
  Program& program = source.program;
  Graph& graph = *program.graph;

  // Each of these goes ahead of the nodes that are there.
  RETURN_IF_ERROR(InsertNormalization(options.input_recipes, graph));
  if (!ConvertsPixelsLate(options))
    RETURN_IF_ERROR(InsertPixelConversion(options.input_recipes, program));
  if (!options.insert_op_conf.empty())
    RETURN_IF_ERROR(InsertAippFile(options.insert_op_conf, program));
  RETURN_IF_ERROR(ApplyFp16Inputs(options.input_fp16_nodes, graph).At("--input_fp16_nodes"));

  RETURN_IF_ERROR(
      ApplyOutputTypes(options.output_type, source.output_aliases, graph).At("--output_type"));
  graph.Compact();
  RETURN_IF_ERROR(Verify(graph).At(options.model));
  program.gears.dims = FindGearDims(graph, source.gear_columns);
  return std::move(program);
}

Status RunPipeline(Program& program, const CompileOptions& options) {
  RETURN_IF_ERROR(CheckPassNames(options.disabled_passes));
  Graph& graph = *program.graph;
  RETURN_IF_ERROR(options.resolver.Bind(graph));
  program.strict_math = options.strict_math;
  PassOptions pass_options{.strict_math = options.strict_math};
  RETURN_IF_ERROR(ChoosePrecision(options, graph, pass_options));
  RecordSources(graph);
  EraseDeadNodes(graph);
  RETURN_IF_ERROR(Verify(graph));

  PassDumper dumper(options.dump_passes);
  RETURN_IF_ERROR(dumper.Dump("import", graph));
  const Result<DimHints> hints = ResolveShapeHint(options.shape_hint, graph);
  RETURN_IF_ERROR(hints.status().At("--shape_hint"));
  pass_options.hints = *hints;
  pass_options.trace = dumper.Trace();
  RETURN_IF_ERROR(
      RunPasses("Simplifying", kSimplifyingPasses, graph, options, pass_options, dumper));
  {
    const CompileBudget::Pause pause;
    RETURN_IF_ERROR(ReducePrecision(program, options, StepsForTrials(options), pass_options));
  }
  if (!options.calibration_data.empty()) RETURN_IF_ERROR(dumper.Dump("calibrate", graph));
  if (ConvertsPixelsLate(options)) {
    ASSIGN_OR_RETURN(const bool has_new_nodes, ConvertPixels(program, options));
    if (has_new_nodes) {
      RETURN_IF_ERROR(dumper.Dump("convert-pixels", graph));
      RETURN_IF_ERROR(
          RunPasses("Simplifying", kSimplifyingPasses, graph, options, pass_options, dumper));
    }
  }
  RETURN_IF_ERROR(RunPasses("Lowering", kLoweringPasses, graph, options, pass_options, dumper,
                            &program.source_levels));
  const CompileBudget::Pause pause;  // plugins size their own work
  RETURN_IF_ERROR(PlaceNodes(graph, options.device, dumper));
  RETURN_IF_ERROR(RecordOperators("Compiling operators", program, options));
  return options.embed_opp ? EmbedOperators(program) : OkStatus();
}

Result<Program> BuildProgram(const CompileOptions& options, size_t* num_imported_nodes) {
  const VerboseScope verbose(options.has_verbose_log);
  const ShapeTracingScope tracing(!llvm::is_contained(options.disabled_passes, kTraceShapesStep));
  const CompileBudget budget;
  ASSIGN_OR_RETURN(Program program, ImportProgram(options));
  const size_t num_imported = CountNodes(*program.graph);
  if (num_imported_nodes != nullptr) *num_imported_nodes = num_imported;
  RETURN_IF_ERROR(RunCustomPasses(program.graph, options.resolver).At(options.model));
  RETURN_IF_ERROR(RunPipeline(program, options).At(options.model));
  if (options.is_verbose) {
    Note(fmt::format("{} imported nodes became {}", num_imported, CountNodes(*program.graph)));
  }
  return program;
}

}  // namespace openatc
