#pragma once

#include "itex/core/utils/padding.h"
