#include "parser/onnx/file_kind.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <climits>
#include <cstddef>

namespace openatc {
namespace {

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view kind;
  std::string_view remedy;
};

constexpr std::string_view kUseTorch = "load it in PyTorch and export it with torch.onnx.export";
constexpr std::string_view kUseSource = "compile the ONNX model that it was made from";
constexpr std::string_view kUseTf2Onnx = "convert it to ONNX with tf2onnx";
constexpr std::string_view kExportNetwork = "export the network with its weights to ONNX";

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    {0, "\x80\x02", "a PyTorch checkpoint or another Python pickle", kUseTorch},
    {0, "\x80\x03", "a Python pickle", kExportNetwork},
    {0, "\x80\x04", "a Python pickle", kExportNetwork},
    {0, "\x80\x05", "a Python pickle", kExportNetwork},
    {0, "\x1f\x8b", "a gzip archive", "unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as Keras writes", kUseTf2Onnx},
    {0, "GGUF", "a GGUF file", kExportNetwork},
    {0, "IMOD", "an offline model of CANN", kUseSource},
    {4, "TFL3", "a TensorFlow Lite model", kUseTf2Onnx},
    {4, "ORTM", "a model in ONNX Runtime's own format", kUseSource},
};

Status Is(std::string_view kind, std::string_view remedy) {
  return Invalid("this is {}, not an ONNX model", kind).Fix(remedy);
}

bool IsText(llvm::StringRef head) {
  return llvm::all_of(head, [](char c) { return llvm::isPrint(c) || llvm::isSpace(c); });
}

}  // namespace

Status ExplainNotOnnx(std::string_view bytes) {
  if (bytes.empty()) return Invalid("the file is empty").Fix("download or export the model again");
  const llvm::StringRef head = bytes.substr(0, 512);
  for (const Signature& signature : kSignatures) {
    if (std::string_view(head.substr(signature.offset)).starts_with(signature.magic)) {
      return Is(signature.kind, signature.remedy);
    }
  }
  if (bytes.starts_with("PK\x03\x04")) {
    const bool is_torch = head.contains(".pkl") || head.contains("/data/");
    return is_torch ? Is("a PyTorch checkpoint", kUseTorch)
                    : Is("a zip archive", "unpack it first");
  }
  if (head.contains_insensitive("<!doctype html") || head.contains_insensitive("<html")) {
    return Is("an HTML page", "the download saved a web page; use the link to the raw file");
  }
  if (IsText(head)) return Is("a text file", "pass the binary file that onnx.save writes");
  if (head.substr(8, 2) == "{\"") return Is("a safetensors file of weights", kExportNetwork);
  if (bytes.size() > INT_MAX) {
    return Invalid("the file has {} bytes, and an ONNX file cannot exceed 2 GB", bytes.size())
        .Fix("save the model with its weights as external data");
  }
  return Invalid("its {} bytes are no ONNX model: it is cut short, damaged or of another format",
                 bytes.size())
      .Fix("download or export the model again");
}

}  // namespace openatc
