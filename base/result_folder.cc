#include "base/result_folder.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/command_files.h"
#include "base/file.h"
#include "base/log.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

constexpr char kMarkName[] = "user.openatc.result";

std::string MarkFor(const fs::path& path) {
  struct stat info = {};
  lstat(path.c_str(), &info);
  return fmt::format("{} {} {}.{}", path.filename().string(), info.st_size, info.st_mtime,
                     info.st_mtim.tv_nsec);
}

bool IsMarked(const fs::path& path) {
  char mark[NAME_MAX + 64];
  const ssize_t size = lgetxattr(path.c_str(), kMarkName, mark, sizeof(mark));
  return size > 0 && std::string_view(mark, size) == MarkFor(path);
}

std::vector<fs::path> FilesOfOtherRuns(const std::string& folder, const char* pattern) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (fnmatch(pattern, path.filename().c_str(), FNM_EXTMATCH) != 0) continue;
    if (!CommandFiles::HasWritten(path)) files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

Status WriteResult(const std::string& path, std::string_view content) {
  RETURN_IF_ERROR(WriteFile(path, content));
  const std::string mark = MarkFor(path);
  // Where this fails, as for a link, a later run keeps the file and says so.
  lsetxattr(path.c_str(), kMarkName, mark.data(), mark.size(), 0);
  return OkStatus();
}

void RemoveEarlierResults(const std::string& folder, const char* pattern) {
  std::vector<fs::path> kept = FilesOfOtherRuns(folder, pattern);
  std::erase_if(kept, [](const fs::path& file) {
    if (!IsMarked(file) || !CommandFiles::CheckIsNoInput(file).ok()) return false;
    CommandFiles::NoteRemoval(file);
    std::error_code error;
    return fs::remove(file, error);
  });
  if (kept.empty()) return;
  Warn(fmt::format(
      "{}{} is named like a result, but is not from this run; it may be yours, so it "
      "is not removed",
      kept[0].string(), kept.size() > 1 ? fmt::format(", like {} more,", kept.size() - 1) : ""));
}

Status StartResults(const std::string& folder, const char* pattern) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  for (const fs::path& file : FilesOfOtherRuns(folder, pattern)) {
    if (IsMarked(file)) RETURN_IF_ERROR(CommandFiles::CheckIsNoInput(file));
  }
  RemoveEarlierResults(folder, pattern);
  return OkStatus();
}

Status StartTensorDump(const std::string& folder) {
  constexpr OutputKind kIndex = {"the index of a dump", "", "{\n \"inputs\""};
  RETURN_IF_ERROR(CommandFiles::PlanOutput(fs::path(folder) / "index.json", kIndex));
  return StartResults(folder, "@(index.json|?(input_)[0-9][0-9][0-9]+([0-9])_*.npy)");
}

}  // namespace openatc
