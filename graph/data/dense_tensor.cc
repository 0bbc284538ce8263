#include "graph/data/dense_tensor.h"

#include <algorithm>
#include <cstdlib>
#include <forward_list>
#include <new>

#include "base/memory_limit.h"
#include "base/red_zones.h"
#include "graph/data/allocator.h"
#include "graph/data/buffer_pool.h"
#include "graph/data/scalar.h"
#include "graph/ir/compile_budget.h"
#include "graph/ir/limits.h"

namespace openatc {
namespace {

// Smaller blocks are not counted, since the limit on nodes bounds them.
constexpr size_t kMinCountedBytes = 1024;

// For data that is in memory already: running out here is like running out in any container.
Tensor AllocateOrThrow(DType dtype, DimsRef dims) {
  Result<Tensor> tensor = Tensor::Allocate(dtype, dims);
  if (!tensor.ok()) throw std::bad_alloc();
  return *std::move(tensor);
}

void CopyElements(const void* data, Tensor& target) {
  if (target.size() > 0) std::memcpy(target.raw(), data, target.bytes());
  target.OwnStrings();
}

// `held` is kept for as long as the memory.
Result<std::shared_ptr<void>> AllocateFromHeap(size_t bytes, const std::shared_ptr<void>& held) {
  MemoryReservation reserved;
  if (bytes >= kMinCountedBytes) {
    ASSIGN_OR_RETURN(reserved, MemoryReservation::Make(bytes));
  }
  const size_t padded = (bytes / kTensorAlignment + 1) * kTensorAlignment;
  void* memory = padded > bytes ? std::aligned_alloc(kTensorAlignment, padded) : nullptr;
  if (memory == nullptr) {
    return Error(Code::kOutOfMemory, "cannot allocate {} bytes", bytes)
        .Fix("use smaller inputs, or give the process more memory");
  }
  UseOnlyFirst(bytes, memory);
  return std::shared_ptr<void>(
      memory, [held, reserved = std::move(reserved)](void* block) { std::free(block); });
}

}  // namespace

struct Tensor::StringStore {
  std::shared_ptr<void> views;
  std::forward_list<std::string> text;
  MemoryReservation reserved;
  bool is_complete = false;  // every view points into `text`
};

Result<size_t> ByteSize(DType dtype, DimsRef dims) {
  RETURN_IF_ERROR(CheckRank(std::ssize(dims)));
  uint64_t bytes = SizeOf(dtype);
  bool overflows = false;
  for (const int64_t dim : dims) {
    if (dim < 0) {
      return Invalid("shape {} has a negative size", ToString(dims))
          .Fix("check the input shapes against the node's attributes");
    }
    overflows |= __builtin_mul_overflow(bytes, dim, &bytes);
  }
  if (llvm::is_contained(dims, 0)) return 0;
  if (overflows || bytes > kMaxTensorBytes) {
    return Error(Code::kOutOfMemory, "a tensor {}{} is too large to hold: the limit is {} TiB",
                 dtype, ToString(dims), kMaxTensorBytes >> 40)
        .Fix("check the input shapes, and the values that this shape is computed from");
  }
  return bytes;
}

Result<std::shared_ptr<void>> AllocateBytes(size_t bytes) {
  if (ScopedAllocator* allocator = ScopedAllocator::Current()) return allocator->Allocate(bytes);
  std::shared_ptr<void> held;
  if (bytes >= kMinCountedBytes) {
    ASSIGN_OR_RETURN(held, CompileBudget::Hold(bytes));
  }
  return BufferPool::EvenIfIdleMustGo([&] { return AllocateFromHeap(bytes, held); });
}

Result<Tensor> Tensor::Allocate(DType dtype, DimsRef dims) {
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
  ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateBytes(bytes));
  Tensor tensor = View(dtype, dims, memory.get(), memory);
  if (dtype == DType::kString) {
    std::uninitialized_fill_n(tensor.raw<std::string_view>(), tensor.size(), "");
    auto store = std::make_shared<StringStore>();
    store->views = std::move(memory);
    tensor.strings_ = store.get();
    tensor.owner_ = std::move(store);
  }
  return tensor;
}

Result<Tensor> Tensor::Zeros(DType dtype, DimsRef dims) {
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype, dims));
  if (dtype != DType::kString) std::memset(tensor.raw(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::View(DType dtype, DimsRef dims, const void* data,
                    std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.dims_.assign(dims.begin(), dims.end());
  tensor.size_ = Product(dims);
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::Copy(DType dtype, DimsRef dims, const void* data) {
  Tensor tensor = AllocateOrThrow(dtype, dims);
  CopyElements(data, tensor);
  return tensor;
}

Tensor Tensor::OfInts(DimsRef values) {
  return Of<int64_t>({static_cast<int64_t>(values.size())}, values);
}

Tensor Tensor::OfStrings(DimsRef dims, ArrayRef<std::string> values) {
  return Of<std::string_view>(dims, std::vector<std::string_view>(values.begin(), values.end()));
}

Tensor Tensor::Scalar(DType dtype, double value) {
  Tensor tensor = AllocateOrThrow(dtype, {});
  if (kRealTypes.Has(dtype)) {
    WriteDouble(dtype, tensor.raw(), 0, value);
  } else if (dtype != DType::kString) {
    std::memset(tensor.raw(), 0, tensor.bytes());
    if (dtype == DType::kC64) *tensor.raw<float>() = static_cast<float>(value);
    if (dtype == DType::kC128) *tensor.raw<double>() = value;
  }
  return tensor;
}

double Tensor::DoubleAt(int64_t index) const { return ReadDouble(dtype_, data_, index); }
int64_t Tensor::IntAt(int64_t index) const { return ReadInt(dtype_, data_, index); }

Dims Tensor::ToInts() const {
  Dims values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = IntAt(i);
  return values;
}

std::vector<double> Tensor::ToDoubles() const {
  std::vector<double> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = DoubleAt(i);
  return values;
}

void Tensor::SetString(int64_t index, std::string_view text) {
  CHECK_THAT(strings_ != nullptr);
  raw<std::string_view>()[index] = strings_->text.emplace_front(text);
}

void Tensor::OwnStrings() {
  if (strings_ == nullptr || strings_->is_complete) return;
  const MutableArrayRef<std::string_view> views(raw<std::string_view>(), size_);
  // Many views of one long string can come to any size.
  size_t length = 0;
  for (const std::string_view view : views) length += view.size();
  if (length >= kMinCountedBytes) {
    auto reserved = BufferPool::EvenIfIdleMustGo([&] { return MemoryReservation::Make(length); });
    if (!reserved.ok()) throw std::bad_alloc();
    strings_->reserved = *std::move(reserved);
  }
  std::forward_list<std::string> text(1);
  text.front().reserve(length);
  for (const std::string_view view : views) text.front() += view;
  const char* next = text.front().data();
  for (std::string_view& view : views) {
    view = {next, view.size()};
    next += view.size();
  }
  strings_->text = std::move(text);
  strings_->is_complete = true;
}

Tensor Tensor::Reshaped(DimsRef dims) const {
  CHECK_THAT(Product(dims) == size_);
  Tensor tensor = *this;
  tensor.dims_.assign(dims.begin(), dims.end());
  return tensor;
}

Result<Tensor> Tensor::Clone() const {
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype_, dims_));
  CopyElements(data_, tensor);
  return tensor;
}

Result<Tensor> Tensor::Retained() const {
  if (is_borrowed()) return Clone();
  return *this;
}

bool Tensor::SameAs(const Tensor& other) const {
  if (dtype_ != other.dtype_ || dims_ != other.dims_) return false;
  if (size_ == 0 || data_ == other.data_) return true;
  if (dtype_ == DType::kString)
    return values<std::string_view>() == other.values<std::string_view>();
  return std::memcmp(data_, other.data_, bytes()) == 0;
}

std::string Tensor::TypeText() const { return fmt::format("{}{}", dtype_, ToString(dims_)); }

}  // namespace openatc
