#pragma once

#include "itex/core/utils/status.h"
