// What computing a node ahead of the run would take, judged before it starts.
#pragma once

#include <cstddef>
#include <optional>

#include "register/definition/op_def.h"

namespace openatc {

// At most this much new data is in the outputs that have a static shape. Nothing if it is absurd.
std::optional<size_t> ResultBytes(const OpDef& def, ArrayRef<Operand> operands,
                                  ArrayRef<Type> outputs);

// Whether the compiler's budget allows a fold, which is then charged to it. The multiply-adds that
// a kernel reports are not included.
bool AffordsFold(const OpDef& def, ArrayRef<Operand> operands, size_t result_bytes);
bool AffordsMultiplyAdds(double count);

}  // namespace openatc
