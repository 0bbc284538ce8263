// Mappings whose bytes stay as they were, whatever becomes of the file. A plain mapping shows what
// `cp` writes over its file, and raises SIGBUS once the file is cut short.
//
// A file is shared with other processes under a read lease: the system then holds back whoever
// opens it for writing, until a thread of ours has put a private copy at the mapping's address.
// A file that can neither be leased nor trusted to stay as it is gets copied at once.
#pragma once

#include <sys/stat.h>

#include <string_view>

namespace openatc {

// Maps an open regular file, not empty, which the caller may then close. Gives null and
// sets errno on failure: to EBUSY if the file was written meanwhile.
const char* MapSteadily(int descriptor, const struct stat& file, bool always_copy);

void UnmapSteady(std::string_view bytes);

}  // namespace openatc
