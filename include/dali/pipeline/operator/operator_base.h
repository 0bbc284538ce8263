// The classes that operators derive from. Operators include operator.h.
#pragma once

#include "dali/openatc/generation.h"

#if OPENATC_DALI_IS_CURRENT
#include "dali/openatc/current/operator.h"
#else
#include "dali/openatc/older/operator.h"
#endif
