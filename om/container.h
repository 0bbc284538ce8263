// The outer layer of an offline model: a header, a section table, and checksummed sections.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "om/model_file.h"

namespace openatc {

// Goes up whenever a reader of the last version would misread a new file: when the schema, the
// meaning of a stored operator or a packed layout changes.
inline constexpr uint32_t kFormatVersion = 1;

struct Sections {
  std::string_view data;
  std::string_view program;
};

// Checks the header, the bounds of the sections and their checksums.
Result<Sections> OpenContainer(std::string_view file, const ReadOptions& options);

// A section, or a file, as the pieces of memory that it is joined from.
using Pieces = std::vector<std::string_view>;

// What goes before the data section and the program section.
std::string MakeHeader(const Pieces& data, std::string_view program);

// An error for a file that does not hold together.
Status Damaged(std::string_view cause);

}  // namespace openatc
