#include "compat/acl/rtc/binary.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <xxhash.h>

#include <cstring>
#include <vector>

#include "compat/acl/call.h"
#include "compat/acl/rtc/instruction_sets.h"

namespace openatc::acl {
namespace {

constexpr char kMagic[8] = {'O', 'A', 'T', 'C', 'R', 'T', 'C', '1'};

struct Head {
  char magic[8];
  uint64_t checksum;  // of all that follows the head
  uint64_t needs_size;
  uint64_t library_size;
};

void RequireInstructionSets(std::string_view needs) {
  const std::vector<InstructionSet> sets = InstructionSets();
  llvm::SmallVector<llvm::StringRef> names;
  llvm::SplitString(needs, names);
  llvm::erase_if(names, [&](std::string_view name) {
    return llvm::any_of(sets, [&](const auto& set) { return set.name == name && set.is_present; });
  });
  if (names.empty()) return;
  throw Refusal(
      ACL_ERROR_INVALID_PARAM,
      {"the kernel was compiled for ", llvm::join(names, ", "), ", which this CPU lacks"},
      "compile the model on this kind of machine, or have the plugin ask for no instruction set");
}

}  // namespace

std::string PackKernelBinary(std::string_view library, std::string_view macros) {
  std::string body;
  for (const InstructionSet& set : InstructionSets()) {
    if (set.macro.empty() ||
        macros.find(Join({"#define ", std::string(set.macro), " "})) != macros.npos) {
      body.append(set.name).append(" ");
    }
  }
  Head head{.needs_size = body.size(), .library_size = library.size()};
  body.append(library);
  std::memcpy(head.magic, kMagic, sizeof(kMagic));
  head.checksum = XXH3_64bits(body.data(), body.size());
  return std::string(reinterpret_cast<const char*>(&head), sizeof(head)) + body;
}

std::string_view UnpackKernelBinary(std::string_view bytes) {
  Head head{};
  if (bytes.size() >= sizeof(head)) std::memcpy(&head, bytes.data(), sizeof(head));
  if (std::memcmp(head.magic, kMagic, sizeof(kMagic)) != 0) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the bytes did not come from aclrtcGetBinData"},
                  "compile the kernel for the host: NPU binaries cannot be loaded");
  }
  const std::string_view body = bytes.substr(sizeof(head));
  if (head.needs_size > body.size() || head.library_size > body.size() - head.needs_size ||
      XXH3_64bits(body.data(), head.needs_size + head.library_size) != head.checksum) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the kernel's bytes are cut short or altered"},
                  "pass all that aclrtcGetBinData gave");
  }
  RequireInstructionSets(body.substr(0, head.needs_size));
  return body.substr(head.needs_size, head.library_size);
}

}  // namespace openatc::acl
