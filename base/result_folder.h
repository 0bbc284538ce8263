// Folders that get a set of files from each run, and may hold the user's own files too.
//
// A name does not prove that a file is an earlier run's. So each result carries a mark, an extended
// attribute, which no longer fits once the file is renamed or rewritten.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// WriteFile, with the mark.
Status WriteResult(const std::string& path, std::string_view content);

// Removes the marked files whose names fit `pattern`, an extended glob, but none that this command
// has read or written (base/command_files.h). Warns of those that stay and are not this run's.
void RemoveEarlierResults(const std::string& folder, const char* pattern);

// For results that are written one by one, where a crash must not leave a mix of two runs. Creates
// the folder and removes the earlier results first, or fails if one of them is an input.
Status StartResults(const std::string& folder, const char* pattern);

// StartResults for the tensors and the index.json of `omtool run --dump` and of openatc.dump.
Status StartTensorDump(const std::string& folder);

}  // namespace openatc
