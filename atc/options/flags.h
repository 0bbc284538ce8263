// The options of a compile by name: one table behind the command line, config files, Python's
// keywords and the aclgrph functions.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "atc/options/options.h"
#include "base/status.h"

namespace openatc {

struct Flag {
  enum class Type : uint8_t {
    kSwitch,     // true or false; on its own, true
    kWord,       // any single value
    kPath,       // in a config file, relative to that file
    kProgram,    // a path if it has a slash, and otherwise a name on PATH
    kPaths,      // with semicolons between
    kList,       // with semicolons between, since an item may hold commas
    kCommaList,  // with commas or spaces between
  };

  // The text of a list from Python or YAML, as the command line would have it.
  Result<std::string> Join(ArrayRef<std::string> items) const;
  // The items of a text: none if it is empty. Paths are taken as relative to `folder`.
  std::vector<std::string> Split(std::string_view text,
                                 const std::filesystem::path& folder = {}) const;
  // Without items it leaves the option as it is.
  Status Set(CompileOptions& options, ArrayRef<std::string> items) const;

  const char* name;
  Type type;
  Status (*store)(CompileOptions& options, ArrayRef<std::string> items);
  // For --help alone.
  const char* example = nullptr;
  const char* help = nullptr;
  const char* choices = "";  // for a shell to offer, with spaces between
  bool is_ignored = false;   // it only concerns an NPU
};

struct FlagGroup {
  const char* title;
  ArrayRef<Flag> flags;
};

ArrayRef<FlagGroup> FlagGroups();
ArrayRef<Flag> AllFlags();
// Dashes in the name stand for underscores. The error suggests a similar flag.
Result<const Flag*> FindFlag(std::string_view name);

// One note for all the flags that were accepted without effect.
void NoteIgnoredFlags(const CompileOptions& options);

}  // namespace openatc
