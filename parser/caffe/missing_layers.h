// What a Caffe network shows of the layers that nothing implements.
#pragma once

#include <optional>

#include "parser/caffe/layer.h"
#include "parser/plugin/missing_node.h"

namespace openatc::caffe {

// Nothing if the layer can be imported and run. Otherwise its blobs are added to its inputs.
Result<std::optional<MissingNode>> DescribeIfMissing(Layer& layer, const Net& net,
                                                     const LayerSpec& spec);

}  // namespace openatc::caffe
