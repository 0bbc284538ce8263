// Keeps the outputs of a command off its inputs and off each other, however their paths are spelt.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace openatc {

// What an output is, to tell an earlier one from a file that was named by mistake.
struct OutputKind {
  std::string_view name;
  std::string_view suffix;  // of a file that may be replaced; empty if no suffix is enough
  std::string_view start;   // of such a file of any other name
};

inline constexpr OutputKind kModelOutput = {"an offline model", ".om", "\x89OATC"};
inline constexpr OutputKind kJsonOutput = {"a JSON report", ".json", "{"};
inline constexpr OutputKind kPageOutput = {"an HTML page", ".html", "<!DOCTYPE html>"};
inline constexpr OutputKind kArrayOutput = {"a .npy array", ".npy", "\x93NUMPY"};

// While it lives, every file that its thread reads through base/file.h is an input. Writing then
// fails for an input, and for a file that was written already. Without one, nothing is noted.
class CommandFiles {
 public:
  CommandFiles();
  ~CommandFiles();
  CommandFiles(const CommandFiles&) = delete;
  CommandFiles& operator=(const CommandFiles&) = delete;

  // For a file that is read in another way, or that may be read only after an output is written.
  static void AddInput(const std::string& path);

  // For a path that the user chose, before the work. It fails as writing would, and also where a
  // file of another kind would be lost, as with `--trace x.npy`.
  static Status PlanOutput(const std::string& path, const OutputKind& kind);

  // AtomicWriter calls this.
  static Status AddOutput(const std::string& path);

  // For a file that is removed ahead of being written again, so that it keeps its permissions.
  static void NoteRemoval(const std::string& path);
  static std::optional<struct stat> Replaced(const std::string& file);

  static Status CheckIsNoInput(const std::string& path);
  static bool HasWritten(const std::string& path);

 private:
  enum class Stage : uint8_t { kPlanned, kWritten };
  static Status Advance(const std::string& path, Stage stage);

  CommandFiles* outer_;
  std::map<std::pair<dev_t, ino_t>, std::string> inputs_;
  std::map<std::string, Stage> outputs_;  // by real path, since they need not exist yet
  std::map<std::string, struct stat> removed_;
};

}  // namespace openatc
