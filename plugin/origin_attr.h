// How the node of a schema remembers its source node, in offline models too.
#pragma once

#include <string_view>

namespace openatc {

// Its value is the text of an OriginKey.
inline constexpr std::string_view kOriginAttr = "ge.origin";

}  // namespace openatc
