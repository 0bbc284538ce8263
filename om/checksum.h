// XXH3 hashes. A section's checksum is the hash of the hashes of its blocks, so that threads can
// share the work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace openatc {

inline constexpr size_t kChecksumBlockSize = size_t{1} << 20;

uint64_t Hash(std::string_view bytes);

// `threads` is 0 for the default.
uint64_t SectionChecksum(std::string_view section, int threads);
// Of the section that these pieces would make if they were joined.
uint64_t SectionChecksum(const std::vector<std::string_view>& pieces);

}  // namespace openatc
