#include "base/file_kind.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cstddef>

namespace openatc {
namespace {

using llvm::StringRef;
using enum FileFormat;

constexpr size_t kHeadBytes = 1024;

constexpr FileKind kTorch = {kOther, "a PyTorch checkpoint",
                             "load it in PyTorch and export it with torch.onnx.export"};

struct Signature {
  size_t offset;
  std::string_view magic;
  FileKind kind;
  std::string_view mention = {};  // which the head must have too
};

// What people take for a model, for its weights, or for a raw tensor. The first that fits counts.
constexpr Signature kSignatures[] = {
    {0,
     "\x89OATC",
     {kOfflineModel, "an offline model of OpenATC",
      "it is compiled already: use it with omtool, or give the model that it was made from"}},
    {0,
     "IMOD",
     {kCannModel, "an offline model of CANN, for Ascend NPUs",
      "compile the ONNX or Caffe model that it was made from"}},
    {0, "PK\3\4", kTorch, ".pkl"},
    {0, "PK\3\4", {kOther, "a .npz archive of NumPy arrays"}, ".npy"},
    {0, "PK\3\4", {kArchive, "a zip archive", "unpack it first"}},
    {8,
     "{\"",
     {kOther, "a safetensors file of weights", "export the network with its weights to ONNX"},
     "\"dtype\""},
    {0, "\x93NUMPY", {kOther, "a .npy array"}},
    {0, "\x89PNG", {kOther, "a PNG image"}},
    {0, "\xff\xd8\xff", {kOther, "a JPEG image"}, "JFIF"},
    {0, "\xff\xd8\xff", {kOther, "a JPEG image"}, "Exif"},
};

// In any encoding that extends ASCII.
bool IsText(StringRef head) {
  return llvm::all_of(head, [](unsigned char c) { return c >= ' ' || llvm::isSpace(c); });
}

FileKind KindOfText(StringRef head) {
  head.consume_front("\xEF\xBB\xBF");
  head = head.ltrim();
  if (head.startswith("version https://git-lfs")) {
    return {kLfsPointer, "a Git LFS pointer", "fetch the real file with `git lfs pull`"};
  }
  if (head.startswith("<") &&
      (head.contains_insensitive("<!doctype html") || head.contains_insensitive("<html"))) {
    return {kWebPage, "an HTML page",
            "the download saved a web page; use the link to the raw file"};
  }
  if (head.contains("layer {") || head.contains("layers {")) {
    return {kText, "the prototxt of a Caffe network",
            "compile it with atc --framework=0 --model=net.prototxt --weight=net.caffemodel"};
  }
  return {kText, "a text file", "", false};
}

}  // namespace

bool FileKind::is_placeholder() const {
  return format == kEmpty || format == kLfsPointer || format == kWebPage;
}

Status FileKind::InsteadOf(std::string_view wanted) const {
  if (format == kEmpty) return Invalid("the file is empty").Fix(remedy);
  const Status error = Invalid("this is {}, not {}", name, wanted);
  return is_placeholder() || format == kArchive ? error.Fix(remedy) : error;
}

std::optional<FileKind> RecognizeFile(std::string_view bytes) {
  if (bytes.empty()) return FileKind{kEmpty, "an empty file", "download or write the file again"};
  const StringRef head = bytes.substr(0, kHeadBytes);
  if (IsText(head)) return KindOfText(head);
  for (const Signature& signature : kSignatures) {
    if (head.substr(signature.offset).startswith(signature.magic) &&
        head.contains(signature.mention)) {
      return signature.kind;
    }
  }
  // An ONNX model starts with its IR version: field 1, and a small number.
  if (head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 64) {
    return FileKind{kOnnx, "an ONNX model",
                    "compile it with atc --framework=5 --model=net.onnx --output=net", false};
  }
  return std::nullopt;
}

Status NameTheFile(std::string_view bytes, std::string_view wanted, const Status& failure) {
  if (failure.ok()) return failure;
  const std::optional<FileKind> kind = RecognizeFile(bytes);
  // The first bytes of an ONNX model are those of many a protobuf message.
  return kind && kind->format != kOnnx ? kind->InsteadOf(wanted).Fix(failure.fix()) : failure;
}

}  // namespace openatc
