// The attributes by which an operator on unsigned bytes knows what its levels stand for.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "kernels/int/levels.h"

namespace openatc {

class OpDeclaration;

// An input has PORT_scale and PORT_zero_point.
void InputLevelAttrs(OpDeclaration& op, std::string_view port);
Result<Quantization> InputLevelsOf(const Attributes& attrs, std::string_view port);
void SetInputLevels(Attributes& attrs, std::string_view port, const Quantization& q);

// The output has y_scale, y_zero_point, y_low and y_high.
void OutputLevelAttrs(OpDeclaration& op);
Result<Quantization> OutputLevelsOf(const Attributes& attrs);
void SetOutputLevels(Attributes& attrs, const Quantization& q);

// Those of the inputs `a` and `b`, and of the output.
void BinaryLevelAttrs(OpDeclaration& op);
Result<BinaryQuantization> BinaryLevelsOf(const Attributes& attrs);
void SetBinaryLevels(Attributes& attrs, const BinaryQuantization& q);

}  // namespace openatc
