// A model's tensors are all row-major, so there are no blocked layouts to describe.
#pragma once

#include "itex/core/utils/onednn/onednn_util.h"
