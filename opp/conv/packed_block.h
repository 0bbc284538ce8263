// Two or three PackedConv nodes in a row; see kernels/conv/conv_block.h.
#pragma once

namespace openatc {

class OpDeclaration;

// For OpDeclaration::With. It copies the attributes of PackedConv, which must be registered first.
void PackedBlockClauses(OpDeclaration& op);

}  // namespace openatc
