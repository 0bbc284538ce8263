// All of GE's built-in operators that OpenATC has.
#pragma once

#include "ops/array_ops.h"
#include "ops/elewise_calculation_ops.h"
#include "ops/functional_ops.h"
#include "ops/matrix_calculation_ops.h"
#include "ops/nn_calculation_ops.h"
#include "ops/nn_norm_ops.h"
#include "ops/nn_pooling_ops.h"
#include "ops/nonlinear_fuc_ops.h"
#include "ops/quantize_ops.h"
#include "ops/reduce_ops.h"
#include "ops/selection_ops.h"
#include "ops/split_combination_ops.h"
#include "ops/transformation_ops.h"
