#include "io/formats.h"

#include <utility>

#include "base/file_kind.h"

namespace openatc {
namespace {

// With a free dim nearly any file would pass for bare elements. A tensor of bytes may be meant to
// hold a whole file.
Status CheckIsRaw(std::string_view file, const Type& type) {
  const std::optional<FileKind> kind = RecognizeFile(file);
  if (!kind || !kind->is_certain || kind->format == FileFormat::kEmpty) return OkStatus();
  if (type.dtype == DType::kU8 && kind->format != FileFormat::kLfsPointer &&
      ParseRaw(file, type).ok())
    return OkStatus();
  return kind->InsteadOf(fmt::format("the bare elements of {}", type))
      .Fix("save the tensor with numpy.save, and give the .npy file");
}

}  // namespace

Result<Datum> ParseDataFile(std::string_view path, std::string_view file, const Type& type) {
  if (path.ends_with(".pb")) {
    Result<Datum> datum = ParseOnnxData(file, type);
    RETURN_IF_ERROR(NameTheFile(file, "a value in ONNX's format", datum.status()));
    return datum;
  }
  if (path.ends_with(".npz")) {
    return Invalid("this is an archive of arrays").Fix("unzip it, and give its .npy files");
  }
  const bool is_npy = path.ends_with(".npy") || file.starts_with("\x93NUMPY");
  if (!is_npy) RETURN_IF_ERROR(CheckIsRaw(file, type));
  ASSIGN_OR_RETURN(Tensor tensor, is_npy ? ParseNpy(file, type.dtype) : ParseRaw(file, type));
  return Datum(std::move(tensor));
}

}  // namespace openatc
