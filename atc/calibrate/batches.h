// Cuts the arrays of a file, which may hold many samples, into the inputs of single runs.
#pragma once

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "graph/data/datum.h"
#include "om/program.h"

namespace openatc {

class Batches {
 public:
  // `arrays` has one for each input. Fails if no way of cutting them fits the model.
  static Result<Batches> Cut(std::vector<Datum> arrays, const Program& program);

  int64_t size() const { return (rows_ + step_ - 1) / step_; }
  int64_t samples() const { return rows_; }
  int64_t samples_per_run() const { return step_; }
  // In the model's element types. Fails on a value that is not finite.
  Result<std::vector<Datum>> Take(int64_t index) const;

 private:
  explicit Batches(const Program& program) : program_(&program) {}

  Dims RunDims(const Tensor& array) const;
  Status CheckFit() const;
  bool FindStep();

  const Program* program_;
  std::vector<Datum> arrays_;
  // A run takes `step_` of the `rows_` along each array's first axis or, if not cut, all of it.
  bool is_cut_ = false;
  bool drops_axis_ = false;  // each row has the input's whole shape
  int64_t rows_ = 1;
  int64_t step_ = 1;
};

}  // namespace openatc
