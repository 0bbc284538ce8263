// What the flags of a compile ask for, parsed. options/flags.cc has the flag of each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "atc/options/config/input_recipe.h"
#include "feeds/image_options.h"
#include "om/program.h"
#include "passes/pass.h"
#include "plugin/origin.h"
#include "plugin/resolver.h"

namespace ge {
class Graph;
}

namespace openatc {

enum class Mode : uint8_t { kCompile, kJson, kCheck, kInfo };
enum class RangeMethod : uint8_t { kMax, kPercentile, kKl };

// An entry of --input_shape, such as "ids:1~8,-1".
struct InputShape {
  struct Axis {
    enum class Kind : uint8_t { kSize, kRange, kFree, kNamed };

    Kind kind = Kind::kSize;
    int64_t min = 0;  // also the size
    int64_t max = 0;
    std::string name;
  };

  std::string input;
  std::vector<Axis> axes;
};

// An entry of --output_type.
struct OutputType {
  std::string output;  // empty for all
  DType dtype = DType::kF32;
};

struct CompileOptions {
  struct FloatNode {
    std::string name;
    std::string place;
  };
  // What a config file asks to have taken off the model's two ends.
  struct EndRemoval {
    std::string word;
    bool is_type = false;  // or a node's name
    std::string place;
  };
  struct ConfigValue {
    std::string flag;
    std::vector<std::string> items;
    std::string place;  // "file:line: key"
  };

  std::string config;
  std::vector<ConfigValue> config_values;  // the flags that it has set
  std::vector<InputRecipe> input_recipes;
  std::vector<EndRemoval> end_removals;

  std::optional<Framework> framework;           // FrameworkOf infers it where no flag gives it
  std::string weight;                           // of a Caffe model
  std::string model;                            // a path
  std::optional<std::string_view> model_bytes;  // used instead of the file, where set
  const ge::Graph* graph = nullptr;             // used instead of both, where set
  std::string output;                           // the suffix is appended unless it is there
  std::string output_suffix = ".om";
  std::vector<InputShape> input_shape;
  std::vector<InputShape> input_shape_range;
  std::vector<InputShape> shape_hint;
  Gears gears;                      // the kind and the choices
  std::optional<int> input_format;  // a ge::Format
  std::vector<std::string> input_fp16_nodes;
  std::string insert_op_conf;
  std::vector<std::string> out_nodes;
  std::vector<OutputType> output_type;

  bool embed_opp = false;
  std::vector<std::string> op_register_files;
  std::string python;
  std::string working_dir;
  bool try_python_layers = true;
  Resolver resolver;  // PythonFiles::LoadFor makes it from the Python options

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
  bool full_range_weights = true;
  std::string keep_dtype;
  std::vector<FloatNode> float_nodes;  // that a config file names
  // The places of other toolchains' settings that keep some nodes precise, and that we cannot read.
  std::vector<std::string> unread_precision_settings;
  std::vector<std::string> calibration_data;  // one place, or one for each input
  RangeMethod calibration_method = RangeMethod::kPercentile;
  std::optional<double> calibration_percentile;
  std::optional<ImageFit> calibration_resize;
  std::optional<bool> calibration_is_bgr;
  std::vector<double> calibration_mean;  // this and the next: one number, or one for each channel
  std::vector<double> calibration_scale;
  std::optional<double> accuracy_floor;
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

// Sets these, and then what the file of a `config` among them adds. Checks that all go together.
Status SetFlags(CompileOptions& options, ArrayRef<std::pair<std::string, std::string>> flags);

Framework FrameworkOf(const CompileOptions& options);

}  // namespace openatc
