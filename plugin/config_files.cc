#include "plugin/config_files.h"

#include <filesystem>
#include <map>
#include <mutex>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/text_file.h"
#include "plugin/package_search.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::vector<ConfigFile>>& GivenFiles() {
  static auto* const files = new std::map<std::string, std::vector<ConfigFile>>;
  return *files;
}

Result<std::vector<ConfigFile>> ReadBeside(const std::string& library) {
  const fs::path folder = fs::path(library).lexically_normal().parent_path();
  if (!folder.string().ends_with("/aicpu_kernel/impl")) return std::vector<ConfigFile>();
  ASSIGN_OR_RETURN(const std::vector<fs::path> paths,
                   ListFiles(folder.parent_path().parent_path() / "config", {".ini", ".json"}));
  std::vector<ConfigFile> files;
  for (const fs::path& path : paths) {
    Result<std::string> content = ReadPlainText(path);
    if (!content.ok()) {
      return Error(content.status().code(), "cannot read {}: {}", path.string(),
                   content.status().cause())
          .Fix("restore the file, or take it out of the package");
    }
    files.push_back({path, *std::move(content)});
  }
  return files;
}

}  // namespace

Result<std::vector<ConfigFile>> ConfigFilesOf(const std::string& library) {
  {
    const std::lock_guard lock(ForkSafeMutex<ConfigFile>());
    const auto given = GivenFiles().find(library);
    if (given != GivenFiles().end()) return given->second;
  }
  return ReadBeside(library);
}

void SetConfigFiles(const std::string& library, std::vector<ConfigFile> files) {
  const std::lock_guard lock(ForkSafeMutex<ConfigFile>());
  GivenFiles()[library] = std::move(files);
}

}  // namespace openatc
