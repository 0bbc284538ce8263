#pragma once

#include "dali/openatc/batch_workspace.h"

#if OPENATC_DALI_IS_CURRENT
#include "dali/openatc/current/workspace.h"
#endif
