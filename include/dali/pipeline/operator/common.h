// GetSingleOrRepeatedArg and GetPerSampleArgument.
#pragma once

#include "dali/pipeline/operator/op_spec.h"
