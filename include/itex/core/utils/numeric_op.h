#pragma once

#include "itex/core/utils/op_kernel.h"
