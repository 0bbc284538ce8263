#include "graph/data/scalar.h"
#include "io/formats.h"

namespace openatc {

Result<Tensor> TensorFromBytes(DType dtype, DimsRef dims, std::string_view bytes) {
  ASSIGN_OR_RETURN(const size_t size, ByteSize(dtype, dims));
  if (size != bytes.size()) {
    return Invalid("{}{} takes {} bytes, but the file has {} of data", dtype, ToString(dims), size,
                   bytes.size())
        .Fix("check the element type and the shape, and that the file is whole");
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, dims));
  bytes.copy(tensor.raw<char>(), size);
  if (dtype == DType::kBool || kTinyIntegerTypes.Has(dtype)) {
    for (size_t i = 0; i < size; ++i) WriteInt(dtype, tensor.raw(), i, bytes[i]);
  } else if (kSubByteFloatTypes.Has(dtype)) {
    for (size_t i = 0; i < size; ++i) tensor.raw<uint8_t>()[i] &= (1 << BitsOf(dtype)) - 1;
  }
  return tensor;
}

Result<Tensor> ParseRaw(std::string_view file, const Type& type) {
  constexpr std::string_view kRemedy = "give a .npy or .pb file, which holds its type and shape";
  if (type.kind != ValueKind::kTensor || type.dtype == DType::kString || !type.shape.has_rank()) {
    return Invalid("raw bytes cannot stand for {}", type).Fix(kRemedy);
  }
  Dims dims;
  int free_axis = -1;
  for (const Dim dim : type.shape) {
    if (!dim.is_constant()) {
      if (free_axis >= 0) {
        return Invalid("the size of a raw file cannot decide all the free dims of {}", type)
            .Fix(kRemedy);
      }
      free_axis = static_cast<int>(dims.size());
    }
    dims.push_back(dim.is_constant() ? dim.value() : 1);
  }
  if (free_axis >= 0) {
    ASSIGN_OR_RETURN(const size_t step, ByteSize(type.dtype, dims));
    if (step == 0 || file.size() % step != 0) {
      return Invalid("{} takes a multiple of {} bytes, but the file has {}", type, step,
                     file.size())
          .Fix(kRemedy);
    }
    dims[free_axis] = file.size() / step;
  }
  return TensorFromBytes(type.dtype, dims, file);
}

}  // namespace openatc
