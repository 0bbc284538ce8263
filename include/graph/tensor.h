// Shapes, tensor descriptions and constant tensors, as graphs and infer functions see them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/ge_error_codes.h"
#include "graph/types.h"

namespace ge {

class OPENATC_PLUGIN_API Shape {
 public:
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}

  std::vector<int64_t> GetDims() const { return dims_; }
  // 0 for an unknown rank.
  size_t GetDimNum() const;
  // 0 out of range.
  int64_t GetDim(size_t index) const;
  graphStatus SetDim(size_t index, int64_t value);
  // The number of elements: 0 with no dims, and -1 if a dim is unknown.
  int64_t GetShapeSize() const;

 private:
  std::vector<int64_t> dims_;
};

// A value: a change to a copy leaves the original as it was.
class OPENATC_PLUGIN_API TensorDesc {
 public:
  TensorDesc();
  explicit TensorDesc(const Shape& shape, Format format = FORMAT_ND, DataType type = DT_FLOAT);
  // Declared so that a moved-from description stays usable.
  TensorDesc(const TensorDesc&) = default;
  TensorDesc& operator=(const TensorDesc&) = default;

  void Update(const Shape& shape, Format format = FORMAT_ND, DataType type = DT_FLOAT);

  Shape GetShape() const;
  void SetShape(const Shape& shape);
  // The origin shape and format follow the shape and format until they are set.
  Shape GetOriginShape() const;
  void SetOriginShape(const Shape& shape);
  Format GetFormat() const;
  void SetFormat(Format format);
  Format GetOriginFormat() const;
  void SetOriginFormat(Format format);
  DataType GetDataType() const;
  void SetDataType(DataType type);
  int64_t GetSize() const;
  void SetSize(int64_t size);
  int64_t GetRealDimCnt() const;
  void SetRealDimCnt(int64_t count);
  graphStatus GetShapeRange(std::vector<std::pair<int64_t, int64_t>>& range) const;
  graphStatus SetShapeRange(const std::vector<std::pair<int64_t, int64_t>>& range);
  graphStatus SetUnknownDimNumShape();

  graphStatus GetName(AscendString& name) const;
  std::string GetName() const {
    AscendString name;
    GetName(name);
    return name.ToString();
  }
  void SetName(NameRef name);

 private:
  struct Impl;
  Impl& Unshared();
  std::shared_ptr<Impl> impl_;
};

// A handle: copies share the description and the data.
class OPENATC_PLUGIN_API Tensor {
 public:
  Tensor();
  explicit Tensor(const TensorDesc& desc);
  Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data);
  Tensor(const TensorDesc& desc, const uint8_t* data, size_t size);
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

  TensorDesc GetTensorDesc() const;
  graphStatus SetTensorDesc(const TensorDesc& desc);
  const uint8_t* GetData() const;
  uint8_t* GetData();
  // In bytes.
  size_t GetSize() const;
  graphStatus SetData(const uint8_t* data, size_t size);
  graphStatus SetData(const std::vector<uint8_t>& data);
  Tensor Clone() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ge
