// Runs one node on known inputs, to fold it.
#pragma once

#include <vector>

#include "base/status.h"
#include "register/definition/op_def.h"
#include "register/nodes/residence.h"

namespace openatc {

// Whether the node's results can be computed ahead of a run, given its inputs: it is pure, and has
// no subgraphs.
bool IsFoldable(const OpDef& def, const Node& node);

// Every operand that is present has data. The results stay valid.
Result<std::vector<Datum>> Evaluate(const Node& node, ArrayRef<Operand> operands);

// Whether a kernel need not run, because it could only make empty tensors.
bool MakesNothing(const OpDef& def, ArrayRef<Type> outputs);

// With all inputs known, only an operator that SizesOutputs may leave a shape open.
Status CheckOutputsSized(const OpDef& def, ArrayRef<Type> outputs);

// The output of a view operator.
Result<Datum> ViewAs(const Datum& input, const Type& type);

// Before a kernel runs: zeroes the outputs of a custom operator that exist and are on the host, but
// for one that has taken over input 0. A device's pool zeroes all that it lends.
void ClearPluginOutputs(const Node& node, ArrayRef<const Datum*> inputs, ArrayRef<Datum*> outputs,
                        const Residence& residence = {});

// After a kernel has run: every output exists, has its type, and holds its own strings.
Status FinishOutputs(ArrayRef<Datum*> outputs, ArrayRef<Type> types);

// The constants that a node's outputs, of the given types, are equal to. Nothing if an input that
// matters is not known, an output is no tensor, the kernel fails, or more than `max_bytes` of new
// data would be made.
std::vector<Tensor> TryFold(const OpDef& def, const Node& node, ArrayRef<Operand> operands,
                            ArrayRef<Type> types, size_t max_bytes);
std::vector<Tensor> TryFold(const Node& node, size_t max_bytes);

}  // namespace openatc
