#include "tools/opptool/trial.h"

#include "base/file.h"
#include "io/formats.h"
#include "register/definition/node_form.h"
#include "tools/omtool/inputs.h"

namespace openatc::opptool {
namespace {

std::string TypesText(const std::vector<Tensor>& tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) {
    text += (text.empty() ? "" : ", ") + (tensor.defined() ? tensor.TypeText() : "none");
  }
  return text;
}

}  // namespace

std::vector<Flag> TrialFlags() {
  std::vector<Flag> flags = {
      {"attr", "NAME=VALUE", "a number, text, list with commas or .npy file; may be repeated",
       true},
      {"num_outputs", "N", "by default, those that are not optional"},
      {"seed", "N", "for inputs that are made up"},
      {"model", "FILE", "take nodes from this ONNX or Caffe model; inputs are then the model's"},
      {"weight", "FILE", "the Caffe model's weights"},
      {"config", "FILE", "take the model and the Python files from atc's YAML file"},
      {"input_shape", "SHAPES", "fix the model's free dims, as for atc"},
      {"node", "NAME", "only the node, or the nodes of the operator, of this name"},
      {"rtol", "X", "allowed relative difference; by default 1e-4, and 1e-2 for half floats"},
      {"atol", "X", "allowed absolute difference; by default a tenth of that default"},
      kPackageFlag,
      kPythonFilesFlag,
      kPythonFlag};
  llvm::append_range(flags, ArrayRef(omtool::kImageFlags));
  return flags;
}

Attributes VisibleAttributes(const Node& node) {
  Attributes attrs;
  for (const auto& [name, value] : node.attrs) {
    if (!IsBookkeeping(name)) attrs.Set(name, value);
  }
  return attrs;
}

Result<Tensor> ReadTensor(const std::string& path, const Type& type) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  if (type.dtype == DType::kUndefined && !path.ends_with(".npy") && !path.ends_with(".pb")) {
    return Invalid("a raw file does not tell its type")
        .At(path)
        .Fix("put the type first, as in f32[2,3]=x.bin");
  }
  const Result<Datum> datum = ParseDataFile(path, file, type);
  RETURN_IF_ERROR(datum.status().At(path));
  return datum->tensor();
}

std::string Heading(const Trial& trial, const std::vector<Tensor>& outputs) {
  return fmt::format("{}({}) -> {}", trial.name, TypesText(trial.operands), TypesText(outputs));
}

}  // namespace openatc::opptool
