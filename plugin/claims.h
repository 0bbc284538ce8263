// The claims that a library has registered with openatc/claims.h.
#pragma once

#include "plugin/catalog.h"
#include "register/definition/claims.h"

namespace openatc {

// Those that every kernel's library makes: a library speaks only of its own code.
Claims ClaimsAmong(const Pieces& pieces);

}  // namespace openatc
