#include "plugin/config_files.h"

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/log.h"
#include "base/text_file.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::vector<ConfigFile>>& GivenFiles() {
  static auto* const files = new std::map<std::string, std::vector<ConfigFile>>;
  return *files;
}

std::vector<ConfigFile> ReadBeside(const std::string& library) {
  const fs::path folder = fs::path(library).lexically_normal().parent_path();
  if (!folder.string().ends_with("/aicpu_kernel/impl")) return {};
  std::set<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder.parent_path().parent_path() / "config", error), end;
       entry != end; entry.increment(error)) {
    const fs::path extension = entry->path().extension();
    if ((extension == ".ini" || extension == ".json") && entry->is_regular_file(error)) {
      paths.insert(entry->path());
    }
  }
  std::vector<ConfigFile> files;
  for (const std::string& path : paths) {
    Result<std::string> content = ReadPlainText(path);
    if (content.ok()) {
      files.push_back({path, *std::move(content)});
    } else {
      Warn(fmt::format("ignoring {}: {}", path, content.status().cause()));
    }
  }
  return files;
}

}  // namespace

std::vector<ConfigFile> ConfigFilesOf(const std::string& library) {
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
