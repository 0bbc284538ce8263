// Remedies for a name that is not known.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace openatc {

// The one of `known` from which `name` differs least, if only by case or a slip of the pen.
std::optional<std::string> NearestName(std::string_view name,
                                       const std::vector<std::string>& known);

// "did you mean bias?", or else "its attributes are: bias, weights", where `plural` is
// "attributes".
std::string Suggest(std::string_view name, const std::vector<std::string>& known,
                    std::string_view plural);

}  // namespace openatc
