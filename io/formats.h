// Tensors in files.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "graph/data/datum.h"
#include "graph/shapes/type.h"

namespace openatc {

// A value for `type` from the bytes of a .npy, .pb or raw file. `path` only tells the format.
Result<Datum> ParseDataFile(std::string_view path, std::string_view file, const Type& type);

// NumPy's format. An array of opaque elements, which is how NumPy saves the types of ml_dtypes, is
// taken to be of `expected`.
Result<Tensor> ParseNpy(std::string_view file, DType expected);
// The same without a copy, where the file is a sound array of numbers in our own order. `owner`
// keeps `file` alive.
std::optional<Tensor> ViewNpy(std::string_view file, std::shared_ptr<const void> owner);
// Types that NumPy lacks are widened, without loss, to float32, int8 or uint8.
Result<std::string> FormatNpy(const Tensor& tensor);

// The ONNX message for a value of this type: TensorProto, SequenceProto, MapProto or OptionalProto.
Result<Datum> ParseOnnxData(std::string_view file, const Type& type);

// Bare elements, a byte or more each. The size decides at most one free dim.
Result<Tensor> ParseRaw(std::string_view file, const Type& type);

// A copy of little-endian elements, with the spare bits of bools and sub-byte types put right.
Result<Tensor> TensorFromBytes(DType dtype, DimsRef dims, std::string_view bytes);

}  // namespace openatc
