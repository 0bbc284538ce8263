#include "io/output_files.h"

#include <filesystem>

#include "base/command_files.h"
#include "base/file.h"
#include "base/result_folder.h"
#include "io/formats.h"

namespace openatc {

std::string OutputPath(const std::string& folder, const std::string& id) {
  return std::filesystem::path(folder) / fmt::format("output_{}.npy", id);
}

Status SaveOutputs(const std::string& folder, const std::vector<OutputFile>& files) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  for (const OutputFile& file : files) {
    RETURN_IF_ERROR(CommandFiles::PlanOutput(OutputPath(folder, file.id), kArrayOutput));
  }
  // An earlier run stays whole until the first file is replaced. After that none of it may stay.
  Status status;
  for (size_t i = 0; i < files.size() && status.ok(); ++i) {
    const Result<std::string> content = FormatNpy(files[i].tensor);
    status =
        content.ok() ? WriteResult(OutputPath(folder, files[i].id), *content) : content.status();
    if (i == 0) RETURN_IF_ERROR(status);
  }
  RemoveEarlierResults(folder, "output_+([0-9])*(_+([0-9])|_keys|_values).npy");
  return status;
}

}  // namespace openatc
