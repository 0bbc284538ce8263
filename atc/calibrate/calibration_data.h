// The inputs of the runs that calibrate a model and measure its accuracy.
#pragma once

#include <llvm/ADT/STLExtras.h>

#include <cstdint>
#include <string>
#include <vector>

#include "atc/calibrate/batches.h"
#include "atc/calibrate/data_files.h"
#include "atc/options/options.h"

namespace openatc {

// Holds one file at a time, and reads the files again for each pass over them.
class CalibrationData {
 public:
  struct Run {
    ArrayRef<Datum> inputs;
    int64_t samples;  // along the inputs' first axis
    std::string_view file;
  };
  using Visitor = llvm::function_ref<Status(const Run&)>;

  // Checks every file, so that a bad one fails before any long work. Both must outlive this.
  static Result<CalibrationData> Open(const Program& program, const CompileOptions& options);

  int64_t samples() const { return samples_; }
  int64_t runs() const { return runs_; }

  // Visits up to `limit` runs, evenly spread, under a progress bar. Errors name the file.
  Status ForEach(const std::string& label, int64_t limit, Visitor visit) const;

 private:
  CalibrationData(const Program& program, const CompileOptions& options)
      : program_(&program), options_(&options) {}

  Result<Batches> Read(const FileGroup& group) const;
  Result<Datum> ReadArray(const std::string& path, size_t input) const;

  const Program* program_;
  const CompileOptions* options_;
  std::vector<FileGroup> groups_;
  std::vector<int64_t> runs_of_group_;
  int64_t samples_ = 0;
  int64_t runs_ = 0;
};

}  // namespace openatc
