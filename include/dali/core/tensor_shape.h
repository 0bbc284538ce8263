// The shape of a sample, and the shapes of a batch. They live on the host.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <ostream>
#include <type_traits>
#include <utility>
#include <vector>

#include "dali/core/error_handling.h"

namespace OPENATC_DALI_NAMESPACE {

constexpr int DynamicDimensions = -1;

template <typename Iterator>
int64_t volume(Iterator begin, Iterator end) {
  int64_t product = 1;
  for (; begin != end; ++begin) product *= *begin;
  return product;
}

template <typename Extents>
auto volume(const Extents& extents) -> decltype(std::begin(extents), int64_t()) {
  return volume(std::begin(extents), std::end(extents));
}

template <int ndim = DynamicDimensions>
class TensorShape {
 public:
  using value_type = int64_t;

  TensorShape() : extents_(ndim < 0 ? 0 : ndim) {}
  template <typename First, typename... Rest,
            typename = typename std::enable_if<std::is_integral<First>::value>::type>
  TensorShape(First first, Rest... rest)
      : TensorShape(
            std::vector<int64_t>{static_cast<int64_t>(first), static_cast<int64_t>(rest)...}) {}
  TensorShape(std::vector<int64_t> extents) : extents_(std::move(extents)) {
    if (ndim >= 0 && size() != ndim) detail::Fail("the shape ", *this, " is not of rank ", ndim);
  }
  template <typename Iterator, typename = decltype(*std::declval<Iterator>())>
  TensorShape(Iterator begin, Iterator end) : TensorShape(std::vector<int64_t>(begin, end)) {}
  template <int other>
  TensorShape(const TensorShape<other>& shape) : TensorShape(shape.begin(), shape.end()) {}

  int size() const { return static_cast<int>(extents_.size()); }
  int sample_dim() const { return size(); }
  bool empty() const { return extents_.empty(); }
  int64_t num_elements() const { return volume(extents_); }
  void resize(int rank) { extents_.resize(static_cast<size_t>(rank)); }

  int64_t& operator[](int axis) { return extents_[Checked(axis)]; }
  const int64_t& operator[](int axis) const { return extents_[Checked(axis)]; }
  int64_t* data() { return extents_.data(); }
  const int64_t* data() const { return extents_.data(); }
  int64_t* begin() { return data(); }
  int64_t* end() { return data() + size(); }
  const int64_t* begin() const { return data(); }
  const int64_t* end() const { return data() + size(); }

  TensorShape<> first(int count) const { return {begin(), begin() + CheckedCount(count)}; }
  TensorShape<> last(int count) const { return {end() - CheckedCount(count), end()}; }
  template <int count>
  TensorShape<count> first() const {
    return first(count);
  }
  template <int count>
  TensorShape<count> last() const {
    return last(count);
  }
  template <int rank>
  TensorShape<rank> to_static() const {
    return *this;
  }

  friend std::ostream& operator<<(std::ostream& out, const TensorShape& shape) {
    out << "[";
    for (int axis = 0; axis < shape.size(); ++axis) out << (axis > 0 ? "," : "") << shape[axis];
    return out << "]";
  }

 private:
  size_t Checked(int axis) const {
    if (axis < 0 || axis >= size()) {
      detail::Fail("the shape ", *this, " has no axis ", axis,
                   "; a sample is the model's tensor without its first axis");
    }
    return static_cast<size_t>(axis);
  }
  size_t CheckedCount(int count) const { return count == 0 ? 0 : Checked(count - 1) + 1; }

  std::vector<int64_t> extents_;
};

template <int left, int right>
bool operator==(const TensorShape<left>& a, const TensorShape<right>& b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin());
}
template <int left, int right>
bool operator!=(const TensorShape<left>& a, const TensorShape<right>& b) {
  return !(a == b);
}

template <int left, int right>
TensorShape<> shape_cat(const TensorShape<left>& a, const TensorShape<right>& b) {
  std::vector<int64_t> extents(a.begin(), a.end());
  extents.insert(extents.end(), b.begin(), b.end());
  return extents;
}
template <int ndim>
TensorShape<> shape_cat(const TensorShape<ndim>& shape, int64_t inner) {
  return shape_cat(shape, TensorShape<>(inner));
}
template <int ndim>
TensorShape<> shape_cat(int64_t outer, const TensorShape<ndim>& shape) {
  return shape_cat(TensorShape<>(outer), shape);
}

template <int ndim = DynamicDimensions>
class TensorListShape {
 public:
  TensorListShape() = default;
  explicit TensorListShape(int samples, int rank = ndim < 0 ? 0 : ndim) { resize(samples, rank); }
  TensorListShape(std::vector<TensorShape<ndim>> shapes) : shapes_(std::move(shapes)) {}
  TensorListShape(std::initializer_list<TensorShape<ndim>> shapes) : shapes_(shapes) {}
  template <int other>
  TensorListShape(const TensorListShape<other>& list) {
    for (int i = 0; i < list.size(); ++i) shapes_.emplace_back(list[i]);
  }

  int num_samples() const { return static_cast<int>(shapes_.size()); }
  int size() const { return num_samples(); }
  bool empty() const { return shapes_.empty(); }
  int sample_dim() const { return empty() ? (ndim < 0 ? 0 : ndim) : shapes_[0].size(); }
  int64_t num_elements() const {
    int64_t total = 0;
    for (const TensorShape<ndim>& shape : shapes_) total += volume(shape);
    return total;
  }
  void resize(int samples) { resize(samples, sample_dim()); }
  void resize(int samples, int rank) {
    shapes_.resize(static_cast<size_t>(samples));
    for (TensorShape<ndim>& shape : shapes_) shape.resize(rank);
  }

  TensorShape<ndim> operator[](int64_t sample) const { return tensor_shape_span(sample); }
  template <int rank = ndim>
  TensorShape<rank> tensor_shape(int64_t sample) const {
    return tensor_shape_span(sample);
  }
  int64_t tensor_size(int64_t sample) const { return volume(tensor_shape_span(sample)); }
  const TensorShape<ndim>& tensor_shape_span(int64_t sample) const {
    return shapes_[Checked(sample)];
  }
  // DALI's callers keep this in an `auto`, and write through it.
  class Span {
   public:
    explicit Span(TensorShape<ndim>& shape) : shape_(&shape) {}
    int64_t& operator[](int axis) const { return (*shape_)[axis]; }
    int size() const { return shape_->size(); }
    int64_t* data() const { return shape_->data(); }
    int64_t* begin() const { return shape_->begin(); }
    int64_t* end() const { return shape_->end(); }
    operator const TensorShape<ndim>&() const { return *shape_; }

   private:
    TensorShape<ndim>* shape_;
  };
  Span tensor_shape_span(int64_t sample) { return Span(shapes_[Checked(sample)]); }
  void set_tensor_shape(int64_t sample, const TensorShape<ndim>& shape) {
    shapes_[Checked(sample)] = shape;
  }
  template <int rank>
  TensorListShape<rank> to_static() const {
    return *this;
  }

  friend bool operator==(const TensorListShape& a, const TensorListShape& b) {
    return a.shapes_ == b.shapes_;
  }
  friend bool operator!=(const TensorListShape& a, const TensorListShape& b) { return !(a == b); }
  friend std::ostream& operator<<(std::ostream& out, const TensorListShape& list) {
    out << "{";
    for (int i = 0; i < list.size(); ++i) out << (i > 0 ? ", " : "") << list[i];
    return out << "}";
  }

 private:
  size_t Checked(int64_t sample) const {
    if (sample < 0 || sample >= size()) detail::Fail("no sample ", sample, " among ", size());
    return static_cast<size_t>(sample);
  }

  std::vector<TensorShape<ndim>> shapes_;
};

template <int ndim = DynamicDimensions>
TensorListShape<ndim> uniform_list_shape(
    int samples, const typename std::common_type<TensorShape<ndim>>::type& shape) {
  return std::vector<TensorShape<ndim>>(static_cast<size_t>(samples), shape);
}

template <int ndim>
bool is_uniform(const TensorListShape<ndim>& list) {
  for (int i = 1; i < list.size(); ++i) {
    if (list.tensor_shape_span(i) != list.tensor_shape_span(0)) return false;
  }
  return true;
}

}  // namespace OPENATC_DALI_NAMESPACE
