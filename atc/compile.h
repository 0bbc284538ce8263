// From a source model to an offline model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "atc/options/config/input_recipe.h"
#include "base/status.h"
#include "om/program.h"
#include "passes/pass.h"
#include "register/lookup/origin.h"

namespace ge {
class Graph;
}

namespace openatc {

enum class Mode : uint8_t { kCompile, kJson, kCheck, kInfo };

// Each text is as its flag gives it.
struct CompileOptions {
  struct ConfigValue {
    std::string flag;
    std::string value;
    std::string place;  // "file:line: key"
  };

  std::string config;
  std::vector<ConfigValue> config_values;  // the flags that it has set
  std::vector<InputRecipe> input_recipes;

  std::optional<Framework> framework;           // FrameworkOf infers it where no flag gives it
  std::string weight;                           // of a Caffe model
  std::string model;                            // a path
  std::optional<std::string_view> model_bytes;  // used instead of the file, where set
  const ge::Graph* graph = nullptr;             // used instead of both, where set
  std::string output;                           // ".om" is appended unless it is there
  std::string input_shape;
  std::string shape_hint;
  std::string input_shape_range;
  Gears gears;                      // the kind and the choices
  std::optional<int> input_format;  // a ge::Format
  std::string input_fp16_nodes;
  std::string insert_op_conf;
  std::string out_nodes;
  std::string output_type;

  bool embed_opp = false;
  std::string op_register_files;
  std::string python;
  std::string working_dir;
  bool try_python_layers = true;

  Mode mode = Mode::kCompile;
  std::string singleop;
  std::string om;
  std::string json;
  std::string check_report;
  bool save_original_model = false;
  bool shows_progress = false;  // on a terminal; calibration always does
  bool is_verbose = false;
  bool has_verbose_log = false;
  std::vector<std::string> ignored_flags;  // that were given

  std::optional<Precision> precision;  // float32 if no flag gives one
  bool full_range_weights = false;
  std::string keep_dtype;
  std::string calibration_data;
  std::string calibration_method;
  std::string calibration_percentile;
  std::string calibration_resize;
  std::string calibration_color;
  std::string calibration_mean;
  std::string calibration_scale;
  std::string accuracy_floor;
  std::string accuracy_report;

  std::string device;  // empty for the CPU
  bool strict_math = false;
  bool optimize = true;
  std::vector<std::string> disabled_passes;
  std::string dump_passes;  // a folder for the text form after each pass
};

// Sets an option as the command line's --name=value does. The error for an unknown name suggests
// one.
Status SetFlag(CompileOptions& options, std::string_view name, std::string_view value);

// Sets these, and then what the file of a `config` among them adds.
Status SetFlags(CompileOptions& options, ArrayRef<std::pair<std::string, std::string>> flags);

Framework FrameworkOf(const CompileOptions& options);

// Parses, optimises and writes, or does what the mode says. On failure an earlier output stays as
// it was. `summary` gets a few lines about the result.
Status Compile(const CompileOptions& options, std::string* summary = nullptr);

std::string OfflineModelPath(const std::string& output);

// Parses the model, and applies the flags for its inputs and outputs.
Result<Program> ImportProgram(const CompileOptions& options);

// All of Compile but the writing.
Result<Program> BuildProgram(const CompileOptions& options, size_t* num_imported_nodes = nullptr);

// The steps between parsing and writing: the passes, then each custom operator's Compile and
// Serialize, then the embedding of their libraries.
Status RunPipeline(Program& program, const CompileOptions& options);

}  // namespace openatc
