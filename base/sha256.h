// The digest by which machine code is known.
#pragma once

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

#include <string>
#include <string_view>

namespace openatc {

// In lower-case hexadecimal.
inline std::string Sha256(std::string_view bytes) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

}  // namespace openatc
