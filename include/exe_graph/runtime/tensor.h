// A view of a tensor, valid during one callback. The layout is frozen.
#pragma once

#include <cstddef>
#include <cstdint>

#include "exe_graph/runtime/storage_format.h"
#include "exe_graph/runtime/storage_shape.h"
#include "graph/ge_error_codes.h"
#include "graph/types.h"

namespace gert {

class CompileTimeTensorDesc {
 public:
  CompileTimeTensorDesc() = default;
  CompileTimeTensorDesc(const StorageFormat& format, ge::DataType type)
      : format_(format), type_(type) {}

  ge::DataType GetDataType() const { return type_; }
  void SetDataType(ge::DataType type) { type_ = type; }
  const StorageFormat& GetFormat() const { return format_; }
  ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
  ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }

 private:
  StorageFormat format_;
  ge::DataType type_ = ge::DT_UNDEFINED;
};

class Tensor : public CompileTimeTensorDesc {
 public:
  Tensor() = default;
  Tensor(const StorageShape& shape, const StorageFormat& format, ge::DataType type)
      : CompileTimeTensorDesc(format, type), shape_(shape) {}

  const StorageShape& GetShape() const { return shape_; }
  StorageShape& GetShape() { return shape_; }
  const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
  const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
  Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
  Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
  // In elements.
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }

  // Null where the values are not known, as at compile time for all but constants.
  const void* GetAddr() const { return data_; }
  void* GetAddr() { return data_; }
  template <typename T>
  const T* GetData() const {
    return static_cast<const T*>(data_);
  }
  template <typename T>
  T* GetData() {
    return static_cast<T*>(data_);
  }
  // In bytes.
  size_t GetSize() const { return size_; }
  void SetData(void* data, size_t size) {
    data_ = data;
    size_ = size;
  }

 private:
  StorageShape shape_;
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace gert
