// How close reduced-precision results are to float32's.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/data/datum.h"

namespace openatc {

// Sums over any number of pairs of results.
class Similarity {
 public:
  // One for each of a run's samples, along the first axis that has their number. Where the results
  // have no such axis, one for the run.
  static std::vector<Similarity> BySample(const Datum& actual, const Datum& expected,
                                          int64_t samples);

  void Add(const Datum& actual, const Datum& expected);
  void Add(const Similarity& other);

  // The cosine between all the floats, times the share of the elements that are comparable. An
  // integer, a string or an infinity is so if it is equal, and nothing is where shapes differ.
  double Cosine() const;
  // The length of the difference over that of the expected floats. The cosine is blind to scale.
  double RelativeError() const;
  bool has_floats() const { return floats_ > 0; }

 private:
  void AddElements(const Tensor& actual, const Tensor& expected, int64_t first, int64_t count);

  double product_ = 0;
  double actual_squares_ = 0;
  double expected_squares_ = 0;
  double error_squares_ = 0;
  int64_t floats_ = 0;
  int64_t elements_ = 0;
  int64_t mismatches_ = 0;
};

}  // namespace openatc
