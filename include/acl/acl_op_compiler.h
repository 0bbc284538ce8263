/* Single operators are compiled ahead of time, by `atc --singleop`, so this header has no calls of
 * its own. */
#pragma once

#include "acl/acl_op.h"
