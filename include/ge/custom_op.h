// Another path to the custom operator classes.
#pragma once

#include "graph/custom_op.h"
