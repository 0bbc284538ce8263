// AMCT, Ascend's quantiser, writes a layer as AscendQuant, a Conv, Gemm or MatMul on integers, and
// AscendDequant. The node in the middle is no valid ONNX, and means something only with the others.
#pragma once

#include <string_view>

#include "base/status.h"
#include "plugin/resolver.h"

namespace onnx {
class ModelProto;
}

namespace openatc {

// An AscendDequant with this attribute, which names the middle operator, is a whole layer. Its
// inputs are the float x, deq_scale, the weights and perhaps a bias, and it has the attributes of
// all three nodes.
inline constexpr std::string_view kAmctLayerAttribute = "quantized_layer";

// Makes one such node of each layer in the main graph, unless a user has an operator of those
// names.
Status JoinAmctLayers(onnx::ModelProto& model, const Resolver& resolver);

}  // namespace openatc
