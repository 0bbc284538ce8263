#include "io/formats.h"

#include <utility>

namespace openatc {

Result<Datum> ParseDataFile(std::string_view path, std::string_view file, const Type& type) {
  if (path.ends_with(".pb")) return ParseOnnxData(file, type);
  if (path.ends_with(".npz")) {
    return Invalid("this is an archive of arrays").Fix("unzip it, and give its .npy files");
  }
  const bool is_npy = path.ends_with(".npy") || file.starts_with("\x93NUMPY");
  ASSIGN_OR_RETURN(Tensor tensor, is_npy ? ParseNpy(file, type.dtype) : ParseRaw(file, type));
  return Datum(std::move(tensor));
}

}  // namespace openatc
