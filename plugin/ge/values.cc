// ge::AscendString, Shape, TensorDesc and Tensor.
#include <optional>
#include <string_view>

#include "graph/tensor.h"
#include "plugin/ge/convert.h"

namespace ge {

int GetSizeByDataType(DataType type) {
  switch (type) {
    case DT_QINT8:
    case DT_QUINT8:
      return 1;
    case DT_QINT16:
    case DT_QUINT16:
      return 2;
    case DT_QINT32:
      return 4;
    default:
      const openatc::Result<openatc::DType> dtype = openatc::FromGe(type);
      return dtype.ok() ? static_cast<int>(SizeOf(*dtype)) : -1;
  }
}

AscendString::AscendString(const char* text, size_t length) {
  if (text == nullptr) return;
  const auto owner = std::make_shared<const std::string>(text, length);
  text_ = std::shared_ptr<const char>(owner, owner->c_str());
  length_ = length;
}

int AscendString::Compare(const AscendString& other) const {
  return std::string_view(GetString(), length_).compare({other.GetString(), other.length_});
}

size_t Shape::GetDimNum() const { return dims_ == UNKNOWN_RANK ? 0 : dims_.size(); }

int64_t Shape::GetDim(size_t index) const { return index < dims_.size() ? dims_[index] : 0; }

graphStatus Shape::SetDim(size_t index, int64_t value) {
  if (index >= dims_.size()) return GRAPH_FAILED;
  dims_[index] = value;
  return GRAPH_SUCCESS;
}

int64_t Shape::GetShapeSize() const {
  int64_t size = dims_.empty() ? 0 : 1;
  for (const int64_t dim : dims_) {
    if (dim < 0 || __builtin_mul_overflow(size, dim, &size)) return -1;
  }
  return size;
}

struct TensorDesc::Impl {
  Shape shape;
  Format format = FORMAT_ND;
  DataType type = DT_FLOAT;
  std::optional<Shape> origin_shape;
  std::optional<Format> origin_format;
  AscendString name;
  int64_t size = 0;
  int64_t real_dim_count = 0;
  std::vector<std::pair<int64_t, int64_t>> range;
};

TensorDesc::TensorDesc() : impl_(std::make_shared<Impl>()) {}

TensorDesc::TensorDesc(const Shape& shape, Format format, DataType type) : TensorDesc() {
  Update(shape, format, type);
}

TensorDesc::Impl& TensorDesc::Unshared() {
  if (impl_.use_count() > 1) impl_ = std::make_shared<Impl>(*impl_);
  return *impl_;
}

void TensorDesc::Update(const Shape& shape, Format format, DataType type) {
  SetShape(shape);
  SetFormat(format);
  SetDataType(type);
}

Shape TensorDesc::GetShape() const { return impl_->shape; }
void TensorDesc::SetShape(const Shape& shape) { Unshared().shape = shape; }
Shape TensorDesc::GetOriginShape() const { return impl_->origin_shape.value_or(impl_->shape); }
void TensorDesc::SetOriginShape(const Shape& shape) { Unshared().origin_shape = shape; }
Format TensorDesc::GetFormat() const { return impl_->format; }
void TensorDesc::SetFormat(Format format) { Unshared().format = format; }
Format TensorDesc::GetOriginFormat() const { return impl_->origin_format.value_or(impl_->format); }
void TensorDesc::SetOriginFormat(Format format) { Unshared().origin_format = format; }
DataType TensorDesc::GetDataType() const { return impl_->type; }
void TensorDesc::SetDataType(DataType type) { Unshared().type = type; }
int64_t TensorDesc::GetSize() const { return impl_->size; }
void TensorDesc::SetSize(int64_t size) { Unshared().size = size; }
int64_t TensorDesc::GetRealDimCnt() const { return impl_->real_dim_count; }
void TensorDesc::SetRealDimCnt(int64_t count) { Unshared().real_dim_count = count; }
void TensorDesc::SetName(NameRef name) { Unshared().name = name.c_str(); }

graphStatus TensorDesc::GetName(AscendString& name) const {
  name = impl_->name;
  return GRAPH_SUCCESS;
}

graphStatus TensorDesc::GetShapeRange(std::vector<std::pair<int64_t, int64_t>>& range) const {
  range = impl_->range;
  return GRAPH_SUCCESS;
}

graphStatus TensorDesc::SetShapeRange(const std::vector<std::pair<int64_t, int64_t>>& range) {
  Unshared().range = range;
  return GRAPH_SUCCESS;
}

graphStatus TensorDesc::SetUnknownDimNumShape() {
  SetShape(Shape(UNKNOWN_RANK));
  return GRAPH_SUCCESS;
}

struct Tensor::Impl {
  TensorDesc desc;
  std::vector<uint8_t> data;
};

Tensor::Tensor() : impl_(std::make_shared<Impl>()) {}

Tensor::Tensor(const TensorDesc& desc) : Tensor() { impl_->desc = desc; }

Tensor::Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data) : Tensor(desc) {
  SetData(data);
}

Tensor::Tensor(const TensorDesc& desc, const uint8_t* data, size_t size) : Tensor(desc) {
  SetData(data, size);
}

TensorDesc Tensor::GetTensorDesc() const { return impl_->desc; }

graphStatus Tensor::SetTensorDesc(const TensorDesc& desc) {
  impl_->desc = desc;
  return GRAPH_SUCCESS;
}

const uint8_t* Tensor::GetData() const { return impl_->data.data(); }
uint8_t* Tensor::GetData() { return impl_->data.data(); }
size_t Tensor::GetSize() const { return impl_->data.size(); }

graphStatus Tensor::SetData(const uint8_t* data, size_t size) {
  if (data == nullptr && size != 0) return GRAPH_FAILED;
  impl_->data = std::vector<uint8_t>(data, data + size);
  return GRAPH_SUCCESS;
}

graphStatus Tensor::SetData(const std::vector<uint8_t>& data) {
  return SetData(data.data(), data.size());
}

Tensor Tensor::Clone() const { return {impl_->desc, impl_->data}; }

}  // namespace ge
