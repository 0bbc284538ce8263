// The sizes of a tensor: as far as they are known (Shape), and for certain (Dims).
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "base/status.h"
#include "graph/shapes/dim.h"

namespace openatc {

using llvm::ArrayRef;
using llvm::MutableArrayRef;
using llvm::SmallVector;

using Dims = SmallVector<int64_t, 6>;
using DimsRef = ArrayRef<int64_t>;
using DimList = SmallVector<Dim, 8>;

int64_t Product(DimsRef dims);
Dims RowMajorStrides(DimsRef dims);  // in elements
std::string ToString(DimsRef dims);  // "[1,3,224,224]"

// Turns an axis in [-rank, rank) into one in [0, rank).
Result<int> NormalizeAxis(int64_t axis, int rank);
// The same for a list, in which no axis may come twice. Keeps the order.
Result<Dims> NormalizeAxes(DimsRef axes, int rank);

class Shape {
 public:
  Shape() = default;  // a scalar
  Shape(std::initializer_list<Dim> dims) : dims_(dims) {}
  explicit Shape(ArrayRef<Dim> dims) : dims_(dims.begin(), dims.end()) {}
  explicit Shape(DimsRef dims) : dims_(dims.begin(), dims.end()) {}
  static Shape Unranked();
  static Shape OfRank(int rank);  // every dim unknown

  bool has_rank() const { return has_rank_; }
  int rank() const { return has_rank_ ? static_cast<int>(dims_.size()) : -1; }
  // A negative axis counts from the end. An axis that is not there gives unknown.
  Dim operator[](int64_t axis) const;
  void Set(int64_t axis, Dim dim);
  void push_back(Dim dim) { dims_.push_back(dim); }
  ArrayRef<Dim> dims() const { return dims_; }
  const Dim* begin() const { return dims_.begin(); }
  const Dim* end() const { return dims_.end(); }

  bool is_static() const;  // the rank and every dim are constant
  Dims ToDims() const;     // of a static shape
  Dim NumElements() const;

  // These clamp to the rank, and keep an unranked shape unranked.
  Shape Slice(int begin, int end) const;
  Shape DropFront(int count) const { return Slice(count, rank()); }
  Shape DropBack(int count) const { return Slice(0, rank() - count); }
  Shape Append(const Shape& tail) const;

  std::string ToString() const;  // "[batch,3,?]", or "[*]" without a rank

  // Provably equal, as for Dim.
  friend bool operator==(const Shape& a, const Shape& b) {
    return a.has_rank_ && b.has_rank_ && a.dims_ == b.dims_;
  }

 private:
  SmallVector<Dim, 5> dims_;
  bool has_rank_ = true;
};

bool ProvablyDiffer(const Shape& a, const Shape& b);
// NumPy's rule.
Result<Shape> Broadcast(const Shape& a, const Shape& b);
// What is certain of a value that has either shape.
Shape Either(const Shape& a, const Shape& b);

}  // namespace openatc

template <>
struct fmt::formatter<openatc::Shape> : openatc::ToStringFormatter {};
