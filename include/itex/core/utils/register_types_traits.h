#pragma once

#include "itex/core/utils/register_types.h"
