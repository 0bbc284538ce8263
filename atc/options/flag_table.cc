// Every flag: its type, the option that it sets, and its help.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <string>

#include "atc/options/flags.h"
#include "atc/options/values.h"
#include "atc/ports/gears.h"
#include "device/device.h"

namespace openatc {
namespace {

using llvm::StringRef;
using Items = ArrayRef<std::string>;  // never empty
using Options = CompileOptions;
using enum Flag::Type;

Result<std::string> AsText(StringRef text) { return text.str(); }

template <auto kField, auto kParse = AsText>
Status One(Options& options, Items items) {
  ASSIGN_OR_RETURN(options.*kField, kParse(items[0]));
  return OkStatus();
}

template <auto kField, auto kParse = AsText>
Status Each(Options& options, Items items) {
  (options.*kField).clear();
  for (const std::string& item : items) {
    ASSIGN_OR_RETURN((options.*kField).emplace_back(), kParse(item));
  }
  return OkStatus();
}

template <bool Options::* kField>
constexpr Flag Switch(const char* name, const char* example, const char* help) {
  return {name, kSwitch, One<kField, ParseTruth>, example, help};
}

Status Ignore(Options& /*options*/, Items /*items*/) { return OkStatus(); }

constexpr Flag NpuOnly(const char* name, Flag::Type type = kList,
                       decltype(Flag::store) store = Ignore) {
  return {.name = name, .type = type, .store = store, .is_ignored = true};
}

Result<bool> ParseLogsMore(StringRef text) {
  return ParseWord<bool>(
      text,
      {{"debug", true}, {"info", true}, {"warning", false}, {"error", false}, {"null", false}});
}

Status SetDevice(Options& options, Items items) {
  // To CANN's users, --device with a number is --device_id cut short.
  if (llvm::all_of(items[0], llvm::isDigit)) {
    options.ignored_flags.emplace_back("--device_id");
    return OkStatus();
  }
  const std::string name = StringRef(items[0]).lower();
  RETURN_IF_ERROR(CheckDeviceName(name));
  options.device = name == kCpu ? "" : name;
  return OkStatus();
}

template <Gears::Kind kKind>
Status SetGears(Options& options, Items items) {
  if (options.gears.kind != Gears::Kind::kNone && options.gears.kind != kKind) {
    return Invalid("{} is given too", FlagOf(options.gears.kind))
        .Fix("keep one; --dynamic_dims can fill any dims");
  }
  ASSIGN_OR_RETURN(options.gears, ParseGears(kKind, items));
  return OkStatus();
}

Status ChoosePrecision(Options& options, Precision precision) {
  if (options.precision && *options.precision != precision) {
    return Invalid("another flag asks for another precision").Fix("keep only --precision");
  }
  options.precision = precision;
  return OkStatus();
}

Status SetPrecision(Options& options, Items items) {
  using enum Precision;
  ASSIGN_OR_RETURN(
      const Precision precision,
      ParseWord<Precision>(items[0], {{"f32", kF32}, {"bf16", kBf16}, {"int8", kInt8}}));
  return ChoosePrecision(options, precision);
}

// What a value of CANN's precision flags comes to on a CPU.
enum class PrecisionMode : uint8_t { kOwnTypes, kBf16, kNpuType };

Status SetPrecisionMode(Options& options, const char* flag, const Result<PrecisionMode>& mode) {
  RETURN_IF_ERROR(mode.status());
  if (*mode == PrecisionMode::kNpuType) options.ignored_flags.emplace_back(flag);
  return *mode == PrecisionMode::kBf16 ? ChoosePrecision(options, Precision::kBf16) : OkStatus();
}

Status SetPrecisionModeV1(Options& options, Items items) {
  using enum PrecisionMode;
  return SetPrecisionMode(
      options, "--precision_mode",
      ParseWord<PrecisionMode>(items[0], {{"force_fp16", kNpuType},
                                          {"force_fp32", kOwnTypes},
                                          {"cube_fp16in_fp32out", kNpuType},
                                          {"allow_fp32_to_fp16", kNpuType},
                                          {"allow_fp32_to_bf16", kBf16},
                                          {"allow_mix_precision", kNpuType},
                                          {"allow_mix_precision_fp16", kNpuType},
                                          {"allow_mix_precision_bf16", kBf16},
                                          {"must_keep_origin_dtype", kOwnTypes}}));
}

Status SetPrecisionModeV2(Options& options, Items items) {
  using enum PrecisionMode;
  return SetPrecisionMode(options, "--precision_mode_v2",
                          ParseWord<PrecisionMode>(items[0], {{"origin", kOwnTypes},
                                                              {"fp16", kNpuType},
                                                              {"cube_fp16in_fp32out", kNpuType},
                                                              {"mixed_float16", kNpuType},
                                                              {"mixed_bfloat16", kBf16},
                                                              {"cube_hif8", kNpuType},
                                                              {"mixed_hif8", kNpuType}}));
}

Status RefuseNpuLayout(Options& /*options*/, Items ports) {
  for (const std::string& port : ports) {
    ASSIGN_OR_RETURN(const bool is_asked, ParseTruth(port));
    if (!is_asked) continue;
    return Unsupported("inputs and outputs cannot have the NPU's NC1HWC0 layout")
        .Fix("drop the flag, and pass the data in the model's own layout");
  }
  return OkStatus();
}

Status SetMixList(Options& options, Items /*items*/) {
  options.unread_precision_settings.emplace_back("--modify_mixlist");
  return OkStatus();
}

Status RefuseCompression(Options& /*options*/, Items /*items*/) {
  return Unsupported("AMCT's configuration files are not read")
      .Fix("quantise with --precision=int8 --calibration_data=FOLDER");
}

constexpr Flag kFileFlags[] = {
    {"model", kPath, One<&Options::model>, "net.onnx", "The source model. Required."},
    {"weight", kPath, One<&Options::weight>, "net.caffemodel", "The weights of a Caffe model."},
    {"framework", kWord, One<&Options::framework, ParseFramework>, "5",
     "0 is Caffe and 5 is ONNX; by default the model's name tells.", "0 5"},
    {"output", kPath, One<&Options::output>, "net",
     "The offline model to write; .om is appended. Required."},
    {"config", kPath, One<&Options::config>, "convert.yaml",
     "A YAML file of flags; the command line wins."},
};

constexpr Flag kShapeFlags[] = {
    {"input_shape", kList, Each<&Options::input_shape, ParseInputShape>,
     "\"image:1,3,224,224;ids:1~8,-1\"",
     "Fixes, bounds (1~8), frees (-1) or names the dims of inputs."},
    {"input_shape_range", kList, Each<&Options::input_shape_range, ParseInputShape>,
     "\"image:[1~8,3,224,224]\"", "The same, in brackets."},
    {"shape_hint", kList, Each<&Options::shape_hint, ParseInputShape>, "image:1,3,224,224",
     "The input shapes to tune for; the dims stay free."},
    {"dynamic_batch_size", kCommaList, SetGears<Gears::Kind::kBatch>, "1,2,4",
     "The only batch sizes for the dims of -1."},
    {"dynamic_image_size", kList, SetGears<Gears::Kind::kImageSize>, "\"416,416;832,832\"",
     "The only heights and widths for them."},
    {"dynamic_dims", kList, SetGears<Gears::Kind::kDims>, "\"1,64;4,128\"",
     "The only sizes for all of them."},
};

constexpr Flag kPortFlags[] = {
    {"input_format", kWord, One<&Options::input_format, ParseFormat>, "NCHW",
     "Says how the inputs are laid out; moves no data.", "NCHW NHWC ND HWCN NCDHW NDHWC"},
    {"input_fp16_nodes", kList, Each<&Options::input_fp16_nodes>, "\"a;b\"",
     "These inputs take float16."},
    {"insert_op_conf", kPath, One<&Options::insert_op_conf>, "aipp.cfg",
     "Puts static AIPP image preprocessing ahead of inputs."},
    {"out_nodes", kList, Each<&Options::out_nodes>, "\"node:0;tensor\"",
     "The outputs, in place of the model's own."},
    {"output_type", kList, Each<&Options::output_type, ParseOutputType>, "FP16",
     "Casts all outputs or, as in node:0:FP16, some.", "FP32 FP16 UINT8 INT8 INT32"},
};

constexpr Flag kOperatorFlags[] = {
    Switch<&Options::embed_opp>("embed_opp", "true",
                                "Puts the operators' libraries into the model. They run only where "
                                "the caller trusts them."),
    {"device", kWord, SetDevice, "opencl",
     "Places each node that has a kernel there on cuda or opencl.", "cpu cuda opencl"},
    {"op_register_files", kPaths, Each<&Options::op_register_files>, "\"a.py;b.py\"",
     "Python files that define operators."},
    {"python", kProgram, One<&Options::python>, "python3",
     "The interpreter that runs them; it needs numpy."},
    {"working_dir", kPath, One<&Options::working_dir>, "FOLDER", "The folder that they run in."},
    Switch<&Options::try_python_layers>(
        "try_python_layers", "false",
        "Whether to check Custom and PyOp layers on made-up inputs; true by default."),
};

constexpr Flag kPrecisionFlags[] = {
    {"precision", kWord, SetPrecision, "int8",
     "The arithmetic of products: f32 (the default), bf16 or int8.", "f32 bf16 int8"},
    Switch<&Options::full_range_weights>(
        "full_range_weights", "false",
        "false gives the weights of int8 matrix products 7 bits, not 8: faster without VNNI."),
    {"keep_dtype", kPath, One<&Options::keep_dtype>, "nodes.txt",
     "These nodes, one on each line, stay in float."},
    Switch<&Options::strict_math>("strict_math", "true",
                                  "Gives up the shortcuts that change rounding, such as Winograd."),
    {"precision_mode", kWord, SetPrecisionModeV1, "allow_fp32_to_bf16",
     "Its bf16 values mean --precision=bf16.",
     "force_fp16 force_fp32 cube_fp16in_fp32out allow_fp32_to_fp16 allow_fp32_to_bf16 "
     "allow_mix_precision allow_mix_precision_fp16 allow_mix_precision_bf16 "
     "must_keep_origin_dtype"},
    {"precision_mode_v2", kWord, SetPrecisionModeV2, "mixed_bfloat16",
     "This value means --precision=bf16.",
     "origin fp16 cube_fp16in_fp32out mixed_float16 mixed_bfloat16 cube_hif8 mixed_hif8"},
};

constexpr Flag kCalibrationFlags[] = {
    {"calibration_data", kPaths, Each<&Options::calibration_data>, "FOLDER",
     "Sample inputs, for int8 ranges and the accuracy report."},
    {"calibration_method", kWord, One<&Options::calibration_method, ParseRangeMethod>, "kl",
     "How ranges are chosen: max, percentile (the default) or kl.", "max percentile kl"},
    {"calibration_percentile", kWord, One<&Options::calibration_percentile, ParsePercentile>,
     "99.99", "The share of the values that a range holds."},
    {"calibration_resize", kWord, One<&Options::calibration_resize, ParseImageFit>, "256",
     "Fits images: stretch, crop, a shorter side to crop from, or HxW.", "stretch crop"},
    {"calibration_color", kWord, One<&Options::calibration_is_bgr, ParseIsBgr>, "bgr",
     "The order of an image's channels: rgb (the default) or bgr.", "rgb bgr"},
    {"calibration_mean", kCommaList, Each<&Options::calibration_mean, ParseNumber>,
     "123.7,116.3,103.5", "Subtracted from pixels of 0 to 255."},
    {"calibration_scale", kCommaList, Each<&Options::calibration_scale, ParseNumber>,
     "1/58.4,1/57.1,1/57.4", "Then multiplies them."},
    {"accuracy_floor", kWord, One<&Options::accuracy_floor, ParseCosine>, "0.999",
     "Keeps nodes in float until each output has this cosine, for every sample."},
    {"accuracy_report", kPath, One<&Options::accuracy_report>, "accuracy.json",
     "Also writes the whole accuracy report, as JSON."},
};

constexpr Flag kJobFlags[] = {
    {"mode", kWord, One<&Options::mode, ParseMode>, "0",
     "0 compiles, 1 writes JSON, 3 only checks, 6 describes a model.", "0 1 3 6"},
    {"om", kPath, One<&Options::om>, "net.om", "The model for modes 1 and 6."},
    {"json", kPath, One<&Options::json>, "net.json", "The file that mode 1 writes."},
    {"check_report", kPath, One<&Options::check_report>, "check_result.json",
     "Lists the nodes, and whether each is supported."},
    {"singleop", kPath, One<&Options::singleop>, "ops.json",
     "Compiles single GE operators into the folder --output."},
};

constexpr Flag kDebuggingFlags[] = {
    {"log", kWord, One<&Options::is_verbose, ParseLogsMore>, "info",
     "info and debug add notes on packages and node counts.", "debug info warning error null"},
    Switch<&Options::has_verbose_log>("verbose", "true",
                                      "Logs each registration and each choice of a kernel."),
    Switch<&Options::optimize>("optimize", "false",
                               "Whether to run the optimising passes; true by default."),
    {"disable_passes", kCommaList, Each<&Options::disabled_passes>, "NAME,NAME",
     "Skips these passes."},
    {"dump_passes", kPath, One<&Options::dump_passes>, "FOLDER",
     "Writes the graph as text after each pass."},
    Switch<&Options::save_original_model>(
        "save_original_model", "true", "Also writes the unoptimised model, as NAME_original.om."),
};

constexpr Flag kNpuFlags[] = {
    {"soc_version", kWord, Ignore, "Ascend310", "Accepted with any value; no NPU code is made."},
    {"compression_optimize_conf", kPath, RefuseCompression, "FILE",
     "Refused: use --precision=int8 instead."},
    NpuOnly("core_type"),
    NpuOnly("aicore_num"),
    NpuOnly("op_select_implmode"),
    NpuOnly("optypelist_for_implmode"),
    NpuOnly("op_precision_mode"),
    NpuOnly("customize_dtypes", kPath),
    NpuOnly("modify_mixlist", kPath, SetMixList),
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
    NpuOnly("enable_small_channel", kSwitch),
    NpuOnly("enable_compress_weight", kSwitch),
    NpuOnly("enable_single_stream", kSwitch),
    NpuOnly("is_input_adjust_hw_layout", kCommaList, RefuseNpuLayout),
    NpuOnly("is_output_adjust_hw_layout", kCommaList, RefuseNpuLayout),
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

ArrayRef<FlagGroup> FlagGroups() { return kGroups; }

}  // namespace openatc
