#include "atc/options/flags.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <string>
#include <utility>

#include "atc/options/config/config.h"
#include "atc/ports/gears.h"
#include "base/log.h"
#include "device/device.h"
#include "graph/types.h"

namespace openatc {
namespace {

template <std::string CompileOptions::* kField>
Status SetText(CompileOptions& options, std::string_view value) {
  options.*kField = value;
  return OkStatus();
}

template <bool CompileOptions::* kField>
Status SetSwitch(CompileOptions& options, std::string_view value) {
  const std::string word = llvm::StringRef(value).lower();
  if (word != "true" && word != "1" && word != "false" && word != "0") {
    return Invalid("\"{}\" is not a truth value", value).Fix("use true or false");
  }
  options.*kField = word == "true" || word == "1";
  return OkStatus();
}

Status Ignore(CompileOptions& /*options*/, std::string_view /*value*/) { return OkStatus(); }

Status SetFramework(CompileOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.framework, FrameworkNumbered(value));
  return OkStatus();
}

Status CheckOneOf(std::string_view value, ArrayRef<llvm::StringRef> known) {
  if (llvm::is_contained(known, llvm::StringRef(value))) return OkStatus();
  return Invalid("\"{}\" is not one of its values", value).Fix("use " + llvm::join(known, ", "));
}

Status SetMode(CompileOptions& options, std::string_view value) {
  if (value == "5") {
    return Unsupported("CANN's graph dumps are not read").Fix("use --dump_passes to see graphs");
  }
  const llvm::StringRef numbers[] = {"0", "1", "3", "6"};  // in the order of Mode
  RETURN_IF_ERROR(CheckOneOf(value, numbers));
  options.mode = static_cast<Mode>(llvm::find(numbers, llvm::StringRef(value)) - numbers);
  return OkStatus();
}

Status SetLog(CompileOptions& options, std::string_view value) {
  options.is_verbose = value == "debug" || value == "info";
  return CheckOneOf(value, {"debug", "info", "warning", "error", "null"});
}

Status SetDevice(CompileOptions& options, std::string_view value) {
  const std::string name = llvm::StringRef(value).lower();
  options.device = name == kCpu ? "" : name;
  return CheckDeviceName(name);
}

Status SetInputFormat(CompileOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.input_format, FormatNamed(value));
  return OkStatus();
}

template <Gears::Kind kKind>
Status SetGears(CompileOptions& options, std::string_view value) {
  if (value.empty()) return OkStatus();
  if (options.gears.kind != Gears::Kind::kNone && options.gears.kind != kKind) {
    return Invalid("{} is given too", FlagOf(options.gears.kind))
        .Fix("keep one; --dynamic_dims can fill any dims");
  }
  ASSIGN_OR_RETURN(options.gears, ParseGears(kKind, value));
  return OkStatus();
}

Status ChoosePrecision(CompileOptions& options, Precision precision) {
  if (options.precision && *options.precision != precision) {
    return Invalid("another flag asks for another precision").Fix("keep only --precision");
  }
  options.precision = precision;
  return OkStatus();
}

Status SetPrecision(CompileOptions& options, std::string_view value) {
  const llvm::StringRef names[] = {"f32", "bf16", "int8"};  // in the order of Precision
  RETURN_IF_ERROR(CheckOneOf(value, names));
  const auto index = llvm::find(names, llvm::StringRef(value)) - names;
  return ChoosePrecision(options, static_cast<Precision>(index));
}

Status SetPrecisionMode(CompileOptions& options, std::string_view value) {
  RETURN_IF_ERROR(
      CheckOneOf(value, {"force_fp16", "force_fp32", "cube_fp16in_fp32out", "allow_fp32_to_fp16",
                         "allow_fp32_to_bf16", "allow_mix_precision", "allow_mix_precision_fp16",
                         "allow_mix_precision_bf16", "must_keep_origin_dtype"}));
  if (value.ends_with("bf16")) return ChoosePrecision(options, Precision::kBf16);
  if (value != "force_fp32" && value != "must_keep_origin_dtype") {
    options.ignored_flags.emplace_back("--precision_mode");
  }
  return OkStatus();
}

Status SetPrecisionModeV2(CompileOptions& options, std::string_view value) {
  RETURN_IF_ERROR(CheckOneOf(value, {"origin", "fp16", "cube_fp16in_fp32out", "mixed_float16",
                                     "mixed_bfloat16", "cube_hif8", "mixed_hif8"}));
  if (value == "mixed_bfloat16") return ChoosePrecision(options, Precision::kBf16);
  if (value != "origin") options.ignored_flags.emplace_back("--precision_mode_v2");
  return OkStatus();
}

// A list of true and false, one for each port.
Status RefuseNpuLayout(CompileOptions& /*options*/, std::string_view value) {
  if (!llvm::StringRef(value).contains_insensitive("true")) return OkStatus();
  return Unsupported("inputs and outputs cannot have the NPU's NC1HWC0 layout")
      .Fix("drop the flag, and pass the data in the model's own layout");
}

Status RefuseCompression(CompileOptions& /*options*/, std::string_view /*value*/) {
  return Unsupported("AMCT's configuration files are not read")
      .Fix("quantise with --precision=int8 --calibration_data=FOLDER");
}

constexpr Flag NpuOnly(const char* name, std::string_view example = "VALUE",
                       decltype(Flag::set) set = Ignore) {
  return {name, example, nullptr, set};
}

Status DisablePasses(CompileOptions& options, std::string_view value) {
  SmallVector<llvm::StringRef> names;
  llvm::SplitString(value, names, ", ");
  for (const llvm::StringRef name : names) options.disabled_passes.push_back(name.str());
  return OkStatus();
}

using enum Flag::Kind;

constexpr Flag kFileFlags[] = {
    {"model", "net.onnx", "The source model. Required.", SetText<&CompileOptions::model>, kPath},
    {"weight", "net.caffemodel", "The weights of a Caffe model.", SetText<&CompileOptions::weight>,
     kPath},
    {"framework", "5", "0 is Caffe and 5 is ONNX; by default the model's name tells.",
     SetFramework},
    {"output", "net", "The offline model to write; .om is appended. Required.",
     SetText<&CompileOptions::output>, kPath},
    {"config", "convert.yaml", "A YAML file of flags; the command line wins.",
     SetText<&CompileOptions::config>, kPath},
};

constexpr Flag kShapeFlags[] = {
    {"input_shape", "\"image:1,3,224,224;ids:1~8,-1\"",
     "Fixes, bounds (1~8), frees (-1) or names the dims of inputs.",
     SetText<&CompileOptions::input_shape>},
    {"input_shape_range", "\"image:[1~8,3,224,224]\"", "The same, in brackets.",
     SetText<&CompileOptions::input_shape_range>},
    {"shape_hint", "image:1,3,224,224", "The input shapes to tune for; the dims stay free.",
     SetText<&CompileOptions::shape_hint>},
    {"dynamic_batch_size", "1,2,4", "The only batch sizes for the dims of -1.",
     SetGears<Gears::Kind::kBatch>},
    {"dynamic_image_size", "\"416,416;832,832\"", "The only heights and widths for them.",
     SetGears<Gears::Kind::kImageSize>},
    {"dynamic_dims", "\"1,64;4,128\"", "The only sizes for all of them.",
     SetGears<Gears::Kind::kDims>},
};

constexpr Flag kPortFlags[] = {
    {"input_format", "NCHW", "Says how the inputs are laid out; moves no data.", SetInputFormat},
    {"input_fp16_nodes", "\"a;b\"", "These inputs take float16.",
     SetText<&CompileOptions::input_fp16_nodes>},
    {"insert_op_conf", "aipp.cfg", "Puts static AIPP image preprocessing ahead of inputs.",
     SetText<&CompileOptions::insert_op_conf>, kPath},
    {"out_nodes", "\"node:0;tensor\"", "The outputs, in place of the model's own.",
     SetText<&CompileOptions::out_nodes>},
    {"output_type", "FP16", "Casts all outputs or, as in node:0:FP16, some.",
     SetText<&CompileOptions::output_type>},
};

constexpr Flag kOperatorFlags[] = {
    {"embed_opp", "true",
     "Puts the operators' libraries into the model. They run only where the caller trusts them.",
     SetSwitch<&CompileOptions::embed_opp>},
    {"device", "opencl", "Places each node that has a kernel there on cuda or opencl.", SetDevice},
    {"op_register_files", "\"a.py;b.py\"", "Python files that define operators.",
     SetText<&CompileOptions::op_register_files>, kPaths},
    {"python", "python3", "The interpreter that runs them; it needs numpy.",
     SetText<&CompileOptions::python>, kProgram},
    {"working_dir", "FOLDER", "The folder that they run in.", SetText<&CompileOptions::working_dir>,
     kPath},
    {"try_python_layers", "false",
     "Whether to check Custom and PyOp layers on made-up inputs; true by default.",
     SetSwitch<&CompileOptions::try_python_layers>},
};

constexpr Flag kPrecisionFlags[] = {
    {"precision", "int8", "The arithmetic of products: f32 (the default), bf16 or int8.",
     SetPrecision},
    {"full_range_weights", "true", "Gives the weights of int8 matrix products 8 bits instead of 7.",
     SetSwitch<&CompileOptions::full_range_weights>},
    {"keep_dtype", "nodes.txt", "These nodes, one on each line, stay in float.",
     SetText<&CompileOptions::keep_dtype>, kPath},
    {"strict_math", "true", "Gives up Winograd convolution and the flushing of denormals.",
     SetSwitch<&CompileOptions::strict_math>},
    {"precision_mode", "allow_fp32_to_bf16", "Its bf16 values mean --precision=bf16.",
     SetPrecisionMode},
    {"precision_mode_v2", "mixed_bfloat16", "This value means --precision=bf16.",
     SetPrecisionModeV2},
};

constexpr Flag kCalibrationFlags[] = {
    {"calibration_data", "FOLDER", "Sample inputs, for int8 ranges and the accuracy report.",
     SetText<&CompileOptions::calibration_data>, kPaths},
    {"calibration_method", "kl", "How ranges are chosen: max, percentile (the default) or kl.",
     SetText<&CompileOptions::calibration_method>},
    {"calibration_percentile", "99.99", "The share of the values that a range holds.",
     SetText<&CompileOptions::calibration_percentile>},
    {"calibration_resize", "256", "Fits images: stretch, crop, or a shorter side to crop from.",
     SetText<&CompileOptions::calibration_resize>},
    {"calibration_color", "bgr", "The order of an image's channels: rgb (the default) or bgr.",
     SetText<&CompileOptions::calibration_color>},
    {"calibration_mean", "123.7,116.3,103.5", "Subtracted from pixels of 0 to 255.",
     SetText<&CompileOptions::calibration_mean>},
    {"calibration_scale", "1/58.4,1/57.1,1/57.4", "Then multiplies them.",
     SetText<&CompileOptions::calibration_scale>},
    {"accuracy_floor", "0.999", "Keeps nodes in float until each output has this cosine.",
     SetText<&CompileOptions::accuracy_floor>},
    {"accuracy_report", "accuracy.json", "Also writes the whole accuracy report, as JSON.",
     SetText<&CompileOptions::accuracy_report>, kPath},
};

constexpr Flag kJobFlags[] = {
    {"mode", "0", "0 compiles, 1 writes JSON, 3 only checks, 6 describes a model.", SetMode},
    {"om", "net.om", "The model for modes 1 and 6.", SetText<&CompileOptions::om>, kPath},
    {"json", "net.json", "The file that mode 1 writes.", SetText<&CompileOptions::json>, kPath},
    {"check_report", "check_result.json", "Lists the nodes, and whether each is supported.",
     SetText<&CompileOptions::check_report>, kPath},
    {"singleop", "ops.json", "Compiles single GE operators into the folder --output.",
     SetText<&CompileOptions::singleop>, kPath},
};

constexpr Flag kDebuggingFlags[] = {
    {"log", "info", "info and debug add notes on packages and node counts.", SetLog},
    {"verbose", "true", "Logs each registration and each choice of a kernel.",
     SetSwitch<&CompileOptions::has_verbose_log>},
    {"optimize", "false", "Whether to run the optimising passes; true by default.",
     SetSwitch<&CompileOptions::optimize>},
    {"disable_passes", "NAME,NAME", "Skips these passes.", DisablePasses},
    {"dump_passes", "FOLDER", "Writes the graph as text after each pass.",
     SetText<&CompileOptions::dump_passes>, kPath},
    {"save_original_model", "true", "Also writes the unoptimised model, as NAME_original.om.",
     SetSwitch<&CompileOptions::save_original_model>},
};

constexpr Flag kNpuFlags[] = {
    {"soc_version", "Ascend310", "Accepted with any value; no NPU code is made.", Ignore},
    {"compression_optimize_conf", "FILE", "Refused: use --precision=int8 instead.",
     RefuseCompression},
    NpuOnly("core_type"),
    NpuOnly("aicore_num"),
    NpuOnly("op_select_implmode"),
    NpuOnly("optypelist_for_implmode"),
    NpuOnly("op_precision_mode"),
    NpuOnly("modify_mixlist"),
    NpuOnly("auto_tune_mode"),
    NpuOnly("buffer_optimize"),
    NpuOnly("compress_weight_conf"),
    NpuOnly("fusion_switch_file"),
    NpuOnly("op_debug_level"),
    NpuOnly("debug_dir"),
    NpuOnly("op_compiler_cache_dir"),
    NpuOnly("op_compiler_cache_mode"),
    NpuOnly("mdl_bank_path"),
    NpuOnly("op_bank_path"),
    NpuOnly("device_id"),
    NpuOnly("disable_reuse_memory"),
    NpuOnly("enable_small_channel", "true"),
    NpuOnly("enable_compress_weight", "true"),
    NpuOnly("enable_single_stream", "true"),
    NpuOnly("is_input_adjust_hw_layout", "false", RefuseNpuLayout),
    NpuOnly("is_output_adjust_hw_layout", "false", RefuseNpuLayout),
};

constexpr FlagGroup kGroups[] = {
    {"Model and output", kFileFlags},
    {"Input shapes", kShapeFlags},
    {"Inputs and outputs", kPortFlags},
    {"Custom operators (packages are found on ASCEND_CUSTOM_OPP_PATH)", kOperatorFlags},
    {"Precision", kPrecisionFlags},
    {"Calibration and accuracy", kCalibrationFlags},
    {"Other jobs", kJobFlags},
    {"Debugging", kDebuggingFlags},
    {"Flags for an NPU (those without a meaning here are accepted with a note)", kNpuFlags},
};

}  // namespace

Result<Framework> FrameworkNumbered(std::string_view number) {
  const auto refuse = [](std::string_view framework, std::string_view tool) {
    return Unsupported("{} models are not read", framework)
        .Fix(fmt::format("export the model to ONNX with {}, and pass --framework=5", tool));
  };
  if (number == "5") return Framework::kOnnx;
  if (number == "0") return Framework::kCaffe;
  if (number == "1") return refuse("MindSpore", "mindspore.export(..., file_format=\"ONNX\")");
  if (number == "3") return refuse("TensorFlow", "tf2onnx");
  return Invalid("\"{}\" is not the number of a framework", number)
      .Fix("pass --framework=0 for Caffe, or --framework=5 for ONNX");
}

Result<int> FormatNamed(std::string_view name) {
  constexpr std::pair<const char*, ge::Format> kFormats[] = {
      {"NCHW", ge::FORMAT_NCHW}, {"NHWC", ge::FORMAT_NHWC},   {"ND", ge::FORMAT_ND},
      {"HWCN", ge::FORMAT_HWCN}, {"NCDHW", ge::FORMAT_NCDHW}, {"NDHWC", ge::FORMAT_NDHWC}};
  for (const auto& [known, format] : kFormats) {
    if (llvm::StringRef(name).equals_insensitive(known)) return format;
  }
  return Invalid("\"{}\" is not a plain layout", name)
      .Fix("use NCHW, NHWC, ND, HWCN, NCDHW or NDHWC");
}

void NoteIgnoredFlags(const CompileOptions& options) {
  if (options.ignored_flags.empty()) return;
  Note(fmt::format("ignoring {}: the target is the CPU, which computes in the model's own types",
                   llvm::join(options.ignored_flags, ", ")));
}

ArrayRef<FlagGroup> FlagGroups() { return kGroups; }

ArrayRef<Flag> AllFlags() {
  static const auto* const all = [] {
    auto* flags = new std::vector<Flag>;
    for (const FlagGroup& group : kGroups) llvm::append_range(*flags, group.flags);
    return flags;
  }();
  return *all;
}

Result<const Flag*> FindFlag(std::string_view name) {
  std::string spelled(name);
  std::replace(spelled.begin(), spelled.end(), '-', '_');
  const auto distance = [&](const Flag& flag) {
    return llvm::StringRef(spelled).edit_distance(flag.name);
  };
  const Flag* closest =
      std::min_element(AllFlags().begin(), AllFlags().end(),
                       [&](auto& a, auto& b) { return distance(a) < distance(b); });
  if (distance(*closest) == 0) return closest;
  const bool is_near = distance(*closest) <= 1 + name.size() / 3;
  return Invalid("there is no flag --{}", name)
      .Fix(is_near ? fmt::format("did you mean --{}?", closest->name)
                   : "atc --help lists the flags");
}

Status SetFlag(CompileOptions& options, std::string_view name, std::string_view value) {
  ASSIGN_OR_RETURN(const Flag* flag, FindFlag(name));
  const std::string spelled = fmt::format("--{}", flag->name);
  if (flag->help == nullptr) options.ignored_flags.push_back(spelled);
  return flag->set(options, value).At(spelled);
}

Status SetFlags(CompileOptions& options, ArrayRef<std::pair<std::string, std::string>> flags) {
  std::set<std::string> given;
  for (const auto& [name, value] : flags) {
    RETURN_IF_ERROR(SetFlag(options, name, value));
    given.insert((*FindFlag(name))->name);
  }
  if (!options.config.empty()) RETURN_IF_ERROR(ApplyConfigFile(given, options));
  if (!options.weight.empty() && FrameworkOf(options) != Framework::kCaffe) {
    options.ignored_flags.emplace_back("--weight");
  }
  return OkStatus();
}

Framework FrameworkOf(const CompileOptions& options) {
  const llvm::StringRef model = options.model;
  const bool is_caffe = model.endswith_insensitive(".prototxt") || model.endswith(".caffemodel") ||
                        (!options.weight.empty() && !model.endswith_insensitive(".onnx"));
  return options.framework.value_or(is_caffe ? Framework::kCaffe : Framework::kOnnx);
}

}  // namespace openatc
