// An operator that was declared through openatc/kernel_c.h.
#pragma once

#include <cstdint>

#include "openatc/kernel_c.h"
#include "register/definition/op_def.h"

namespace openatc {

// Its ports, attributes and rules, for the library that is loading.
Result<OpDef> ReadSchema(const openatc_schema& given);

// Bit N stands for the openatc_dtype N, and 0 for all.
TypeSet TypesIn(uint64_t dtypes);

}  // namespace openatc
