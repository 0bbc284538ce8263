// An attribute of an AI CPU kernel's node. Read as another type, it is zero or empty, except that
// ints, bools and data types read as one another.
#pragma once

#include "cpu_tensor.h"

namespace aicpu {

class AttrValue {
 public:
  int64_t GetInt() const { return First(ints_); }
  void SetInt(int64_t value) { ints_.assign(1, value); }
  std::vector<int64_t> GetListInt() const { return ints_; }
  void SetListInt(const std::vector<int64_t>& values) { ints_ = values; }
  void AddListInt(int64_t value) { ints_.push_back(value); }
  int32_t ListIntSize() const { return SizeOf(ints_); }

  std::vector<std::vector<int64_t>> GetListListInt() const { return rows_; }
  void SetListListInt(const std::vector<std::vector<int64_t>>& rows) { rows_ = rows; }

  float GetFloat() const { return First(floats_); }
  void SetFloat(float value) { floats_.assign(1, value); }
  std::vector<float> GetListFloat() const { return floats_; }
  void SetListFloat(const std::vector<float>& values) { floats_ = values; }
  void AddListFloat(float value) { floats_.push_back(value); }
  int32_t ListFloatSize() const { return SizeOf(floats_); }

  bool GetBool() const { return GetInt() != 0; }
  void SetBool(bool value) { SetInt(value ? 1 : 0); }
  std::vector<bool> GetListBool() const { return std::vector<bool>(ints_.begin(), ints_.end()); }
  void SetListBool(const std::vector<bool>& values) { ints_.assign(values.begin(), values.end()); }
  void AddListBool(bool value) { AddListInt(value ? 1 : 0); }
  int32_t ListBoolSize() const { return SizeOf(ints_); }

  DataType GetDataType() const { return TypeNumbered(GetInt()); }
  void SetDataType(DataType type) { SetInt(type); }
  std::vector<DataType> GetListDataType() const {
    std::vector<DataType> types(ints_.size());
    std::transform(ints_.begin(), ints_.end(), types.begin(), TypeNumbered);
    return types;
  }
  void SetListDataType(const std::vector<DataType>& types) {
    ints_.assign(types.begin(), types.end());
  }
  void AddListDataType(DataType type) { AddListInt(type); }
  int32_t ListDataTypeSize() const { return SizeOf(ints_); }

  std::string GetString() const { return First(GetListString()); }
  void SetString(const std::string& text) { SetListString({text}); }
  std::vector<std::string> GetListString() const {
    std::vector<std::string> texts;
    texts.reserve(texts_.size());
    for (const std::vector<char>& text : texts_) texts.emplace_back(text.begin(), text.end());
    return texts;
  }
  void SetListString(const std::vector<std::string>& texts) {
    texts_.clear();
    for (const std::string& text : texts) AddListString(text);
  }
  void AddListString(const std::string& text) { texts_.emplace_back(text.begin(), text.end()); }
  int32_t ListStringSize() const { return SizeOf(texts_); }

  // The list setters return how many they took, which is all but the null ones.
  std::shared_ptr<Tensor> GetTensor() const { return std::make_shared<Tensor>(First(tensors_)); }
  bool SetTensor(const Tensor* tensor) { return Assign<const Tensor>(tensors_, {tensor}) == 1; }
  std::vector<Tensor> GetListTensor() const { return tensors_; }
  uint32_t SetListTensor(const std::vector<Tensor*>& tensors) { return Assign(tensors_, tensors); }
  int32_t ListTensorSize() const { return SizeOf(tensors_); }

  std::shared_ptr<TensorShape> GetTensorShape() const {
    return std::make_shared<TensorShape>(First(shapes_));
  }
  bool SetTensorShape(const TensorShape* shape) {
    return Assign<const TensorShape>(shapes_, {shape}) == 1;
  }
  std::vector<TensorShape> GetListTensorShape() const { return shapes_; }
  uint32_t SetListTensorShape(const std::vector<TensorShape*>& shapes) {
    return Assign(shapes_, shapes);
  }
  int32_t ListTensorShapeSize() const { return SizeOf(shapes_); }

 private:
  friend struct HostAccess;

  template <typename T>
  static T First(const std::vector<T>& values) {
    return values.empty() ? T() : values[0];
  }
  template <typename T>
  static int32_t SizeOf(const std::vector<T>& values) {
    return static_cast<int32_t>(values.size());
  }
  static DataType TypeNumbered(int64_t number) {
    return number >= 0 && number < DT_UNDEFINED ? static_cast<DataType>(number) : DT_UNDEFINED;
  }
  static const TensorShape& Detached(const TensorShape& shape) { return shape; }
  static Tensor Detached(Tensor tensor) {
    tensor.shape_ = std::make_shared<TensorShape>(*tensor.shape_);
    return tensor;
  }
  template <typename Given, typename T>
  static uint32_t Assign(std::vector<T>& values, const std::vector<Given*>& given) {
    values.clear();
    for (const T* value : given) {
      if (value != nullptr) values.push_back(Detached(*value));
    }
    return static_cast<uint32_t>(values.size());
  }

  std::vector<int64_t> ints_;
  std::vector<std::vector<int64_t>> rows_;
  std::vector<float> floats_;
  std::vector<std::vector<char>> texts_;
  std::vector<Tensor> tensors_;
  std::vector<TensorShape> shapes_;
};

}  // namespace aicpu
