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

constexpr std::string_view kUseTorch = "load it in PyTorch and export it with torch.onnx.export";
constexpr std::string_view kUseSource = "compile the ONNX or Caffe model that it was made from";
constexpr std::string_view kUseTf2Onnx = "convert it to ONNX with tf2onnx";
constexpr std::string_view kExport = "export the network with its weights to ONNX";
constexpr std::string_view kUnpack = "unpack it first";

constexpr FileKind kTorch = {kOther, "a PyTorch checkpoint", kUseTorch};
constexpr FileKind kSafetensors = {kOther, "a safetensors file of weights", kExport};
constexpr FileKind kPickle = {kOther, "a Python pickle", kExport, false};

struct Signature {
  size_t offset;
  std::string_view magic;
  FileKind kind;
  std::string_view mention = {};  // which the head must have too
};

// The first that fits counts.
constexpr Signature kSignatures[] = {
    {0,
     "\x89OATC",
     {kOfflineModel, "an offline model of OpenATC",
      "it is compiled already: use it with omtool, or give the model that it was made from"}},
    {0, "IMOD", {kCannModel, "an offline model of CANN, for Ascend NPUs", kUseSource}},
    {0, "PK\3\4", kTorch, ".pkl"},
    {0, "PK\3\4", kTorch, "/data/"},
    {0, "PK\3\4", {kOther, "a .npz archive of NumPy arrays"}, ".npy"},
    {0, "PK\3\4", {kOther, "a Keras model", kUseTf2Onnx}, "keras_version"},
    {0, "PK\3\4", {kArchive, "a zip archive", kUnpack}},
    // The number that torch.save pickled first, before it wrote zip files.
    {2, "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", kTorch},
    {0, "\x80\2", {kOther, "a PyTorch checkpoint or another Python pickle", kUseTorch, false}},
    {0, "\x80\3", kPickle},
    {0, "\x80\4", kPickle},
    {0, "\x80\5", kPickle},
    {8, "{\"", kSafetensors, "\"dtype\""},
    {8, "{\"__metadata__", kSafetensors},
    {0, "GGUF", {kOther, "a GGUF file", kExport}},
    {0, "\x89HDF", {kOther, "an HDF5 file, such as Keras writes", kUseTf2Onnx}},
    {4, "TFL3", {kOther, "a TensorFlow Lite model", kUseTf2Onnx}},
    {4,
     "ORTM",
     {kOther, "a model in ONNX Runtime's own format", "take the .onnx file that it was made from"}},
    {0, "\x93NUMPY", {kOther, "a .npy array"}},
    {0, "\x89PNG", {kOther, "a PNG image"}},
    {0, "\xff\xd8\xff", {kOther, "a JPEG image"}, "JFIF"},
    {0, "\xff\xd8\xff", {kOther, "a JPEG image"}, "Exif"},
    {0, "\177ELF", {kOther, "a program or a shared library"}},
    {0, "\x1f\x8b\x08", {kArchive, "a gzip archive", kUnpack, false}},
    {0, "BZh", {kArchive, "a bzip2 archive", kUnpack}, "1AY&SY"},
    {0, "\3757zXZ", {kArchive, "an xz archive", kUnpack}},
    {0, "\x28\xb5\x2f\xfd", {kArchive, "a zstd archive", kUnpack}},
    {0, "7z\xbc\xaf", {kArchive, "a 7-Zip archive", kUnpack}},
    {0, "Rar!", {kArchive, "a RAR archive", kUnpack}},
    {257, "ustar", {kArchive, "a tar archive", kUnpack}},
    {0, "\n", {kOther, "a TensorFlow graph", kUseTf2Onnx, false}, "\x12\x0bPlaceholder"},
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
  if (head.startswith("<?xml")) return {kText, "an XML file"};
  if (head.startswith("{") && head.drop_front().ltrim().startswith("\"")) {
    return {kText, "a JSON file", "", false};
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
