#include "compat/acl/tensors.h"

#include <algorithm>

#include "acl/acl_mdl.h"
#include "compat/acl/call.h"
#include "compat/acl/data_types.h"
#include "compat/acl/handles.h"
#include "compat/acl/memory.h"

namespace openatc::acl {
namespace {

Dims DimsFrom(int rank, const int64_t* dims) {
  if (rank < 0 || rank > ACL_MAX_DIM_CNT) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the rank is ", rank}, "give a rank from 0 to 128");
  }
  if (rank > 0) RequirePointer(dims, "dims");
  return {dims, dims + rank};
}

size_t ScaledCount(const TensorDesc& desc, size_t factor) {
  if (!desc.is_static() || std::count(desc.dims.begin(), desc.dims.end(), 0) > 0) return 0;
  for (const int64_t dim : desc.dims) {
    if (!__builtin_mul_overflow(factor, dim, &factor)) continue;
    throw Refusal(ACL_ERROR_INVALID_PARAM, {desc.ToString(), " is too large"}, "check its dims");
  }
  return factor;
}

int64_t DimAt(const aclTensorDesc* desc, size_t index) {
  const auto found = Find<TensorDesc>(desc);
  RequireIndex(index, found->dims.size(), "dims");
  return found->dims[index];
}

}  // namespace

std::string ToString(const Dims& dims) {
  std::string text;
  for (const int64_t dim : dims) text += Join({text.empty() ? "" : ",", dim});
  return "[" + text + "]";
}

bool Fits(const Dims& dims, const Dims& pattern) {
  const auto dim_fits = [](int64_t dim, int64_t wanted) { return wanted < 0 || dim == wanted; };
  return pattern == Dims{kUnknownRank} ||
         std::equal(dims.begin(), dims.end(), pattern.begin(), pattern.end(), dim_fits);
}

bool TensorDesc::is_static() const {
  return std::all_of(dims.begin(), dims.end(), [](int64_t dim) { return dim >= 0; });
}
size_t TensorDesc::ElementCount() const { return ScaledCount(*this, 1); }
size_t TensorDesc::ByteSize() const { return ScaledCount(*this, aclDataTypeSize(type)); }
std::string TensorDesc::ToString() const { return TypeName(type) + acl::ToString(dims); }

Dataset::~Dataset() {
  for (const Slot& slot : slots) TryFind<TensorDesc>(slot.desc, /*remove=*/true);
}

Dataset::Slot& Dataset::at(size_t index) {
  RequireIndex(index, slots.size(), "buffers of the dataset");
  return slots[index];
}

aclTensorDesc* Dataset::DescAt(size_t index) {
  aclTensorDesc*& desc = at(index).desc;
  if (!TryFind<TensorDesc>(desc)) desc = NewHandle<aclTensorDesc>(std::make_shared<TensorDesc>());
  return desc;
}

extern "C" {

aclDataBuffer* aclCreateDataBuffer(void* data, size_t size) {
  return CallOr<aclDataBuffer*>(nullptr, __func__, [&] {
    return NewHandle<aclDataBuffer>(std::make_shared<DataBuffer>(DataBuffer{data, size}));
  });
}

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) {
  return Call(__func__, [&] { Release<DataBuffer>(buffer); });
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t size) {
  return Call(__func__, [&] { *Find<DataBuffer>(buffer) = {data, size}; });
}

void* aclGetDataBufferAddr(const aclDataBuffer* buffer) {
  return CallOr<void*>(nullptr, __func__, [&] { return Find<DataBuffer>(buffer)->data; });
}

uint32_t aclGetDataBufferSize(const aclDataBuffer* buffer) {
  return std::min<size_t>(aclGetDataBufferSizeV2(buffer), UINT32_MAX);
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) {
  return CallOr<size_t>(0, __func__, [&] { return Find<DataBuffer>(buffer)->size; });
}

aclTensorDesc* aclCreateTensorDesc(aclDataType type, int rank, const int64_t* dims,
                                   aclFormat format) {
  return CallOr<aclTensorDesc*>(nullptr, __func__, [&] {
    return NewHandle<aclTensorDesc>(
        std::make_shared<TensorDesc>(TensorDesc{type, DimsFrom(rank, dims), format}));
  });
}

void aclDestroyTensorDesc(const aclTensorDesc* desc) {
  if (desc != nullptr) Call(__func__, [&] { Release<TensorDesc>(desc); });
}

aclDataType aclGetTensorDescType(const aclTensorDesc* desc) {
  return CallOr(ACL_DT_UNDEFINED, __func__, [&] { return Find<TensorDesc>(desc)->type; });
}

aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc) {
  return CallOr(ACL_FORMAT_UNDEFINED, __func__, [&] { return Find<TensorDesc>(desc)->format; });
}

size_t aclGetTensorDescSize(const aclTensorDesc* desc) {
  return CallOr<size_t>(0, __func__, [&] { return Find<TensorDesc>(desc)->ByteSize(); });
}

size_t aclGetTensorDescElementCount(const aclTensorDesc* desc) {
  return CallOr<size_t>(0, __func__, [&] { return Find<TensorDesc>(desc)->ElementCount(); });
}

size_t aclGetTensorDescNumDims(const aclTensorDesc* desc) {
  return CallOr<size_t>(0, __func__, [&] {
    const auto found = Find<TensorDesc>(desc);
    return found->dims == Dims{kUnknownRank} ? ACL_UNKNOWN_RANK : found->dims.size();
  });
}

int64_t aclGetTensorDescDim(const aclTensorDesc* desc, size_t index) {
  return CallOr<int64_t>(-1, __func__, [&] { return DimAt(desc, index); });
}

aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t index, int64_t* dim) {
  return Call(__func__, [&] { Required(dim, "dim") = DimAt(desc, index); });
}

const char* aclGetTensorDescName(aclTensorDesc* desc) {
  return CallOr("", __func__, [&] { return Find<TensorDesc>(desc)->name.c_str(); });
}

void aclSetTensorDescName(aclTensorDesc* desc, const char* name) {
  Call(__func__, [&] { Find<TensorDesc>(desc)->name = &Required(name, "name"); });
}

aclError aclSetTensorFormat(aclTensorDesc* desc, aclFormat format) {
  return Call(__func__, [&] { Find<TensorDesc>(desc)->format = format; });
}

aclError aclSetTensorShape(aclTensorDesc* desc, int rank, const int64_t* dims) {
  return Call(__func__, [&] { Find<TensorDesc>(desc)->dims = DimsFrom(rank, dims); });
}

aclError aclSetTensorShapeRange(aclTensorDesc* desc, size_t count, int64_t ranges[][2]) {
  return Call(__func__, [&] {
    RequireIndex(count, ACL_MAX_DIM_CNT + 1, "possible counts of ranges");
    if (count > 0) RequirePointer(ranges, "ranges");
    Dims ends;
    for (size_t i = 0; i < count; ++i) ends.insert(ends.end(), ranges[i], ranges[i] + 2);
    Find<TensorDesc>(desc)->ranges = ends;
  });
}

aclError aclSetTensorConst(aclTensorDesc* desc, void* data, size_t size) {
  return Call(__func__, [&] {
    RequirePointer(data, "data");
    const auto bytes = std::static_pointer_cast<char>(Pin(data, size, "data"));
    Find<TensorDesc>(desc)->constant = std::make_shared<std::string>(bytes.get(), size);
  });
}

aclmdlDataset* aclmdlCreateDataset() {
  return CallOr<aclmdlDataset*>(
      nullptr, __func__, [] { return NewHandle<aclmdlDataset>(std::make_shared<Dataset>()); });
}

aclError aclmdlDestroyDataset(const aclmdlDataset* dataset) {
  return Call(__func__, [&] { Release<Dataset>(dataset); });
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer) {
  return Call(__func__, [&] {
    Find<DataBuffer>(buffer);
    Find<Dataset>(dataset)->slots.push_back({buffer});
  });
}

size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset* dataset) {
  return CallOr<size_t>(0, __func__, [&] { return Find<Dataset>(dataset)->slots.size(); });
}

aclDataBuffer* aclmdlGetDatasetBuffer(const aclmdlDataset* dataset, size_t index) {
  return CallOr<aclDataBuffer*>(nullptr, __func__,
                                [&] { return Find<Dataset>(dataset)->at(index).buffer; });
}

aclError aclmdlSetDatasetTensorDesc(aclmdlDataset* dataset, aclTensorDesc* desc, size_t index) {
  return Call(__func__, [&] {
    const auto given = Find<TensorDesc>(desc);
    Rebind(Find<Dataset>(dataset)->DescAt(index), *given);
  });
}

aclTensorDesc* aclmdlGetDatasetTensorDesc(const aclmdlDataset* dataset, size_t index) {
  return CallOr<aclTensorDesc*>(nullptr, __func__,
                                [&] { return Find<Dataset>(dataset)->at(index).desc; });
}

}  // extern "C"
}  // namespace openatc::acl
