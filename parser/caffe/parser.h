// From a Caffe network to a graph of our operators.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "parser/onnx/parser.h"
#include "parser/plugin/missing_node.h"

namespace openatc {

// As ParseOnnx, with the prototxt as the source. `weights` is the .caffemodel, or empty.
Result<std::unique_ptr<Graph>> ParseCaffe(const OnnxSource& source, const std::string& weights);

// The layers of unknown types, and the Custom layers whose kind nothing implements.
Result<std::vector<MissingNode>> FindMissingLayers(const OnnxSource& source,
                                                   const std::string& weights);

// The layers of the TEST phase. None if the prototxt cannot be read.
std::vector<SurveyedNode> SurveyCaffe(const OnnxSource& source);

}  // namespace openatc
