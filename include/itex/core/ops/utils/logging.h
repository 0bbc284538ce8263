#pragma once

#include "itex/core/utils/logging.h"
