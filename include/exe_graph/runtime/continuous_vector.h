// Views of list attributes. The layout is frozen.
#pragma once

#include <cstddef>

namespace gert {

class ContinuousVector {
 public:
  ContinuousVector() = default;
  ContinuousVector(const void* data, size_t size) : data_(data), size_(size) {}

  size_t GetSize() const { return size_; }
  size_t GetCapacity() const { return size_; }
  const void* GetData() const { return data_; }

 private:
  const void* data_ = nullptr;
  size_t size_ = 0;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
 public:
  using ContinuousVector::ContinuousVector;

  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
  const T* begin() const { return GetData(); }
  const T* end() const { return GetData() + GetSize(); }
};

class ContinuousVectorVector : public TypedContinuousVector<ContinuousVector> {
 public:
  using TypedContinuousVector::TypedContinuousVector;

  const ContinuousVector* Get(size_t index) const {
    return index < GetSize() ? GetData() + index : nullptr;
  }
};

}  // namespace gert
