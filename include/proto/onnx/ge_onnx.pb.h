// The ONNX messages that a parser plugin can reach from its node, read-only. This is not protoc's
// output: see proto/message.h.
#pragma once

#include <cstdint>
#include <string>

#include "proto/message.h"

#define OPENATC_NUMBER_FIELD(Type, name, number) \
  Type name() const { return One<Type>(number); }
#define OPENATC_OBJECT_FIELD(Type, name, number)         \
  const Type& name() const { return One<Type>(number); } \
  bool has_##name() const { return Count(number) != 0; }
#define OPENATC_REPEATED_FIELD(Type, name, number)                              \
  const ::domi::RepeatedField<Type>& name() const { return All<Type>(number); } \
  const Type& name(int index) const { return All<Type>(number).Get(index); }    \
  int name##_size() const { return Count(number); }

// Each enumerator has two names, as in AttributeProto::INT and AttributeProto_AttributeType_INT.
#define OPENATC_ENUMERATOR(Enum, name, value) Enum##_##name = (value),
#define OPENATC_ENUM_MEMBER(Enum, name, value) static constexpr Enum name = Enum##_##name;

#define OPENATC_ATTRIBUTE_TYPES(X, Enum) \
  X(Enum, UNDEFINED, 0)                  \
  X(Enum, FLOAT, 1)                      \
  X(Enum, INT, 2)                        \
  X(Enum, STRING, 3)                     \
  X(Enum, TENSOR, 4)                     \
  X(Enum, GRAPH, 5)                      \
  X(Enum, FLOATS, 6)                     \
  X(Enum, INTS, 7)                       \
  X(Enum, STRINGS, 8)                    \
  X(Enum, TENSORS, 9)                    \
  X(Enum, GRAPHS, 10)                    \
  X(Enum, SPARSE_TENSOR, 11)             \
  X(Enum, SPARSE_TENSORS, 12)

#define OPENATC_TENSOR_TYPES(X, Enum) \
  X(Enum, UNDEFINED, 0)               \
  X(Enum, FLOAT, 1)                   \
  X(Enum, UINT8, 2)                   \
  X(Enum, INT8, 3)                    \
  X(Enum, UINT16, 4)                  \
  X(Enum, INT16, 5)                   \
  X(Enum, INT32, 6)                   \
  X(Enum, INT64, 7)                   \
  X(Enum, STRING, 8)                  \
  X(Enum, BOOL, 9)                    \
  X(Enum, FLOAT16, 10)                \
  X(Enum, DOUBLE, 11)                 \
  X(Enum, UINT32, 12)                 \
  X(Enum, UINT64, 13)                 \
  X(Enum, COMPLEX64, 14)              \
  X(Enum, COMPLEX128, 15)             \
  X(Enum, BFLOAT16, 16)

#define OPENATC_DATA_LOCATIONS(X, Enum) \
  X(Enum, DEFAULT, 0)                   \
  X(Enum, EXTERNAL, 1)

namespace ge {
namespace onnx {

enum AttributeProto_AttributeType : int {
  OPENATC_ATTRIBUTE_TYPES(OPENATC_ENUMERATOR, AttributeProto_AttributeType)
};
enum TensorProto_DataType : int { OPENATC_TENSOR_TYPES(OPENATC_ENUMERATOR, TensorProto_DataType) };
enum TensorProto_DataLocation : int {
  OPENATC_DATA_LOCATIONS(OPENATC_ENUMERATOR, TensorProto_DataLocation)
};

class StringStringEntryProto : public domi::Message {
 public:
  using Message::Message;
  OPENATC_OBJECT_FIELD(std::string, key, 1)
  OPENATC_OBJECT_FIELD(std::string, value, 2)
};

class TensorProto : public domi::Message {
 public:
  using Message::Message;
  using DataType = TensorProto_DataType;
  using DataLocation = TensorProto_DataLocation;
  OPENATC_TENSOR_TYPES(OPENATC_ENUM_MEMBER, TensorProto_DataType)
  OPENATC_DATA_LOCATIONS(OPENATC_ENUM_MEMBER, TensorProto_DataLocation)

  OPENATC_REPEATED_FIELD(int64_t, dims, 1)
  OPENATC_NUMBER_FIELD(int32_t, data_type, 2)
  OPENATC_REPEATED_FIELD(float, float_data, 4)
  OPENATC_REPEATED_FIELD(int32_t, int32_data, 5)
  OPENATC_REPEATED_FIELD(std::string, string_data, 6)
  OPENATC_REPEATED_FIELD(int64_t, int64_data, 7)
  OPENATC_OBJECT_FIELD(std::string, name, 8)
  OPENATC_OBJECT_FIELD(std::string, raw_data, 9)
  OPENATC_REPEATED_FIELD(double, double_data, 10)
  OPENATC_REPEATED_FIELD(uint64_t, uint64_data, 11)
  OPENATC_OBJECT_FIELD(std::string, doc_string, 12)
  OPENATC_REPEATED_FIELD(StringStringEntryProto, external_data, 13)
  OPENATC_NUMBER_FIELD(DataLocation, data_location, 14)
};

class SparseTensorProto : public domi::Message {
 public:
  using Message::Message;
  OPENATC_OBJECT_FIELD(TensorProto, values, 1)
  OPENATC_OBJECT_FIELD(TensorProto, indices, 2)
  OPENATC_REPEATED_FIELD(int64_t, dims, 3)
};

class TensorShapeProto_Dimension : public domi::Message {
 public:
  using Message::Message;
  OPENATC_OBJECT_FIELD(int64_t, dim_value, 1)
  OPENATC_OBJECT_FIELD(std::string, dim_param, 2)
  OPENATC_OBJECT_FIELD(std::string, denotation, 3)
};

class TensorShapeProto : public domi::Message {
 public:
  using Message::Message;
  using Dimension = TensorShapeProto_Dimension;
  OPENATC_REPEATED_FIELD(Dimension, dim, 1)
};

class TypeProto_Tensor : public domi::Message {
 public:
  using Message::Message;
  OPENATC_NUMBER_FIELD(int32_t, elem_type, 1)
  OPENATC_OBJECT_FIELD(TensorShapeProto, shape, 2)
};

class TypeProto : public domi::Message {
 public:
  using Message::Message;
  using Tensor = TypeProto_Tensor;
  OPENATC_OBJECT_FIELD(Tensor, tensor_type, 1)
  OPENATC_OBJECT_FIELD(std::string, denotation, 6)
};

class ValueInfoProto : public domi::Message {
 public:
  using Message::Message;
  OPENATC_OBJECT_FIELD(std::string, name, 1)
  OPENATC_OBJECT_FIELD(TypeProto, type, 2)
  OPENATC_OBJECT_FIELD(std::string, doc_string, 3)
};

class NodeProto;

class GraphProto : public domi::Message {
 public:
  using Message::Message;
  const domi::RepeatedField<NodeProto>& node() const;
  const NodeProto& node(int index) const;
  int node_size() const { return Count(1); }
  OPENATC_OBJECT_FIELD(std::string, name, 2)
  OPENATC_REPEATED_FIELD(TensorProto, initializer, 5)
  OPENATC_OBJECT_FIELD(std::string, doc_string, 10)
  OPENATC_REPEATED_FIELD(ValueInfoProto, input, 11)
  OPENATC_REPEATED_FIELD(ValueInfoProto, output, 12)
  OPENATC_REPEATED_FIELD(ValueInfoProto, value_info, 13)
  OPENATC_REPEATED_FIELD(SparseTensorProto, sparse_initializer, 15)
};

class AttributeProto : public domi::Message {
 public:
  using Message::Message;
  using AttributeType = AttributeProto_AttributeType;
  OPENATC_ATTRIBUTE_TYPES(OPENATC_ENUM_MEMBER, AttributeProto_AttributeType)

  OPENATC_OBJECT_FIELD(std::string, name, 1)
  OPENATC_NUMBER_FIELD(float, f, 2)
  OPENATC_NUMBER_FIELD(int64_t, i, 3)
  OPENATC_OBJECT_FIELD(std::string, s, 4)
  OPENATC_OBJECT_FIELD(TensorProto, t, 5)
  OPENATC_OBJECT_FIELD(GraphProto, g, 6)
  OPENATC_REPEATED_FIELD(float, floats, 7)
  OPENATC_REPEATED_FIELD(int64_t, ints, 8)
  OPENATC_REPEATED_FIELD(std::string, strings, 9)
  OPENATC_REPEATED_FIELD(TensorProto, tensors, 10)
  OPENATC_REPEATED_FIELD(GraphProto, graphs, 11)
  OPENATC_OBJECT_FIELD(std::string, doc_string, 13)
  OPENATC_NUMBER_FIELD(AttributeType, type, 20)
  OPENATC_OBJECT_FIELD(std::string, ref_attr_name, 21)
  OPENATC_OBJECT_FIELD(SparseTensorProto, sparse_tensor, 22)
  OPENATC_REPEATED_FIELD(SparseTensorProto, sparse_tensors, 23)
};

class OPENATC_PLUGIN_API NodeProto : public domi::Message {
 public:
  using Message::Message;
  OPENATC_REPEATED_FIELD(std::string, input, 1)
  OPENATC_REPEATED_FIELD(std::string, output, 2)
  OPENATC_OBJECT_FIELD(std::string, name, 3)
  // The whole origin type, "domain::version::OpType".
  OPENATC_OBJECT_FIELD(std::string, op_type, 4)
  OPENATC_REPEATED_FIELD(AttributeProto, attribute, 5)
  OPENATC_OBJECT_FIELD(std::string, doc_string, 6)
  OPENATC_OBJECT_FIELD(std::string, domain, 7)
};

inline const domi::RepeatedField<NodeProto>& GraphProto::node() const { return All<NodeProto>(1); }
inline const NodeProto& GraphProto::node(int index) const { return node().Get(index); }

}  // namespace onnx
}  // namespace ge

#undef OPENATC_NUMBER_FIELD
#undef OPENATC_OBJECT_FIELD
#undef OPENATC_REPEATED_FIELD
#undef OPENATC_ENUMERATOR
#undef OPENATC_ENUM_MEMBER
#undef OPENATC_ATTRIBUTE_TYPES
#undef OPENATC_TENSOR_TYPES
#undef OPENATC_DATA_LOCATIONS
