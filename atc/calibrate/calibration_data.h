// The inputs of the runs that calibrate a model and measure its accuracy.
#pragma once

#include <llvm/ADT/STLExtras.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "atc/calibrate/batches.h"
#include "atc/calibrate/data_files.h"
#include "atc/options/options.h"

namespace openatc {

class LoadedModel;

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

  // Where the height or width is free, an image keeps its size, on which the model may not run. The
  // error then names a size on which it does.
  Status CheckImageSizes(const LoadedModel& model) const;

  int64_t samples() const { return samples_; }
  int64_t runs() const { return runs_; }

  // Visits up to `limit` runs, evenly spread, under a progress bar. Errors name the file.
  Status ForEach(const std::string& label, int64_t limit, Visitor visit) const;

 private:
  CalibrationData(const Program& program, const CompileOptions& options)
      : program_(&program), options_(&options) {}

  // `fit` takes the place of --calibration_resize.
  Result<Batches> Read(const FileGroup& group, std::optional<ImageFit> fit = {}) const;
  Result<Datum> ReadArray(const std::string& path, size_t input, std::optional<ImageFit> fit) const;
  bool HasImageOfFreeSize(const FileGroup& group) const;
  std::string RemedyForSize(const LoadedModel& model, const FileGroup& group) const;

  const Program* program_;
  const CompileOptions* options_;
  std::vector<FileGroup> groups_;
  std::vector<int64_t> runs_of_group_;
  // For each set of shapes that images of free size give, the first group with it, and its inputs
  // without their contents.
  std::map<std::string, std::pair<size_t, std::vector<Datum>>> image_runs_;
  int64_t samples_ = 0;
  int64_t runs_ = 0;
};

}  // namespace openatc
