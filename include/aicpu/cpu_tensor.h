// An input, output or attribute of an AI CPU kernel. It does not own its data.
#pragma once

#include "cpu_tensor_shape.h"

namespace aicpu {

class Tensor {
 public:
  // An empty tensor has an address too. An open output without a range has none until its dims
  // are set, and may move if they grow.
  void* GetData() const { return grow_ ? grow_() : data_; }
  void SetData(void* data) {
    grow_ = nullptr;
    data_ = data;
  }

  // In bytes.
  uint64_t GetDataSize() const {
    return grow_ ? static_cast<uint64_t>(std::max<int64_t>(CalcDataSizeByShape(), 0)) : bytes_;
  }
  void SetDataSize(uint64_t bytes) { bytes_ = bytes; }
  // -1 where the shape or the type does not tell.
  int64_t CalcDataSizeByShape() const {
    const int64_t count = NumElements();
    const int64_t size = GetSizeByDataType(type_);
    int64_t bytes = 0;
    return count < 0 || size < 0 || __builtin_mul_overflow(count, size, &bytes) ? -1 : bytes;
  }

  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) { type_ = type; }

  // The tensor's own shape, not a copy.
  std::shared_ptr<TensorShape> GetTensorShape() const { return shape_; }
  bool SetTensorShape(const TensorShape* shape) {
    if (shape == nullptr) return false;
    *shape_ = *shape;
    shape_->SetDimSizes(shape->GetDimSizes());
    return true;
  }
  int64_t NumElements() const { return shape_->NumElements(); }

 private:
  friend struct HostAccess;
  friend class AttrValue;

  std::shared_ptr<TensorShape> shape_ = std::make_shared<TensorShape>();
  DataType type_ = DT_FLOAT;
  void* data_ = nullptr;
  uint64_t bytes_ = 0;
  std::function<void*()> grow_;
};

}  // namespace aicpu
