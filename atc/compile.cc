// The jobs that --mode and --singleop choose among.
#include "atc/compile.h"

#include <filesystem>
#include <utility>

#include "atc/cann/reports.h"
#include "atc/cann/single_op.h"
#include "atc/operators/python_files.h"
#include "atc/options/config/config.h"
#include "atc/options/flags.h"
#include "atc/summary.h"
#include "base/command_files.h"
#include "base/error_number.h"
#include "base/file.h"
#include "base/log.h"
#include "base/progress.h"
#include "om/model_file.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

Status Require(const std::string& value, std::string_view what, std::string_view example) {
  if (fs::path(value).has_filename()) return OkStatus();
  return Numbered(ErrorNumber::kEmptyFlag, Invalid("no {} is given", what))
      .At(example.substr(0, example.find('=')))
      .Fix(fmt::format("name it, as in {}", example));
}

Result<Program> BuildUnoptimized(CompileOptions options) {
  options.optimize = false;
  options.dump_passes.clear();
  options.calibration_data.clear();
  ASSIGN_OR_RETURN(Program program, ImportProgram(options));
  RETURN_IF_ERROR(RunPipeline(program, options).At(options.model));
  return program;
}

// Returns `outcome`, unless only the report fails.
Status Report(const CompileOptions& options, const std::string& path, const Status& outcome) {
  const Status written = WriteFile(path, CheckReport(options, outcome));
  return outcome.ok() ? written : outcome;
}

// Most are read later, and some never, if the job fails first or has no use for them.
void AddNamedInputs(const CompileOptions& options) {
  for (const std::string& path : {options.model, options.weight, options.om, options.config,
                                  options.singleop, options.insert_op_conf, options.keep_dtype}) {
    CommandFiles::AddInput(path);
  }
  for (const std::string& path : options.calibration_data) CommandFiles::AddInput(path);
}

Result<std::string> CompileModel(const CompileOptions& options) {
  RETURN_IF_ERROR(Require(options.output, "output file", "--output=net"));
  const std::string path = OfflineModelPath(options.output, options.output_suffix);
  if (!options.working_dir.empty()) RETURN_IF_ERROR(MakeDirectories(options.working_dir));
  if (const fs::path folder = fs::path(path).parent_path(); !folder.empty()) {
    RETURN_IF_ERROR(MakeDirectories(folder));
  }
  const std::string original_path = fs::path(path).replace_extension().concat("_original.om");
  RETURN_IF_ERROR(CommandFiles::PlanOutput(path, kModelOutput));
  if (options.save_original_model) {
    RETURN_IF_ERROR(CommandFiles::PlanOutput(original_path, kModelOutput));
  }
  RETURN_IF_ERROR(CommandFiles::PlanOutput(options.check_report, kJsonOutput));
  RETURN_IF_ERROR(CommandFiles::PlanOutput(options.accuracy_report, kJsonOutput));
  size_t num_imported = 0;
  const Result<Program> program = BuildProgram(options, &num_imported);
  RETURN_IF_ERROR(options.check_report.empty()
                      ? program.status()
                      : Report(options, options.check_report, program.status()));
  if (options.save_original_model) {
    const MessageCapture given_already([](Severity, std::string_view) {});
    ASSIGN_OR_RETURN(const Program original, BuildUnoptimized(options));
    RETURN_IF_ERROR(WriteProgram(original, original_path));
  }
  const ProgressBar progress("Writing", options.shows_progress ? 1 : 0);
  RETURN_IF_ERROR(WriteProgram(*program, path));
  return "Wrote " + Summarize(*program, {path, num_imported, options.shape_hint});
}

Result<std::string> CheckModel(const CompileOptions& options) {
  const std::string path =
      options.check_report.empty() ? "check_result.json" : options.check_report;
  RETURN_IF_ERROR(CommandFiles::PlanOutput(path, kJsonOutput));
  RETURN_IF_ERROR(Report(options, path, ImportProgram(options).status()));
  return fmt::format("Wrote {}\n", path);
}

Result<Program> ReadShownModel(CompileOptions options) {
  RETURN_IF_ERROR(Require(options.om, "model", "--om=net.om"));
  const fs::path suffix = fs::path(options.om).extension();
  if (suffix != ".onnx" && suffix != ".prototxt") return ReadProgram(options.om);
  options.model = options.om;
  return ImportProgram(options);
}

Result<std::string> RunJob(CompileOptions options) {
  ASSIGN_OR_RETURN(const auto python_files, PythonFiles::LoadFor(options));
  if (!options.singleop.empty()) return CompileSingleOps(options);
  if (options.mode == Mode::kCompile) return CompileModel(options);
  if (options.mode == Mode::kCheck) return CheckModel(options);
  ASSIGN_OR_RETURN(const Program program, ReadShownModel(options));
  if (options.mode == Mode::kInfo)
    return Summarize(program, {.path = options.om, .shape_hint = options.shape_hint});
  RETURN_IF_ERROR(Require(options.json, "JSON file", "--json=net.json"));
  RETURN_IF_ERROR(CommandFiles::PlanOutput(options.json, kJsonOutput));
  RETURN_IF_ERROR(WriteFile(options.json, ProgramJson(program)));
  return fmt::format("Wrote {}\n", options.json);
}

}  // namespace

std::string OfflineModelPath(const std::string& output, const std::string& suffix) {
  return output.ends_with(suffix) ? output : output + suffix;
}

Status Compile(const CompileOptions& options, std::string* summary) {
  NoteIgnoredFlags(options);
  const CommandFiles files;
  AddNamedInputs(options);
  Result<std::string> text = RunJob(options);
  if (!text.ok()) return WithConfigPlace(text.status(), options);
  if (summary != nullptr) *summary = *std::move(text);
  return OkStatus();
}

}  // namespace openatc
