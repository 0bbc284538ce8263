// The lists in flags' values.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

namespace openatc {

// Trimmed, and without empty ones.
inline llvm::SmallVector<llvm::StringRef> SplitList(llvm::StringRef text, char separator) {
  llvm::SmallVector<llvm::StringRef> pieces;
  llvm::SmallVector<llvm::StringRef> items;
  text.split(pieces, separator);
  for (const llvm::StringRef piece : pieces) {
    if (!piece.trim().empty()) items.push_back(piece.trim());
  }
  return items;
}

}  // namespace openatc
