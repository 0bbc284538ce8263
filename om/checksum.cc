#include "om/checksum.h"

#include <xxhash.h>

#include <algorithm>
#include <string>

#include "base/thread_pool.h"

#if defined(__x86_64__)
// Picks AVX2 or AVX-512 at run time. Weak, because libxxhash can be built without it.
extern "C" [[gnu::weak]] XXH64_hash_t XXH3_64bits_dispatch(  // NOLINT(*-identifier-naming)
    const void* input, size_t size);
#endif

namespace openatc {
namespace {

// Starting a thread costs about as much as hashing one block.
constexpr int64_t kBlocksPerThread = 8;

uint64_t HashOfHashes(const std::vector<uint64_t>& hashes) {
  return Hash({reinterpret_cast<const char*>(hashes.data()), hashes.size() * sizeof(uint64_t)});
}

}  // namespace

uint64_t Hash(std::string_view bytes) {
#if defined(__x86_64__)
  if (XXH3_64bits_dispatch != nullptr) return XXH3_64bits_dispatch(bytes.data(), bytes.size());
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t SectionChecksum(std::string_view section, int threads) {
  const int64_t blocks = (section.size() + kChecksumBlockSize - 1) / kChecksumBlockSize;
  std::vector<uint64_t> hashes(blocks);
  const int64_t useful_threads = std::max<int64_t>(blocks / kBlocksPerThread, 1);
  if (threads == 0 && useful_threads > 1) threads = DefaultThreadCount();
  ThreadPool pool(std::clamp<int64_t>(threads, 1, useful_threads));
  pool.Run(blocks, [&](int64_t block, int /*worker*/) {
    hashes[block] = Hash(section.substr(block * kChecksumBlockSize, kChecksumBlockSize));
  });
  return HashOfHashes(hashes);
}

uint64_t SectionChecksum(const std::vector<std::string_view>& pieces) {
  std::vector<uint64_t> hashes;
  std::string block;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const std::string_view part = piece.substr(0, kChecksumBlockSize - block.size());
      piece.remove_prefix(part.size());
      // Only a block that spans pieces needs joining.
      const std::string_view joined = part.size() == kChecksumBlockSize ? part : block.append(part);
      if (joined.size() < kChecksumBlockSize) continue;
      hashes.push_back(Hash(joined));
      block.clear();
    }
  }
  if (!block.empty()) hashes.push_back(Hash(block));
  return HashOfHashes(hashes);
}

}  // namespace openatc
