#include "io/tensor_proto.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <cstdint>

namespace openatc {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

bool IsPacked(DType dtype) { return dtype != DType::kBool && BitsOf(dtype) < 8; }

// The elements are one stream of bits, from the low end of each byte. Those of 6 bits may straddle
// two.
void Unpack(std::string_view packed, Tensor& tensor) {
  const int bits = BitsOf(tensor.dtype());
  const bool is_signed = tensor.dtype() == DType::kI4 || tensor.dtype() == DType::kI2;
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  auto* elements = tensor.raw<uint8_t>();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int first = static_cast<uint8_t>(packed[i * bits / 8]);
    const int last = static_cast<uint8_t>(packed[(i * bits + bits - 1) / 8]);
    const int field = ((first | last << 8) >> (i * bits % 8)) % (1 << bits);
    elements[i] = static_cast<uint8_t>((field ^ sign) - sign);
  }
}

}  // namespace

std::string RawDataOf(const Tensor& tensor) {
  if (!IsPacked(tensor.dtype())) return {tensor.raw<char>(), tensor.bytes()};
  const int bits = BitsOf(tensor.dtype());
  std::string packed((tensor.size() * bits + 7) / 8, '\0');
  auto* bytes = reinterpret_cast<uint8_t*>(packed.data());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int field = tensor.raw<uint8_t>()[i] % (1 << bits) << (i * bits % 8);
    bytes[i * bits / 8] |= field & 0xff;
    bytes[(i * bits + bits - 1) / 8] |= field >> 8;
  }
  return packed;
}

SharedBytes PackedCodes(const SharedBytes& codes, DType dtype) {
  const Tensor all = Tensor::View(dtype, {std::ssize(codes.bytes)}, codes.bytes.data());
  const auto packed = std::make_shared<std::string>(RawDataOf(all));
  return {*packed, packed};
}

Result<size_t> RawDataSize(DType dtype, DimsRef dims) {
  ASSIGN_OR_RETURN(const size_t size, ByteSize(dtype, dims));
  return IsPacked(dtype) ? (size * BitsOf(dtype) + 7) / 8 : size;
}

Result<Tensor> TensorOverRawData(const SharedBytes& data, DType dtype, DimsRef dims) {
  const std::string_view bytes = data.bytes;
  ASSIGN_OR_RETURN(const size_t size, RawDataSize(dtype, dims));
  if (bytes.size() != size) {
    return Invalid("{}{} needs {} bytes of data, but has {}", dtype, ToString(dims), size,
                   bytes.size());
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % SizeOf(dtype) == 0;
  if (data.owner && is_aligned && !bytes.empty() && dtype != DType::kBool && !IsPacked(dtype)) {
    return Tensor::View(dtype, dims, bytes.data(), data.owner);
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, dims));
  if (IsPacked(dtype)) {
    Unpack(bytes, tensor);
  } else if (dtype == DType::kBool) {
    llvm::transform(bytes, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    llvm::copy(bytes, tensor.raw<char>());
  }
  return tensor;
}

}  // namespace openatc
