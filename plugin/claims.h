// The claims that a library has registered with openatc/claims.h.
#pragma once

#include "plugin/catalog.h"
#include "register/definition/claims.h"

namespace openatc {

// Only those of the first kernel's library: another's might speak of other code.
Claims ClaimsAmong(const Pieces& pieces);

}  // namespace openatc
