#include "base/suggest.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

namespace openatc {

std::optional<std::string> NearestName(std::string_view name,
                                       const std::vector<std::string>& known) {
  const std::string lowered = llvm::StringRef(name).lower();
  std::optional<std::string> nearest;
  size_t bound = 2 + name.size() / 3;
  for (const std::string& other : known) {
    const size_t distance = llvm::StringRef(lowered).edit_distance(llvm::StringRef(other).lower());
    if (distance >= bound) continue;
    nearest = other;
    bound = distance;
  }
  return nearest;
}

std::string Suggest(std::string_view name, const std::vector<std::string>& known,
                    std::string_view plural) {
  if (const auto nearest = NearestName(name, known))
    return fmt::format("did you mean {}?", *nearest);
  if (known.empty()) return fmt::format("leave it out: it has no {}", plural);
  return fmt::format("its {} are: {}", plural, llvm::join(known, ", "));
}

}  // namespace openatc
