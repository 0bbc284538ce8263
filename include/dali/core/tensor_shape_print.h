#pragma once

#include "dali/core/tensor_shape.h"
