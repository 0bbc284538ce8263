// Decides where the values of a plan live.
#pragma once

#include "base/status.h"
#include "runtime/plan.h"

namespace openatc {

// A tensor of known size goes in the arena, unless it holds strings, leaves the graph or is on a
// device; those, and all others, come from a pool and are released after their last use. Views of
// the arena need no step, so theirs are dropped.
Status PlanMemory(Plan& plan, const Schedule& schedule);

}  // namespace openatc
