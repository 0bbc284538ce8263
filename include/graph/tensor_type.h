// Sets of element types, for REG_OP's ports and its DATATYPE clause.
#pragma once

#include <initializer_list>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/types.h"

namespace ge {

class TensorType {
 public:
  explicit TensorType(DataType type) : types_(1, type) {}
  TensorType(std::initializer_list<DataType> types) : types_(types) {}

  static TensorType IndexNumberType() { return {DT_INT32, DT_INT64}; }
  static TensorType SignedDataType() { return {DT_INT8, DT_INT16, DT_INT32, DT_INT64}; }
  static TensorType UnsignedDataType() { return {DT_UINT8, DT_UINT16, DT_UINT32, DT_UINT64}; }
  static TensorType IntegerDataType() { return SignedDataType().With(UnsignedDataType()); }
  static TensorType FLOAT() { return {DT_FLOAT16, DT_FLOAT, DT_BF16}; }
  static TensorType FloatingDataType() { return {DT_FLOAT16, DT_FLOAT, DT_DOUBLE}; }
  static TensorType RealNumberType() { return IntegerDataType().With(AllFloats()); }
  static TensorType ComplexDataType() { return {DT_COMPLEX64, DT_COMPLEX128}; }
  static TensorType UnaryDataType() { return AllFloats().With(ComplexDataType()); }
  static TensorType QuantifiedType() {
    return {DT_QINT8, DT_QINT16, DT_QINT32, DT_QUINT8, DT_QUINT16};
  }
  static TensorType NumberType() { return RealOrComplex().With({DT_QINT8, DT_QUINT8, DT_QINT32}); }
  static TensorType BasicType() { return RealOrComplex().With(QuantifiedType()); }
  static TensorType OrdinaryType() { return RealOrComplex().With({DT_BOOL}); }
  static TensorType ALL() { return BasicType().With({DT_BOOL, DT_STRING, DT_RESOURCE}); }

  const std::vector<DataType>& types() const { return types_; }

 private:
  static TensorType AllFloats() { return FloatingDataType().With({DT_BF16}); }
  static TensorType RealOrComplex() { return RealNumberType().With(ComplexDataType()); }

  TensorType With(const TensorType& more) const {
    TensorType both = *this;
    for (const DataType type : more.types_) both.types_.push_back(type);
    return both;
  }

  std::vector<DataType> types_;
};

// The types of a dynamic port whose instances may differ.
class ListTensorType : public TensorType {
 public:
  explicit ListTensorType(const TensorType& types) : TensorType(types) {}
};

// The widest of the types that other symbols stand for.
class Promote {
 public:
  Promote(std::initializer_list<const char*> symbols) : symbols_(symbols.begin(), symbols.end()) {}

  const std::vector<AscendString>& symbols() const { return symbols_; }

 private:
  std::vector<AscendString> symbols_;
};

}  // namespace ge
