#include "atc/flags.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <string>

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

Status CheckFramework(CompileOptions& /*options*/, std::string_view value) {
  const auto refuse = [](std::string_view framework, std::string_view tool) {
    return Unsupported("{} models are not read", framework)
        .Fix(fmt::format("export the model to ONNX with {}, and pass --framework=5", tool));
  };
  if (value == "5") return OkStatus();
  if (value == "0") return refuse("Caffe", "a converter such as caffe2onnx");
  if (value == "1") return refuse("MindSpore", "mindspore.export(..., file_format=\"ONNX\")");
  if (value == "3") return refuse("TensorFlow", "tf2onnx");
  return Invalid("\"{}\" is not the number of a framework", value)
      .Fix("export the model to ONNX, and pass --framework=5");
}

Status CheckPrecision(CompileOptions& /*options*/, std::string_view value) {
  if (value == "f32") return OkStatus();
  return Unsupported("the precision \"{}\" is not available", value)
      .Fix("use --precision=f32, which keeps the types that the model has");
}

Status DisablePasses(CompileOptions& options, std::string_view value) {
  SmallVector<llvm::StringRef> names;
  llvm::SplitString(value, names, ", ");
  for (const llvm::StringRef name : names) options.disabled_passes.push_back(name.str());
  return OkStatus();
}

constexpr Flag kFlags[] = {
    {"model", "net.onnx", "The source model. Required.", SetText<&CompileOptions::model>},
    {"output", "net", "The offline model to write; .om is appended. Required.",
     SetText<&CompileOptions::output>},
    {"framework", "5", "The source model's format: 5 is ONNX.", CheckFramework},
    {"input_shape", "\"image:1,3,224,224;ids:1~8,-1\"",
     "Fixes, bounds (1~8), frees (-1) or names the dims of inputs.",
     SetText<&CompileOptions::input_shape>},
    {"shape_hint", "image:1,3,224,224", "The input shapes to tune for; the dims stay free.",
     SetText<&CompileOptions::shape_hint>},
    {"precision", "f32", "The arithmetic: f32 keeps the model's own types.", CheckPrecision},
    {"soc_version", "Ascend310", "Accepted with any value; the target is always the CPU.", Ignore},
    {"strict_math", "true", "Gives up Winograd convolution and the flushing of denormals.",
     SetSwitch<&CompileOptions::strict_math>},
    {"optimize", "false", "Whether to run the optimising passes; true by default.",
     SetSwitch<&CompileOptions::optimize>},
    {"disable_passes", "NAME,NAME", "Skips these passes.", DisablePasses},
    {"dump_passes", "FOLDER", "Writes the graph as text after each pass.",
     SetText<&CompileOptions::dump_passes>},
};

}  // namespace

ArrayRef<Flag> AllFlags() { return kFlags; }

Result<const Flag*> FindFlag(std::string_view name) {
  std::string spelled(name);
  std::replace(spelled.begin(), spelled.end(), '-', '_');
  const auto distance = [&](const Flag& flag) {
    return llvm::StringRef(spelled).edit_distance(flag.name);
  };
  const Flag* closest =
      std::min_element(std::begin(kFlags), std::end(kFlags),
                       [&](auto& a, auto& b) { return distance(a) < distance(b); });
  if (distance(*closest) == 0) return closest;
  const bool is_near = distance(*closest) <= 1 + name.size() / 3;
  return Invalid("there is no flag --{}", name)
      .Fix(is_near ? fmt::format("did you mean --{}?", closest->name)
                   : "atc --help lists the flags");
}

Status SetFlag(CompileOptions& options, std::string_view name, std::string_view value) {
  ASSIGN_OR_RETURN(const Flag* flag, FindFlag(name));
  return flag->set(options, value).At(fmt::format("--{}", flag->name));
}

}  // namespace openatc
