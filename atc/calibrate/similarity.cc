#include "atc/calibrate/similarity.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace openatc {
namespace {

int64_t CountElements(const Datum& datum) {
  if (datum.is_tensor()) return datum.tensor().size();
  if (datum.is_none()) return 0;
  int64_t count = 0;
  for (const Datum& item : datum.items()) count += CountElements(item);
  return count;
}

bool AreAlike(const Datum& a, const Datum& b) {
  return a.is_tensor() && b.is_tensor() && a.tensor().dims() == b.tensor().dims();
}

bool ElementsEqual(const Tensor& a, const Tensor& b, int64_t index) {
  if (a.dtype() == DType::kString) {
    return a.values<std::string_view>()[index] == b.values<std::string_view>()[index];
  }
  const size_t size = SizeOf(a.dtype());
  return std::memcmp(a.raw() + (index * size), b.raw() + (index * size), size) == 0;
}

}  // namespace

std::vector<Similarity> Similarity::BySample(const Datum& actual, const Datum& expected,
                                             int64_t samples) {
  const DimsRef dims = AreAlike(actual, expected) ? actual.tensor().dims() : DimsRef();
  const auto* axis = llvm::find(dims, samples);
  std::vector<Similarity> each(axis != dims.end() ? samples : 1);
  if (each.size() == 1) {
    each[0].Add(actual, expected);
    return each;
  }
  const int64_t stride = Product(DimsRef(axis + 1, dims.end()));
  for (int64_t first = 0; first < actual.tensor().size(); first += stride) {
    each[first / stride % samples].AddElements(actual.tensor(), expected.tensor(), first, stride);
  }
  return each;
}

void Similarity::Add(const Datum& actual, const Datum& expected) {
  const auto has_items = [](const Datum& datum) { return !datum.is_tensor() && !datum.is_none(); };
  if (AreAlike(actual, expected)) {
    AddElements(actual.tensor(), expected.tensor(), 0, actual.tensor().size());
  } else if (has_items(actual) && has_items(expected) &&
             actual.items().size() == expected.items().size()) {
    // The keys of a map always agree, which says nothing.
    for (size_t i = actual.is_map() ? 1 : 0; i < actual.items().size(); ++i) {
      Add(actual.items()[i], expected.items()[i]);
    }
  } else {
    const int64_t count = std::max(CountElements(actual), CountElements(expected));
    elements_ += count;
    mismatches_ += count;
  }
}

void Similarity::AddElements(const Tensor& actual, const Tensor& expected, int64_t first,
                             int64_t count) {
  Similarity sums;
  sums.elements_ = count;
  const bool is_single = actual.dtype() == DType::kF32;
  const bool is_float = kFloatTypes.Has(actual.dtype());
  for (int64_t i = first; i < first + count; ++i) {
    if (!is_float) {
      sums.mismatches_ += ElementsEqual(actual, expected, i) ? 0 : 1;
      continue;
    }
    const double a = is_single ? actual.raw<float>()[i] : actual.DoubleAt(i);
    const double e = is_single ? expected.raw<float>()[i] : expected.DoubleAt(i);
    if (std::isfinite(a) && std::isfinite(e)) {
      sums.product_ += a * e;
      sums.actual_squares_ += a * a;
      sums.expected_squares_ += e * e;
      sums.error_squares_ += (a - e) * (a - e);
      ++sums.floats_;
    } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
      ++sums.mismatches_;
    }
  }
  Add(sums);
}

void Similarity::Add(const Similarity& other) {
  product_ += other.product_;
  actual_squares_ += other.actual_squares_;
  expected_squares_ += other.expected_squares_;
  error_squares_ += other.error_squares_;
  floats_ += other.floats_;
  elements_ += other.elements_;
  mismatches_ += other.mismatches_;
}

double Similarity::Cosine() const {
  if (elements_ == 0) return 1;
  const double lengths = std::sqrt(actual_squares_) * std::sqrt(expected_squares_);
  double cosine = error_squares_ == 0 ? 1 : 0;
  if (error_squares_ > 0 && lengths > 0) cosine = std::clamp(product_ / lengths, -1.0, 1.0);
  return cosine * (1 - (static_cast<double>(mismatches_) / static_cast<double>(elements_)));
}

double Similarity::RelativeError() const {
  return error_squares_ == 0 ? 0 : std::sqrt(error_squares_ / expected_squares_);
}

}  // namespace openatc
