// ONNX's TensorProto as a Tensor. The message is ONNX's own class in the compiler, and the one of
// onnx_data.proto in the runtime.
#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;  // null where they are only borrowed
};

// Whether decoding may empty a message, which saves a copy of the weights.
enum class Payload : bool { kKeep, kTake };

// raw_data is little-endian, and packs the elements that are narrower than a byte.
std::string RawDataOf(const Tensor& tensor);
// The same for elements that each have a byte.
SharedBytes PackedCodes(const SharedBytes& codes, DType dtype);
Result<size_t> RawDataSize(DType dtype, DimsRef dims);
// A view, where the bytes have an owner and need no conversion.
Result<Tensor> TensorOverRawData(const SharedBytes& data, DType dtype, DimsRef dims);

template <typename Field>
SharedBytes BytesOf(const Field& field, Payload payload) {
  std::shared_ptr<Field> owner;
  if (payload == Payload::kTake) {
    owner = std::make_shared<Field>(std::move(const_cast<Field&>(field)));
  }
  const Field& held = owner ? *owner : field;
  return {{reinterpret_cast<const char*>(held.data()), held.size() * sizeof(*held.data())}, owner};
}

// A narrow element sits in the low bytes of a wider integer.
template <typename Field>
SharedBytes LowBytesOf(const Field& field, size_t width) {
  auto bytes = std::make_shared<std::string>(field.size() * width, '\0');
  for (int i = 0; i < field.size(); ++i) std::memcpy(bytes->data() + i * width, &field[i], width);
  return {*bytes, bytes};
}

// The elements, laid out as in raw_data.
template <typename Proto>
SharedBytes InlineBytes(const Proto& proto, DType dtype, Payload payload) {
  if (!proto.raw_data().empty()) return BytesOf(proto.raw_data(), payload);
  switch (dtype) {
    case DType::kF32:
    case DType::kC64:
      return BytesOf(proto.float_data(), payload);
    case DType::kF64:
    case DType::kC128:
      return BytesOf(proto.double_data(), payload);
    case DType::kI64:
      return BytesOf(proto.int64_data(), payload);
    case DType::kU32:
    case DType::kU64:
      return LowBytesOf(proto.uint64_data(), SizeOf(dtype));
    case DType::kF6E2M3:
    case DType::kF6E3M2:
      return PackedCodes(LowBytesOf(proto.int32_data(), 1), dtype);
    default:
      return LowBytesOf(proto.int32_data(), SizeOf(dtype));
  }
}

template <typename Field>
Result<Tensor> DecodeStrings(const Field& strings, DimsRef dims) {
  RETURN_IF_ERROR(ByteSize(DType::kString, dims).status());
  if (strings.size() != Product(dims)) {
    return Invalid("a tensor of shape {} has {} strings", ToString(dims), strings.size());
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, dims));
  for (int i = 0; i < strings.size(); ++i) tensor.SetString(i, strings[i]);
  return tensor;
}

// For data that lies in the message itself.
template <typename Proto>
Result<Tensor> DecodeTensorProto(const Proto& proto, Payload payload = Payload::kKeep) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(proto.data_type()));
  const DimsRef dims(proto.dims().data(), proto.dims().size());
  if (dtype == DType::kString) return DecodeStrings(proto.string_data(), dims);
  return TensorOverRawData(InlineBytes(proto, dtype, payload), dtype, dims);
}

}  // namespace openatc
