#include <climits>
#include <utility>
#include <vector>

#include "io/formats.h"
#include "io/onnx_data.pb.h"
#include "io/tensor_proto.h"

namespace openatc {
namespace {

// ONNX keeps each value of a map as a tensor of its own.
Result<Tensor> JoinValues(const onnx_data::Sequence& in, DType dtype) {
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype, {in.tensor_values_size()}));
  for (int i = 0; i < in.tensor_values_size(); ++i) {
    ASSIGN_OR_RETURN(const Tensor value, DecodeTensorProto(in.tensor_values(i)));
    if (value.dtype() != dtype || value.size() != 1) {
      return Invalid("a value of the map is {}, not one {}", value.TypeText(), dtype);
    }
    if (dtype == DType::kString) {
      values.SetString(i, value.values<std::string_view>()[0]);
    } else {
      std::memcpy(values.raw() + i * value.bytes(), value.raw(), value.bytes());
    }
  }
  return values;
}

Result<Tensor> KeysOf(const onnx_data::Map& in) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(in.key_type()));
  if (dtype == DType::kString) return DecodeStrings(in.string_keys(), {in.string_keys_size()});
  if (!kIntegerTypes.Has(dtype)) return Invalid("the keys of a map cannot be of {}", dtype);
  return TensorOverRawData(LowBytesOf(in.keys(), SizeOf(dtype)), dtype, {in.keys_size()});
}

Result<Datum> Decode(const onnx_data::Tensor& in, const Type& /*type*/) {
  ASSIGN_OR_RETURN(Tensor tensor, DecodeTensorProto(in));
  return Datum(std::move(tensor));
}

Result<Datum> Decode(const onnx_data::Map& in, const Type& type) {
  ASSIGN_OR_RETURN(Tensor keys, KeysOf(in));
  ASSIGN_OR_RETURN(Tensor values, JoinValues(in.values(), type.dtype));
  if (keys.size() != values.size()) {
    return Invalid("the map has {} keys and {} values", keys.size(), values.size());
  }
  return Datum::Map(std::move(keys), std::move(values));
}

Result<Datum> Decode(const onnx_data::Sequence& in, const Type& type) {
  std::vector<Datum> items;
  for (const auto& item : in.tensor_values()) {
    ASSIGN_OR_RETURN(items.emplace_back(), Decode(item, type));
  }
  for (const auto& item : in.map_values()) {
    ASSIGN_OR_RETURN(items.emplace_back(), Decode(item, type));
  }
  return Datum::Sequence(std::move(items));
}

Result<Datum> Decode(const onnx_data::Optional& in, const Type& type) {
  if (in.has_tensor_value()) return Decode(in.tensor_value(), type);
  if (in.has_sequence_value()) return Decode(in.sequence_value(), type);
  if (in.has_map_value()) return Decode(in.map_value(), type);
  return Datum();
}

bool ParseInto(google::protobuf::MessageLite& message, std::string_view file) {
  return file.size() <= INT_MAX &&
         message.ParseFromArray(file.data(), static_cast<int>(file.size()));
}

template <typename Message>
Result<Datum> ParseAs(std::string_view file, const Type& type, std::string_view name) {
  const std::string remedy = fmt::format("give a serialized onnx.{} of {}", name, type);
  Message message;
  if (!ParseInto(message, file)) {
    return Invalid("the file is not a {}", name).Fix(remedy);
  }
  Result<Datum> datum = Decode(message, type);
  if (!datum.ok()) return datum.status().Fix(remedy);
  return datum;
}

// The other messages would skip a tensor's fields and come out empty, which is a valid value.
bool IsTensorProto(std::string_view file) {
  onnx_data::Tensor tensor;
  return ParseInto(tensor, file) && DecodeTensorProto(tensor).ok();
}

}  // namespace

Result<Datum> ParseOnnxData(std::string_view file, const Type& type) {
  if (type.is_tensor() || IsTensorProto(file)) {
    return ParseAs<onnx_data::Tensor>(file, type, "TensorProto");
  }
  if (type.is_optional) return ParseAs<onnx_data::Optional>(file, type, "OptionalProto");
  if (type.kind == ValueKind::kMap) return ParseAs<onnx_data::Map>(file, type, "MapProto");
  return ParseAs<onnx_data::Sequence>(file, type, "SequenceProto");
}

}  // namespace openatc
