// What a shape function sees, in TensorFlow's C++ form. The C calls are written over it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "itex/core/utils/op_kernel_construction.h"
#include "itex/core/utils/plugin_tensor.h"

namespace itex {
namespace shape_inference {

class DimensionHandle {
 public:
  DimensionHandle() = default;  // not known
  explicit DimensionHandle(int64_t size) : size_(size < 0 ? -1 : size) {}
  int64_t size() const { return size_; }

 private:
  int64_t size_ = -1;
};

struct DimensionOrConstant : DimensionHandle {
  DimensionOrConstant(DimensionHandle dim) : DimensionHandle(dim) {}
  DimensionOrConstant(int64_t size) : DimensionHandle(size) {}
};

class ShapeHandle {
 public:
  ShapeHandle() = default;  // of unknown rank
  // -1 for a size that is not known.
  explicit ShapeHandle(std::vector<int64_t> sizes) : has_rank_(true), sizes_(std::move(sizes)) {}

  int rank() const { return has_rank_ ? static_cast<int>(sizes_.size()) : -1; }
  const std::vector<int64_t>& sizes() const { return sizes_; }

 private:
  bool has_rank_ = false;
  std::vector<int64_t> sizes_;
};

// A result may be one of the operands. A negative axis counts from the end.
class InferenceContext {
 public:
  enum : int { kUnknownDim = -1, kUnknownRank = -1 };

  explicit InferenceContext(const openatc::OpContext& rule)
      : rule_(rule), outputs_(rule.num_outputs()) {}

  int num_inputs() const { return static_cast<int>(rule_.num_inputs()); }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  ShapeHandle input(int64_t index) const {
    const openatc::OpTensor tensor = Input(index);
    return tensor.rank() < 0 ? ShapeHandle() : ShapeHandle(tensor.dims());
  }
  Status input(const std::string& name, std::vector<ShapeHandle>* result) const {
    const std::pair<size_t, size_t> range = rule_.input_range(name.c_str());
    if (range.first == range.second) return errors::NotFound("there is no input ", name);
    result->clear();
    for (size_t i = range.first; i < range.second; ++i) result->push_back(input(i));
    return Status::OK();
  }
  // Null while its values are not known. The function is called again when they are.
  const Tensor* input_tensor(int index) {
    const openatc::OpTensor tensor = Input(index);
    const void* values = openatc_context_input_values(rule_.handle(), static_cast<size_t>(index));
    if (values == nullptr) return nullptr;
    tensors_.emplace_back(internal::TypeNumbered(tensor.dtype()), TensorShape(tensor.dims()),
                          const_cast<void*>(values), true);
    return &tensors_.back();
  }
  ShapeHandle output(int index) const { return outputs_[Output(index)]; }
  void set_output(int index, const ShapeHandle& shape) { outputs_[Output(index)] = shape; }
  template <typename T>
  Status GetAttr(const std::string& name, T* result) const {
    return OpKernelConstruction(rule_).GetAttr(name, result);
  }

  static int Rank(const ShapeHandle& shape) { return shape.rank(); }
  static bool RankKnown(const ShapeHandle& shape) { return shape.rank() >= 0; }
  static int64_t Value(DimensionOrConstant dim) { return dim.size(); }
  static bool ValueKnown(DimensionOrConstant dim) { return dim.size() >= 0; }
  static bool FullyDefined(const ShapeHandle& shape) {
    return RankKnown(shape) && std::count(shape.sizes().begin(), shape.sizes().end(), -1) == 0;
  }
  // One that is out of range is not known.
  static DimensionHandle Dim(const ShapeHandle& shape, int64_t axis) {
    if (axis < -shape.rank() || axis >= shape.rank()) return {};
    return DimensionHandle(shape.sizes()[axis < 0 ? axis + shape.rank() : axis]);
  }
  static DimensionHandle NumElements(const ShapeHandle& shape) {
    DimensionHandle count(RankKnown(shape) ? 1 : -1);
    for (const int64_t size : shape.sizes()) {
      if (!Multiply(count, size, &count).ok()) return {};
    }
    return count;
  }
  static std::string DebugString(DimensionHandle dim) {
    return ValueKnown(dim) ? std::to_string(dim.size()) : "?";
  }
  static std::string DebugString(const ShapeHandle& shape) {
    std::string text;
    for (const int64_t size : shape.sizes()) {
      text += (text.empty() ? "" : ",") + DebugString(DimensionHandle(size));
    }
    return RankKnown(shape) ? "[" + text + "]" : "?";
  }

  static DimensionHandle MakeDim(DimensionOrConstant dim) { return dim; }
  static DimensionHandle UnknownDim() { return {}; }
  static ShapeHandle MakeShape(const std::vector<DimensionHandle>& dims) {
    std::vector<int64_t> sizes(dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) sizes[axis] = dims[axis].size();
    return ShapeHandle(sizes);
  }
  static ShapeHandle MakeShape(std::initializer_list<DimensionOrConstant> dims) {
    return MakeShape(std::vector<DimensionHandle>(dims.begin(), dims.end()));
  }
  static ShapeHandle UnknownShape() { return {}; }
  static ShapeHandle UnknownShapeOfRank(int64_t rank) {
    return rank < 0 ? ShapeHandle() : ShapeHandle(std::vector<int64_t>(rank, -1));
  }
  static ShapeHandle Scalar() { return UnknownShapeOfRank(0); }
  static ShapeHandle Vector(DimensionOrConstant size) { return MakeShape({size}); }
  static ShapeHandle Matrix(DimensionOrConstant rows, DimensionOrConstant columns) {
    return MakeShape({rows, columns});
  }
  static Status MakeShapeFromTensorShape(const TensorShape& shape, ShapeHandle* result) {
    return Give(ShapeHandle(shape.dim_sizes()), result);
  }
  // From the values of an input of int32 or int64.
  Status MakeShapeFromShapeTensor(int index, ShapeHandle* result) {
    ShapeHandle list;
    TF_RETURN_IF_ERROR(WithRank(input(index), 1, &list));
    TF_RETURN_IF_ERROR(CheckRank(std::max<int64_t>(list.sizes()[0], 0)));
    std::vector<int64_t> sizes;
    if (!ReadSizes(index, &sizes)) return Give(UnknownShapeOfRank(list.sizes()[0]), result);
    for (const int64_t size : sizes) {
      if (size < -1) return errors::InvalidArgument("input ", index, " has the size ", size);
    }
    return Give(ShapeHandle(sizes), result);
  }
  Status MakeDimForScalarInput(int index, DimensionHandle* result) {
    ShapeHandle scalar;
    TF_RETURN_IF_ERROR(WithRank(input(index), 0, &scalar));
    std::vector<int64_t> sizes;
    if (!ReadSizes(index, &sizes)) return Give(UnknownDim(), result);
    if (sizes[0] < 0) return errors::InvalidArgument("input ", index, " is the size ", sizes[0]);
    return Give(DimensionHandle(sizes[0]), result);
  }

  static Status WithRank(const ShapeHandle& shape, int64_t rank, ShapeHandle* result) {
    TF_RETURN_IF_ERROR(CheckRank(shape, shape.rank() == rank, "", rank));
    return Give(RankKnown(shape) ? shape : UnknownShapeOfRank(rank), result);
  }
  static Status WithRankAtLeast(const ShapeHandle& shape, int64_t rank, ShapeHandle* result) {
    TF_RETURN_IF_ERROR(CheckRank(shape, shape.rank() >= rank, "at least ", rank));
    return Give(shape, result);
  }
  static Status WithRankAtMost(const ShapeHandle& shape, int64_t rank, ShapeHandle* result) {
    TF_RETURN_IF_ERROR(CheckRank(shape, shape.rank() <= rank, "at most ", rank));
    return Give(shape, result);
  }
  static Status WithValue(DimensionHandle dim, int64_t size, DimensionHandle* result) {
    return Merge(dim, DimensionHandle(size), result);
  }
  static Status Merge(DimensionHandle a, DimensionHandle b, DimensionHandle* result) {
    if (ValueKnown(a) && ValueKnown(b) && a.size() != b.size()) {
      return errors::InvalidArgument("the sizes ", a.size(), " and ", b.size(), " must be equal");
    }
    return Give(ValueKnown(a) ? a : b, result);
  }
  static Status Merge(const ShapeHandle& a, const ShapeHandle& b, ShapeHandle* result) {
    if (!RankKnown(a) || !RankKnown(b)) return Give(RankKnown(a) ? a : b, result);
    std::vector<DimensionHandle> dims(a.sizes().size());
    bool agree = a.rank() == b.rank();
    for (int axis = 0; agree && axis < a.rank(); ++axis) {
      agree = Merge(Dim(a, axis), Dim(b, axis), &dims[axis]).ok();
    }
    if (agree) return Give(MakeShape(dims), result);
    return errors::InvalidArgument("the shapes ", DebugString(a), " and ", DebugString(b),
                                   " must be equal");
  }

  static Status Subshape(const ShapeHandle& shape, int64_t start, ShapeHandle* result) {
    return Subshape(shape, start, INT64_MAX, result);
  }
  // Bounds past the last axis stand for the end.
  static Status Subshape(const ShapeHandle& shape, int64_t start, int64_t end,
                         ShapeHandle* result) {
    if (!RankKnown(shape)) return Give(shape, result);
    const int64_t rank = shape.rank();
    const int64_t first = start < 0 ? start + rank : std::min(start, rank);
    const int64_t last = end < 0 ? end + rank : std::min(end, rank);
    if (first < 0 || last < first) {
      return errors::InvalidArgument("the shape ", DebugString(shape), " has no axes from ", start,
                                     " to ", end);
    }
    const auto sizes = shape.sizes().begin();
    return Give(ShapeHandle(std::vector<int64_t>(sizes + first, sizes + last)), result);
  }
  static Status Concatenate(const ShapeHandle& a, const ShapeHandle& b, ShapeHandle* result) {
    if (!RankKnown(a) || !RankKnown(b)) return Give(UnknownShape(), result);
    std::vector<int64_t> sizes = a.sizes();
    sizes.insert(sizes.end(), b.sizes().begin(), b.sizes().end());
    return Give(ShapeHandle(sizes), result);
  }
  static Status ReplaceDim(const ShapeHandle& shape, int64_t axis, DimensionHandle dim,
                           ShapeHandle* result) {
    if (!RankKnown(shape)) return Give(shape, result);
    if (axis < -shape.rank() || axis >= shape.rank()) {
      return errors::InvalidArgument("the shape ", DebugString(shape), " has no axis ", axis);
    }
    std::vector<int64_t> sizes = shape.sizes();
    sizes[axis < 0 ? axis + shape.rank() : axis] = dim.size();
    return Give(ShapeHandle(sizes), result);
  }

  static Status Add(DimensionHandle a, DimensionOrConstant b, DimensionHandle* result) {
    int64_t sum = 0;
    const bool fits = !__builtin_add_overflow(a.size(), b.size(), &sum);
    return Give(a, " + ", b, fits, sum, result);
  }
  static Status Subtract(DimensionHandle a, DimensionOrConstant b, DimensionHandle* result) {
    int64_t rest = 0;
    const bool fits = !__builtin_sub_overflow(a.size(), b.size(), &rest) && rest >= 0;
    return Give(a, " - ", b, fits, rest, result);
  }
  static Status Multiply(DimensionHandle a, DimensionOrConstant b, DimensionHandle* result) {
    if (a.size() == 0 || b.size() == 0) return Give(DimensionHandle(0), result);
    int64_t product = 0;
    const bool fits = !__builtin_mul_overflow(a.size(), b.size(), &product);
    return Give(a, " * ", b, fits, product, result);
  }
  static Status Divide(DimensionHandle a, DimensionOrConstant b, bool must_be_even,
                       DimensionHandle* result) {
    const bool fits = b.size() > 0 && (!must_be_even || a.size() % b.size() == 0);
    const int64_t quotient = fits ? a.size() / b.size() : 0;
    return Give(a, " / ", b, fits, quotient, result);
  }
  static Status Min(DimensionHandle a, DimensionOrConstant b, DimensionHandle* result) {
    const bool has_zero = a.size() == 0 || b.size() == 0;
    return Give(DimensionHandle(has_zero ? 0 : std::min(a.size(), b.size())), result);
  }
  static Status Max(DimensionHandle a, DimensionOrConstant b, DimensionHandle* result) {
    const bool is_known = ValueKnown(a) && ValueKnown(b);
    return Give(DimensionHandle(is_known ? std::max(a.size(), b.size()) : -1), result);
  }

  // For the adapter: tells the compiler what the function has set.
  void DeclareOutputs() const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (RankKnown(outputs_[i])) rule_.SetOutput(i, outputs_[i].sizes());
    }
  }

 private:
  openatc::OpTensor Input(int64_t index) const {
    if (index < 0) throw std::out_of_range(strings::StrCat("the node has no input ", index));
    return rule_.input(static_cast<size_t>(index));
  }
  size_t Output(int index) const {
    if (index >= 0 && index < num_outputs()) return static_cast<size_t>(index);
    throw std::out_of_range(strings::StrCat("the node has no output ", index));
  }
  bool ReadSizes(int index, std::vector<int64_t>* sizes) {
    const Tensor* tensor = input_tensor(index);
    for (int64_t i = 0; tensor != nullptr && i < tensor->NumElements(); ++i) {
      sizes->push_back(tensor->dtype() == DT_INT32 ? tensor->flat<int32>()(i)
                                                   : tensor->flat<int64>()(i));
    }
    return tensor != nullptr;
  }

  static Status CheckRank(int64_t rank) {
    constexpr int64_t kMaxRank = 254;  // TensorFlow's
    if (rank >= 0 && rank <= kMaxRank) return Status::OK();
    return errors::InvalidArgument("no shape has the rank ", rank);
  }
  static Status CheckRank(const ShapeHandle& shape, bool fits, const char* bound, int64_t rank) {
    TF_RETURN_IF_ERROR(CheckRank(rank));
    if (fits || !RankKnown(shape)) return Status::OK();
    return errors::InvalidArgument("the shape ", DebugString(shape), " must have ", bound, rank,
                                   " axes");
  }

  template <typename Handle>
  static Status Give(Handle value, Handle* result) {
    *result = std::move(value);
    return Status::OK();
  }
  // The result of arithmetic, which is known only if both operands are.
  static Status Give(DimensionHandle a, const char* sign, DimensionHandle b, bool fits,
                     int64_t size, DimensionHandle* result) {
    if (!ValueKnown(a) || !ValueKnown(b)) return Give(UnknownDim(), result);
    if (!fits) return errors::InvalidArgument(a.size(), sign, b.size(), " is not a size");
    return Give(DimensionHandle(size), result);
  }

  openatc::OpContext rule_;
  std::vector<ShapeHandle> outputs_;
  std::deque<Tensor> tensors_;
};

}  // namespace shape_inference
}  // namespace itex
