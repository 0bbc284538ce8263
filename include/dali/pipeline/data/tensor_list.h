// The batches of either generation.
#pragma once

#include "dali/openatc/generation.h"

#if OPENATC_DALI_IS_CURRENT
#include "dali/openatc/current/tensor_list.h"
#else
#include "dali/openatc/older/tensor_list.h"
#include "dali/pipeline/data/tensor_vector.h"
#endif
