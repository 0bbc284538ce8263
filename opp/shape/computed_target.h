// An entry of a Reshape's target that is computed from free dims may turn out to be 0 or -1, and is
// then no size. The shape rule takes it for one only where that is proved, or the run checks it.
#pragma once

#include "register/nodes/builder.h"

namespace openatc {

// The target of a Reshape with these attributes, with unknown for each entry that may be no size.
DimList TrustedTarget(const Shape& from, ArrayRef<Dim> target, const Attributes& attrs);

// A Reshape, with the checks that let its result keep symbolic sizes, as from [b*s,h] to [b,s,h].
Value* AddReshape(Builder& b, Value* x, Value* target, Attributes attrs = {});

}  // namespace openatc
